from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from coworld_requests.lookup import competitors
from coworld_requests.status import Status
from coworld_shared.platform.models import Membership, PolicyVersion, Request, Standing

DAY = datetime(2026, 1, 1, tzinfo=UTC)


def test_a_ranked_player_is_its_champion_else_its_newest_active_membership():
    def member(player, version, champion):
        return Membership(player, PolicyVersion("id", player, version), champion, DAY + timedelta(version))

    client = SimpleNamespace(
        is_player=False,
        leaderboard=lambda _: [Standing(3, "c", "C", 0), Standing(1, "a", "A", 9), Standing(2, "b", "B", 5)],
        memberships=lambda _: [
            member("a", 1, True),
            member("a", 2, False),
            member("b", 5, False),
            member("b", 4, False),
        ],
    )
    field = competitors(client, SimpleNamespace(id="div"))
    assert [row.policy and row.policy.label for row in field] == ["a:v1", "b:v5", None]


def request(status, *episodes):
    rows = [
        {"id": f"e{n}", "status": s, "running_at": (DAY + timedelta(hours=1)).isoformat()}
        for n, s in enumerate(episodes)
    ]
    counts = dict.fromkeys(("pending_count", "completed_count", "failed_count"), 0)
    about = {"id": "xreq_1", "coworld_name": "g", "episode_count": len(rows), "created_at": DAY.isoformat()}
    return Request.parse(about | counts | {"status": status, "episodes": rows})


def test_a_failed_request_is_not_over_while_an_episode_runs():
    assert not request("failed", "failed", "running").finished
    assert request("cancelled", "completed", "cancelled").finished


def test_the_eta_leaves_out_the_hour_in_the_queue_and_the_link_is_the_observatorys():
    running = request("running", "completed", "running", "pending", "pending")
    status = Status.of(running, "https://platform.invalid/api", DAY + timedelta(hours=1, minutes=2))
    assert status.eta_seconds == 6 * 60
    assert (
        status.link
        == "https://platform.invalid/observatory/v2?tab=experience-requests&detail=experience-request:xreq_1"
    )

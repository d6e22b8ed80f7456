"""Which games of earlier runs a new run may begin with, as docs/statistics.md says under "Saved games"."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from coworld_ab.comparison import Reused
from coworld_ab.hosted.saved import start_from_saved
from coworld_ab.question import Question
from coworld_ab.stored.record import Lineup, RunRecord
from coworld_requests.budget import Bill
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import LedgerRecord, Part
from coworld_shared.files import data_dir, digest
from coworld_shared.platform.models import EpisodeRow, Request

TODAY = Question("p:v1", "p:v2", league="Duel", until_decided=True, lift=0.2)
DONE = {"status": "completed"}
GOLD = "SELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players"


def lineup(question, rival="x:v1", **setup):
    def body(subject):
        roster = [{"player": {"policy_ref": label}, "slot": -1} for label in (subject, rival)]
        return {"roster": roster, "title": subject, **setup}

    bodies = {"baseline": body(question.baseline), "candidate": body(question.candidate)}
    return Lineup(question.baseline, question.candidate, "duel", "", [rival], bodies, target=question.target or "score")


@dataclass
class Past:
    """Earlier runs in this repository, and a client that knows their requests."""

    server: str = "http://127.0.0.1:1"
    requests: dict = field(default_factory=dict)

    def request(self, id_, patience):
        return self.requests[id_]

    def bought(self, rows=(DONE, DONE), days=1, group="baseline", state="verified", **facts):
        id_ = f"r{len(self.requests) + 1}"
        episodes = tuple(EpisodeRow.parse({"id": f"{id_}-{n}", **row}) for n, row in enumerate(rows))
        created = datetime.now(UTC) - timedelta(days=days)
        self.requests[id_] = Request(id_, "completed", None, "duel", len(rows), 0, 0, 0, None, created, None, episodes)
        body = {"idempotency_key": id_, "roster": [], "num_episodes": 1}
        return Part(group, body, state, id_, sent_at=len(self.requests), **facts)

    def run(self, *parts, rival="x:v1", setup=None, server=None, target_sql=None, **asked):
        parts = list(parts or [self.bought()])
        question = replace(TODAY, **{"candidate": "p:v0"} | asked)
        about = RunRecord(question, lineup(question, rival, **setup or {}), target_sql=target_sql)
        folder = data_dir("ab", parts[0].request_id)
        Ledger(folder, LedgerRecord(server or self.server, about, parts=parts)).save()
        return folder

    def start(self, **asked):
        question = replace(TODAY, **asked)
        return start_from_saved(self, question, lineup(question))

    def reused(self, **asked):
        return [part.request_id for part in self.start(**asked).parts]


@pytest.fixture
def past():
    return Past()


def test_all_the_games_of_the_baseline_are_taken_whichever_arm_it_was(past):
    dearer = [DONE | {"cost_usd": 0.2}, {"status": "failed", "cost_usd": 0.1}]
    folder = past.run(past.bought(days=2.5, bill=Bill(1.254, 2), quote=9), past.bought(group="candidate"))
    past.run(past.bought(dearer, group="candidate"), past.bought(), baseline="p:v0", candidate="p:v1")
    past.run(past.bought(quote=4), past.bought(), past.bought(state="created"))
    (folder / "baseline" / "r1-0").mkdir(parents=True)
    start = past.start()
    assert [part.request_id for part in start.parts] == ["r1", "r3", "r5", "r6"]
    assert {(part.group, part.reused) for part in start.parts} == {("baseline", True)}
    assert start.reused == Reused(games=7, age_days=2.5, credits=8.25, tries=2)
    assert [each.name for each in start.folders] == ["r1-0"]


@pytest.mark.parametrize("asked", [{"until_decided": False}, {"fresh": True}, {"head_to_head": True}], ids=str)
def test_only_an_open_run_against_the_field_takes_them(past, asked):
    past.run()
    assert past.reused(**asked) == []


@pytest.mark.parametrize("earlier", [{"server": "http://127.0.0.1:2"}, {"paired": 0}, {"baseline": "p:v9"}], ids=str)
def test_games_of_another_server_or_version_or_on_fixed_seeds_are_never_saved(past, earlier):
    past.run(**earlier)
    start = past.start()
    assert (start.parts, start.declined) == ([], None)


def test_the_games_of_a_screen_are_never_saved(past):
    question = replace(TODAY, baseline="p:v0", candidate="p:v1", head_to_head=True)
    met = lineup(question)
    about = RunRecord(question, replace(met, bodies={"candidate": met.bodies["candidate"]}))
    Ledger(data_dir("ab", "met"), LedgerRecord(past.server, about, parts=[past.bought(group="candidate")])).save()
    assert past.reused() == []


def test_a_run_that_bought_nothing_of_the_baseline_is_not_a_try(past):
    past.run()
    past.run(past.bought(group="candidate"))
    assert past.start().reused.tries == 1


@pytest.mark.parametrize("rival", ["x:v1", "y:v1"])
def test_another_setup_is_declined_with_its_reason(past, rival):
    past.run(setup={"game_config_overrides": {"maxTicks": 5}}, rival=rival)
    start = past.start()
    assert (start.parts, "another setup" in start.declined) == ([], True)


def test_a_field_that_has_moved_on_keeps_the_newest_saved_roster_and_says_the_change(past):
    past.run(rival="z:v1")
    past.run(rival="w:v1")
    past.run(rival="y:v1", until_decided=False, num=8, private=True)
    start = past.start()
    rosters = [[seat["player"]["policy_ref"] for seat in body["roster"]] for body in start.lineup.bodies.values()]
    assert (rosters, start.lineup.opponents) == ([["p:v1", "y:v1"], ["p:v2", "y:v1"]], ["y:v1"])
    assert [part.request_id for part in start.parts] == ["r3"]
    assert (start.reused.left, start.reused.joined) == (["y:v1"], ["x:v1"])


def test_opponents_that_were_named_must_be_the_very_same(past):
    past.run(rival="y:v1", opponents=("x",))
    assert past.reused() == past.reused(opponents=("x",)) == []
    past.run(opponents=("x",))
    assert past.reused() == past.reused(opponents=("x",)) == ["r2"]


def test_games_over_a_week_old_drop_out(past):
    past.run(past.bought(days=7.1), past.bought(days=6.9))
    assert past.reused() == ["r2"]


def test_a_roster_that_is_no_longer_the_field_goes_with_its_oldest_game(past):
    past.run(past.bought(days=7.1), past.bought(days=1), rival="y:v1")
    start = past.start()
    assert (start.parts, "over a week old" in start.declined) == ([], True)


def test_games_that_a_fresh_run_declined_stay_declined(past):
    past.run()
    past.run(fresh=True, rival="y:v1")
    past.run()
    assert past.reused() == ["r3"]


def test_a_fresh_run_declines_nothing_of_another_setup_or_of_its_candidate(past):
    past.run()
    past.run(fresh=True, setup={"game_config_overrides": {"maxTicks": 5}})
    past.run(past.bought(group="candidate"), fresh=True, baseline="p:v0", candidate="p:v1")
    assert past.reused() == ["r1", "r3"]


@pytest.mark.parametrize(
    ("last", "games"),
    [
        ({"status": "running"}, None),
        ({"status": "cancelled", "running_at": "2026-01-01T00:00:00Z"}, None),
        ({"status": "cancelled"}, 1),
        ({"status": "failed"}, 1),
    ],
)
def test_a_request_that_is_unfinished_or_was_stopped_in_mid_game_is_left_out_whole(past, last, games):
    past.run(past.bought([DONE, last]))
    reused = past.start().reused
    assert (reused and reused.games) == games


@pytest.mark.parametrize("late", ["running", "completed"])
def test_a_game_that_hung_neither_counts_nor_spoils_its_request(past, late):
    past.run(past.bought([DONE, {"status": late}], hung=("r1-1",)))
    assert past.start().reused.games == 1


def test_the_target_is_the_outcome_or_the_one_that_they_were_played_for(past):
    past.run()
    assert "before this target was named" in past.start(target="ops_fail_rate").declined
    past.run(target=" OPS_fail_rate")
    assert past.reused(target="ops_fail_rate") == ["r2"]
    assert past.reused(target="win_rate") == past.reused(target="score") == ["r1", "r2"]


def test_a_target_in_sql_must_be_unchanged_since_they_were_played(past):
    past.run(target="gold.sql", target_sql=digest(GOLD))
    Path("gold.sql").write_text(GOLD)
    assert past.reused(target="gold.sql") == ["r1"]
    Path("gold.sql").write_text(f"{GOLD} WHERE slot = 0")
    assert past.reused(target="gold.sql") == []


def test_a_requests_title_and_size_are_no_part_of_the_setup(past):
    past.run(setup={"title": "Another", "num_episodes": 7, "private": True})
    assert past.reused() == ["r1"]


def test_saved_games_that_are_on_disk_are_put_in_the_new_runs_folder(past):
    game = past.run() / "baseline" / "r1-0"
    game.mkdir(parents=True)
    (game / "results.json").write_text("{}")
    past.start().link_games(Path("new"))
    assert Path("new/baseline/r1-0/results.json").read_text() == "{}"


def test_games_that_an_earlier_release_saved_keep_their_seating(past):
    """It met one rival in a league of two seats, and kept one order of teammates."""
    past.run()
    cells = []
    for rival in ("x:v1", "y:v1"):
        for order in (1, -1):
            rosters = {arm: body["roster"][::order] for arm, body in lineup(TODAY, rival).bodies.items()}
            pinned = {arm: [entry | {"slot": n} for n, entry in enumerate(own)] for arm, own in rosters.items()}
            cells.append({arm: {"roster": roster} for arm, roster in pinned.items()})
    start = start_from_saved(past, TODAY, replace(lineup(TODAY), bodies=cells[0], more_cells=cells[1:]))
    assert (start.reused.games, start.lineup.more_cells) == (2, [])
    assert start.lineup.bodies["candidate"]["roster"] == lineup(TODAY).bodies["candidate"]["roster"]
    assert not start_from_saved(past, TODAY, replace(lineup(TODAY), shuffles=True)).lineup.shuffles

import json

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import InputError
from support import BASE, CREWRIFT, GAMES, copy, edit, load, write_episode


def only(path):
    (episode,) = read_episodes(path).episodes
    return episode


@pytest.fixture
def game(tmp_path):
    return copy(BASE / "ab_base-001", tmp_path / "games" / "one")


def test_seats_have_a_policy_role_score_and_outcome(game):
    seats = [(s.policy, s.role, s.score, s.win, s.stats["kills"]) for s in only(game).seats[:3]]
    assert seats == [
        ("rookie:v1", "imposter", 0, False, 1),
        ("steady:v3", "imposter", 0, False, 2),
        ("loudmouth:v2", "crew", 1, True, 0),
    ]


@pytest.mark.parametrize(
    ("name", "reason", "at_fault"),
    [
        ("ops/ops-001", "connect_timeout", [5]),
        ("ops/ops-002", "connect_timeout", [6, 7]),
        ("ops/ops-004", "disconnect_timeout", [3]),
        ("ops/ops-006", None, []),
        ("ops/ops-007", None, []),
        ("legacy_ops/legacy_ops-001", "connect_timeout", [5]),
        ("legacy_ops/legacy_ops-004", "disconnect_timeout", [3]),
        ("legacy_ops/legacy_ops-007", None, []),  # a draw on time, with a negative score
    ],
)
def test_dead_games_are_found_by_their_markers_in_both_eras(name, reason, at_fault):
    episode = only(CREWRIFT / name)
    assert (episode.excluded, [seat.slot for seat in episode.seats if seat.at_fault]) == (reason, at_fault)


def test_scoring_eras_are_told_apart_and_mixing_them_is_said():
    episodes = read_episodes(CREWRIFT / "legacy", CREWRIFT / "field")
    assert {episode.scoring for episode in episodes.usable} == {"summed rewards", "win points"}
    assert any("mix scoring rules" in concern.text for concern in episodes.concerns())


def test_a_seat_with_neither_role_marks_a_dead_game(game):
    edit(game / "results.json", crew=[0, 0, 1, 1, 1, 1, 1, 0])
    assert only(game).excluded == "no_role_dealt"


def test_the_platforms_error_excludes_and_blames_only_for_a_player_error(game):
    edit(game / "episode.json", status="failed", error_type="player_error", failed_policy_index=2)
    assert [seat.slot for seat in only(game).seats if seat.at_fault] == [2]
    edit(game / "episode.json", error_type="worker_oom")
    assert (only(game).excluded, only(game).dead, any(s.at_fault for s in only(game).seats)) == (
        "worker_oom",
        True,
        False,
    )


def test_files_are_known_by_content_not_by_name(game):
    (game / "episode.json").rename(game / "b.txt")
    (game / "results.json").rename(game / "episode.json")
    assert [seat.stats["kills"] for seat in only(game).seats_of("rookie:v1")] == [1]


def test_the_same_episode_in_two_places_counts_once(game, tmp_path):
    (copy(game, tmp_path / "games" / "deep" / "er") / "results.json").unlink()
    episode = only(tmp_path / "games")
    assert (episode.excluded, episode.cautions) == (None, ())


def test_without_results_the_row_gives_scores_wins_and_forced_roles_only(game):
    (game / "results.json").unlink()
    episode = only(game)
    assert [(seat.role, seat.win, seat.stats) for seat in episode.seats[:3]] == [
        ("imposter", False, {}),
        (None, False, {}),
        (None, True, {}),
    ]
    assert "no results file" in episode.cautions[0]


@pytest.mark.parametrize(
    ("name", "reason"), [("ops/ops-001", "no_winner"), ("legacy_ops/legacy_ops-001", "connect_timeout")]
)
def test_a_dead_game_is_not_taken_for_a_loss_when_only_its_row_is_there(tmp_path, name, reason):
    (copy(CREWRIFT / name, tmp_path / "g") / "results.json").unlink()
    assert only(tmp_path / "g").excluded == reason


@pytest.mark.parametrize(
    ("file", "content", "reason"),
    [
        ("results.json", '{"scores": [0, 0, 1', "unreadable_results"),
        ("results.json", "", "unreadable_results"),
        ("results.json", '{"detail": "Not found"}', "unreadable_results"),
        ("results.json", '{"scores": [NaN, 0, 0, 0, 0, 0, 0, 0]}', "unreadable_results"),
        ("results.json", '{"scores": [0, 0, 0, 0, 0, 0, 0, 0], "win": [true]}', "unreadable_results"),
        ("results.json", '{"scores": [1, 0]}', "seat_count_mismatch"),
        ("episode.json", "{", "unreadable_row"),
        ("episode.json", '{"id": "e", "participants": [7]}', "unreadable_row"),
    ],
)
def test_a_damaged_episode_is_counted_as_excluded(game, file, content, reason):
    (game / file).write_text(content)
    assert read_episodes(game).accounting.to_json() == {
        "requested": None,
        "found": 1,
        "usable": 0,
        "excluded": {reason: 1},
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_saved_on_windows_read_the_same(game, encoding):
    row = load(game / "episode.json")
    row["participants"][0]["policy_name"] = "débutant"
    for name, document in (("episode.json", row), ("results.json", load(game / "results.json"))):
        (game / name).write_bytes(
            json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
        )
    assert only(game).seats_of("débutant:v1")[0].stats["kills"] == 1


def test_an_unknown_game_works_from_scores_and_roles(tmp_path):
    write_episode(tmp_path, 0, ["a:v1", "b:v1", "c:v1"], {"scores": [2, 2, -1], "roles": ["red", ["b", "a"], None]})
    write_episode(tmp_path, 1, ["a:v1", "b:v1", "c:v1"], {"scores": [0, 0, 0]})
    played, drawn = read_episodes(tmp_path).usable
    assert [(seat.role, seat.win) for seat in played.seats] == [("red", True), ("a+b", True), (None, False)]
    assert [seat.win for seat in drawn.seats] == [False] * 3


def test_paintarena_scores_are_the_engines():
    episode = only(GAMES / "paintarena" / "pa02_greedy_sweep")
    assert [(seat.policy, seat.score, seat.win) for seat in episode.seats] == [
        ("greedy:v1", 73, True),
        ("sweep:v1", 11, False),
    ]


def test_episodes_come_in_creation_order_whatever_their_names(tmp_path):
    write_episode(tmp_path, 0, ["late:v1"], {"scores": [1]}, created_at="2026-01-01T00:00:00.500000Z")
    write_episode(tmp_path, 1, ["early:v1"], {"scores": [1]}, created_at="2026-01-01T00:00:00Z")
    assert [episode.seats[0].policy for episode in read_episodes(tmp_path).episodes] == ["early:v1", "late:v1"]


def test_an_empty_folder_is_an_error(tmp_path):
    (tmp_path / "notes.json").write_text('{"hello": 1}')
    with pytest.raises(InputError, match="No episodes"):
        read_episodes(tmp_path)

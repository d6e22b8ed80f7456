"""Other people's games, against the answers that come with them."""

from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from support import asker, cli, cli_json, load, outside_data


def partition(labels):
    """Who is with whom, whatever the teams are called."""
    return [slot if label is None else labels.index(label) for slot, label in enumerate(labels)]


def test_every_seat_of_every_world():
    worlds = sorted(outside_data("public", "worlds").glob("*/expected.json"))
    assert len(worlds) == 26
    for file in worlds:
        found = {episode.id: episode for episode in read_episodes(file.parent / "episodes").episodes}
        for name, expected in load(file)["episodes"].items():
            episode, seats = found[expected["id"]], expected["seats"]
            failed = expected["failed"] and not expected["failed"].startswith("suspect")
            assert episode.excluded == (expected["failed"] if failed else None), (file, name)
            assert partition([s.team for s in episode.seats]) == partition([s["team"] for s in seats]), (file, name)
            facts = [(s.policy, s.role, None if failed else s.result, s.at_fault) for s in episode.seats]
            assert facts == [(s["policy"], s["role"], s["result"], s["failed"]) for s in seats], (file, name)
            shares = [seat.fallbacks[0] / seat.fallbacks[1] for seat in episode.seats if "fallback_share" in expected]
            assert shares == pytest.approx(expected.get("fallback_share", []))


def test_a_row_and_its_results_side_by_side_are_one_game():
    found = read_episodes(outside_data("public", "worlds", "gods-of-the-arena", "side-by-side-layout"))
    assert [bool(episode.results and episode.seats[0].who.version_id) for episode in found.episodes] == [True, True]


def test_a_commons_is_judged_by_its_score():
    arms = outside_data("public", "worlds", "meadow", "ab")
    result = cli_json("ab", "compare", arms / "base", arms / "cand")
    assert (result["target"], result["verdict"]) == ("score", "improved")
    assert (result["deltas"][0]["base"], result["deltas"][0]["cand"]) == pytest.approx((18.33, 30.03), abs=0.01)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("coop-selfish", "REGRESSED: ours:v2 is worse than ours:v1 on win_rate, which went from 80% to 20%"),
        ("allies", "give no verdict on ours:v2. The arms differ in allies"),
        ("join-order", "from 10% to 90%"),
        ("draws", "0 draws and 30 losses; ours:v2 had 0 wins, 29 draws and 1 loss"),
        ("fallback", "give no verdict on ours:v2. The arms differ in fallbacks"),
        ("starved", "every seat scored 0: 0 of 40 baseline games, 30 of 40 candidate games"),
        ("walkover", "nobody may have played"),
        ("collapsed-matchup", "does not yet support a league submission: it got worse against nancy:v1"),
    ],
)
def test_cases(case, words):
    folder = outside_data("cases", case)
    assert words in cli("ab", "compare", folder / "base", folder / "cand").stdout


def test_events_and_teams_reach_the_warehouse():
    worlds = outside_data("public", "worlds")
    cli("build", worlds / "paintbot", worlds / "tribunal", outside_data("cases", "polyworld"), "--out", "w")
    ask = asker("w")
    rows = "SELECT game, count(*) FROM events JOIN episodes USING (episode_id) GROUP BY ALL ORDER BY ALL"
    assert ask(rows) == [("paintbot", 5), ("tribunal", 30)]
    assert ask("SELECT slot FROM events WHERE key = 'kill' ORDER BY ALL") == [(0,), (2,)]
    sizes = "SELECT DISTINCT count(*) FROM episode_players JOIN episodes USING (episode_id) WHERE variant LIKE '%four%'"
    assert ask(f"{sizes} GROUP BY episode_id, team") == [(8,)]


def misread(file):
    """The kinds of fact in which our reading of a world differs from its `expected.json`; and our doubts."""
    episodes = read_episodes(file.parent / "episodes")
    found = {episode.id: episode for episode in episodes.episodes}
    world = load(file)
    wrong = set()
    for expected in world["episodes"].values():
        episode, seats = found[expected["id"]], expected["seats"]
        pairs = {
            "failed": (episode.excluded, expected["failed"]),
            "teams": (partition([s.team for s in episode.seats]), partition([s["team"] for s in seats])),
            "roles": ([s.role for s in episode.seats], [s["role"] for s in seats]),
            "results": ([None if episode.excluded else s.result for s in episode.seats], [s["result"] for s in seats]),
            "stopped": ([s.at_fault for s in episode.seats], [s["failed"] for s in seats]),
            "fallbacks": (
                [s.fallbacks[0] for s in episode.seats if "fallbacks" in expected],
                expected.get("fallbacks", []),
            ),
        }
        wrong |= {kind for kind, (ours, theirs) in pairs.items() if ours != theirs}
    metrics = {name for episode in episodes.usable for seat in episode.seats for name in seat.stats}
    if not metrics >= set(world["metrics"]) or metrics & set(world["not_metrics"]):
        wrong.add("metrics")
    return wrong, episodes.doubts()


def test_a_second_sample_is_right_or_doubted_and_a_description_makes_it_right():
    worlds = {file.parent.name: file for file in outside_data("public", "more-worlds").glob("*/expected.json")}
    diplomacy = worlds.pop("webdiplomacy")
    assert [misread(file) for file in worlds.values()] == [(set(), [])] * 10
    assert misread(diplomacy)[1]
    countries = enumerate(["England", "France", "Italy", "Germany", "Austria", "Turkey", "Russia"], 1)
    file = Path("coworld-lab/games/webdiplomacy/game.toml")
    file.parent.mkdir(parents=True)
    rules = ['winner = "scores = 1"', 'eliminated = "scores = 0"', 'roles = "countries"']
    file.write_text("\n".join([*rules, *(f'role_names.{number} = "{name}"' for number, name in countries)]))
    assert misread(diplomacy) == (set(), [])


def test_few_of_the_games_that_we_read_rightly_raise_a_doubt():
    worlds = list(outside_data("public", "worlds").glob("*/episodes"))
    assert sum(bool(read_episodes(world).doubts()) for world in worlds) <= len(worlds) / 4

"""What holds back a verdict, a submission or a purchase. The rules are in docs/statistics.md."""

from pathlib import Path

import pytest

from support import cli_json, edit, write_duels, write_episode


def duels(base, cand):
    return write_duels(Path("v1"), "p:v1", base), write_duels(Path("v2"), "p:v2", cand)


def scored(version, games):
    """An arm of games, each given as our score and the rival's."""
    for index, scores in enumerate(games):
        write_episode(
            Path(version), index, [f"p:{version}", "rival:v1"], {"scores": scores, "winner": int(scores[1] > scores[0])}
        )
    return version


@pytest.mark.parametrize(("games", "method"), [(49, "t"), (50, "sequential")])
def test_a_long_tailed_metric_needs_50_games_for_the_sequential_rule(games, method):
    base = scored("v1", [(n % 7, 3) for n in range(games)])
    cand = scored("v2", [(n % 7 + 10, 3) for n in range(games)])
    result = cli_json("ab", "compare", base, cand, "--target", "score")
    assert (result["metrics"]["score"]["kind"], result["method"]) == ("unbounded", method)


@pytest.mark.parametrize("order", [1, -1], ids=["loss", "gain"])
def test_one_end_of_the_interval_beyond_the_margin_is_not_equivalent(order):
    """24 wins in 40 against 20 is a difference of 0.1, give or take 0.26."""
    arms = duels([1, 0, 1, 0, 1] * 8, [1, 0] * 20)[::order]
    result = cli_json("ab", "compare", *arms, "--margin", 0.25)
    main = result["deltas"][0]
    near, far = sorted([abs(main["low"]), abs(main["high"])])
    assert near < 0.25 < far
    assert result["verdict"] == "inconclusive"


@pytest.mark.parametrize(("cancelled", "verdict"), [(1, "improved"), (10, "inconclusive")])
def test_more_than_a_stray_game_cancelled_while_running_blocks_a_verdict(cancelled, verdict):
    base, cand = duels([1, 0, 0, 0] * 10, [1] * 40)
    for game in sorted(cand.iterdir())[:cancelled]:
        edit(game / "episode.json", status="cancelled", running_at="2026-01-01T00:01:00Z")
        (game / "results.json").unlink()
    result = cli_json("ab", "compare", base, cand)
    assert result["episodes"]["candidate"]["excluded"] == {"cancelled": cancelled}
    assert result["verdict"] == verdict


@pytest.mark.parametrize(("points", "supported"), [(20, True), (2, False)])
def test_more_wins_support_a_submission_unless_the_score_fell(points, supported):
    base = scored("v1", [(10 + n % 2, 15) for n in range(24)])
    cand = scored("v2", [(points + n % 2, 0) for n in range(24)])
    result = cli_json("ab", "compare", base, cand)
    assert (result["verdict"], result["supports_submission"]) == ("improved", supported)


def test_the_first_wave_fits_the_budget_at_the_highest_price(serve):
    """At 3.3 credits each, 14 credits buy two episodes for each arm."""
    sandbox = serve(*duels([1, 0] * 6, [1, 0] * 6))
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n12")
    result = cli_json(*run, "--budget=14", "--interval=0.1")
    sizes = [len(batch.plays) for batch in sandbox.state.batches.values()]
    assert sizes[:3] == [1, 1, 2]  # the first episode goes alone, to learn the price
    assert (sum(sizes), result["stopped"]) == (14, "budget")

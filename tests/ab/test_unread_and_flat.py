"""An A/B on games that it may be misreading, on a target that cannot move, or on another than the league ranks by."""

import json
import random
import re
from pathlib import Path

import pytest

from coworld_ab.stored.record import RunRecord
from coworld_bundle.sandbox.catalogue import participant
from coworld_experiment.design import Design
from coworld_experiment.wording import on_judging_again
from coworld_requests.ledger import LEDGER_FILE, Ledger
from coworld_shared.episodes.records import INDEX, INDEX_FILE, Index
from coworld_shared.games.published import Published
from coworld_shared.platform.ladder import Ladder
from support import cli, cli_json, error_of, write_episode

COMPARE = ("ab", "compare", "p-v1", "p-v2")


def arms(results, games=30):
    """`results` is given whether this is the candidate, the game's number, and dice."""
    dice = random.Random(1)
    for version in ("v1", "v2"):
        for index in range(games):
            write_episode(Path(f"p-{version}"), index, [f"p:{version}", "x:v1"], results(version == "v2", index, dice))


def duel(is_new, index, dice):
    """The baseline wins one in ten, and the candidate nine. The score has nothing to do with it."""
    won = (index % 10 == 0) != is_new
    return {"scores": [index % 7, 10 + dice.random()], "win": [won, not won]}


def blocking(result):
    return {concern["code"]: concern["blocks"] for concern in result["concerns"] if concern["blocks"]}


def describe(text):
    Path("coworld-lab/games/duel").mkdir(parents=True)
    Path("coworld-lab/games/duel/game.toml").write_text(text)


def test_an_ending_that_one_arm_has_more_often_blocks_the_best_version_until_it_is_answered():
    arms(lambda is_new, index, dice: duel(is_new, index, dice) | {"zz": "quux" if is_new and index % 2 else "plugh"})
    result = cli_json(*COMPARE)
    assert (result["verdict"], blocking(result)) == ("improved", {"unread": "best"})
    second_line = cli(*COMPARE).stdout.splitlines()[1]
    assert "`zz` is \"quux\" in 15 of the candidate's 30 games, and 0 of the baseline's 30" in second_line
    describe("ordinary.zz = true")
    assert cli_json(*COMPARE)["supports_submission"]


def test_a_flag_of_our_seat_is_doubted_unless_it_only_says_who_won_or_is_even():
    def results(is_new, index, dice):
        game = duel(is_new, index, dice)
        return game | {"alive": game["win"], "wet": [index % 2 == 0] * 2, "zz": [is_new and index % 2 == 0, False]}

    arms(results)
    (doubt,) = (concern["text"] for concern in cli_json(*COMPARE)["concerns"] if concern["code"] == "unread")
    assert doubt.startswith("`zz` is true for our seat in 15 of")


def test_an_experiment_asks_about_its_games_too():
    arms(lambda is_new, index, dice: duel(is_new, index, dice) | {"state": "timeout"}, 10)
    design = {
        **dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true"), "v2 wins."),
        **dict.fromkeys(("if_false", "decision_rule"), "It does not."),
        "confounds": [{"confound": "Opponents", "answer": "The same."}],
        "instrument": {"kind": "query", "episodes": ["p-v1", "p-v2"], "policy": "p:v2", "against": "p:v1"},
        "measure": {"metric": "win_rate"},
        "predictions": {"if_true": [0.5, None], "if_false": [None, 0]},
    }
    Path("design.json").write_text(json.dumps({"format": "coworld-skills/experiment", "version": 1, **design}))
    cli("experiment", "approve", "design.json", "--by", "Ada", "--words", "Yes")
    assert "unread" in blocking(cli_json("experiment", "run", "design.json"))
    first = cli_json("experiment", "run", "design.json")
    for index in range(10, 20):
        write_episode(Path("p-v2"), index, ["p:v2", "x:v1"], {"scores": [0, 1], "win": [False, True]})
    assert cli_json("experiment", "run", "design.json") == first
    describe("ordinary.state = true")
    assert "Would judge its games again" in cli("experiment", "run", "design.json", "--dry-run").stdout
    again = cli_json("experiment", "run", "design.json")
    assert ("unread" in blocking(again), again["games"], again["diff"]) == (False, 20, first["diff"])


def test_games_that_are_called_off_in_one_arm_block_the_best_version():
    def results(is_new, index, dice):
        return duel(is_new, index, dice) | {"outcome": "cancelled" if is_new and index % 3 == 0 else "over"}

    arms(results, 45)
    result = cli_json(*COMPARE)
    assert (result["verdict"], blocking(result)) == ("improved", {"uneven_failures": "best"})


def capped(is_new, index, dice):
    share = dice.random() / 4 + is_new / 5
    return {"scores": [share, 1 - share], "winner_slot": None, "tiles": [100 * share, 100 - 100 * share]}


def test_a_target_that_never_varied_gives_no_verdict_and_names_one_that_does():
    arms(capped)
    result = cli_json(*COMPARE)
    assert blocking(result)["flat_target"] == "verdict"
    assert "use --target score" in cli(*COMPARE).stdout.splitlines()[0]
    assert "tiles" not in [delta["metric"] for delta in result["deltas"]]  # it is the score again
    assert cli_json(*COMPARE, "--target", "score")["verdict"] == "improved"


def test_a_score_at_its_floor_gives_no_size():
    arms(lambda is_new, index, dice: {"scores": [0, 5 + index], "xp": [dice.random(), 9]}, 12)
    plan = ("ab", "plan", "--episodes", "p-v1", "--policy", "p:v1", "--target", "score", "--lift", 5)
    found = cli_json(*plan)
    assert ("per_arm" in found, blocking(found)) == (False, {"flat_target": "verdict"})
    assert "use --target xp" in cli(*plan).stdout
    assert cli_json(*plan, "--sd", 20)["per_arm"] > 100


def test_earlier_games_stop_a_flat_default_before_anything_is_spent(serve):
    arms(capped, 12)
    serve(Path("p-v1"), Path("p-v2"))
    run = ("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Duel", "-n", 4)
    assert "win_rate never varied: it was 0% in all 12 earlier games" in cli(*run, "--dry-run").stdout
    assert "would be refused" in cli(*run, "--dry-run").stdout
    assert "Nothing was spent" in error_of(*run, code=2)
    assert not list(Path().rglob(LEDGER_FILE))
    assert "never varied" not in cli(*run, "--target", "score", "--dry-run").stdout


def in_a_league(ranking):
    ladder = Ladder.parse({"settings": {"ladder": {"ranking": ranking}}})
    for folder in ("p-v1", "p-v2"):
        INDEX.save(Path(folder, INDEX_FILE), Index(0, {}, games={"duel": Published(ladder=ladder)}))
    return cli_json(*COMPARE)


def test_a_gain_in_wins_alone_supports_no_submission_where_the_league_ranks_by_score():
    arms(duel)
    assert blocking(in_a_league({"algorithm": "elo"})) == {}
    for ranking in ({"algorithm": "score"}, {"algorithm": "elo", "margin_scale": 100}):
        result = in_a_league(ranking)
        assert (result["target"], blocking(result)) == ("win_rate", {"no_gain_in_score": "submission"})
        assert "--target score" in result["confirm_with"]


def test_the_dry_run_says_what_the_league_ranks_by_and_a_tuning_follows_it(serve):
    arms(duel, 4)
    (world,) = serve(Path("p-v1"), Path("p-v2")).state.catalogue.worlds
    world.league["settings"]["ladder"]["ranking"] = {"algorithm": "score"}
    said = cli("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Duel", "--dry-run").stdout
    assert ("Decided by: win_rate" in said, "We recommend --target score" in said) == (True, True)
    Path("knobs.json").write_text(json.dumps({"x": [1]}))
    Path("tune.toml").write_text('file = "knobs.json"\nupload = "false"\n[knobs]\nx = { low = 0, high = 4 }')
    tune = ("tune", "--baseline", "p:v1", "--league", "Duel", "--budget", 5000, "--lift", 1, "--dry-run")
    assert ", on score." in cli(*tune).stdout


def test_one_number_under_several_names_is_one_lead():
    dice = random.Random(2)
    for index in range(30):
        paint = [dice.randint(0, 9), dice.randint(20, 29)]
        results = {"scores": [dice.random(), 2], "paint": paint, "paint_share": [each / 40 for each in paint]}
        write_episode(Path("games"), index, ["p:v1", "x:v1"], results)
    said = cli("survey", "games", "--highlight", "p:v1").stdout
    leads = said[said.index("Leads") :]
    assert ("paint " in leads, "paint_share" in leads, "paint share" in leads) == (True, False, False)


def test_both_arms_are_read_alike():
    """Only the candidate's wins show that the seats are one team, and so that the baseline lost its games."""
    arms(lambda is_new, index, dice: {"scores": [index, index + 50], "win": [is_new and index % 4 > 0] * 2}, 20)
    assert cli_json(*COMPARE)["results"]["baseline"] == {"win": 0, "draw": 0, "loss": 20}


def test_a_run_with_teammates_of_other_policies_changes_their_order(serve):
    for index in range(48):
        labels = [f"p:v{1 + index // 24}", "x:v1", "y:v1", "z:v1"]
        results = {"scores": [index, 1, 2, 3], "team": list("aabb"), "win": [index % 3 == 0] * 2 + [index % 3 > 0] * 2}
        write_episode(Path("games"), index, labels[index % 4 :] + labels[: index % 4], results)
    serve(Path("games"))
    cli("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Duel", "-n", 12, "--out", "run")
    orders = {"baseline": [], "candidate": []}
    for part in Ledger.load(Path("run"), RunRecord).parts:
        orders[part.group].append("".join(entry["player"]["policy_ref"][0] for entry in part.body["roster"]))
    assert orders["baseline"] == orders["candidate"]
    assert len({order[order.index("p") - 1] for order in orders["baseline"]}) > 1


RUN = ("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Duel")


def doubts():
    return [concern["text"] for concern in cli_json(*COMPARE)["concerns"] if concern["code"] == "unread"]


def gift(is_new, index, dice):
    """Only the candidate wins, and only every other game."""
    won = is_new and index % 2 == 0
    return {"scores": [won + dice.random() / 9, 0.5], "win": [won, not won]}


@pytest.mark.parametrize(
    ("name", "in_a_win", "otherwise"),
    [("left", [False, True], [False, False]), ("zz", [1], []), ("policy_gone", [False, True], [False, False])],
)
def test_a_rivals_mark_that_explains_all_our_wins_is_doubted(name, in_a_win, otherwise):
    arms(lambda *game: (results := gift(*game)) | {name: in_a_win if results["win"][0] else otherwise})
    assert f"`{name}` is true for another seat" in doubts()[0]


def test_restating_the_winner_raises_no_doubt():
    def results(*game):
        own = gift(*game)
        words = ["win" if won else "loss" for won in own["win"]]
        return own | {"winner": "red" if own["win"][0] else "blue", "result": words, "zz": own["win"]}

    arms(results)
    assert doubts() == []


def test_a_doubt_about_a_message_never_offers_to_drop_the_healthy_games():
    arms(lambda *game: gift(*game) | {"status": "cancelled: no show" if game[0] and game[1] % 3 else "done"})
    (doubt,) = doubts()
    assert 'failed_when.status = ["*cancelled*"]' in doubt
    describe('ordinary.status = ["*cancelled*"]')
    assert doubts() == []


def test_an_answer_about_one_ending_leaves_the_doubt_about_another():
    arms(lambda *game: (own := gift(*game)) | {"state": "opponent_left" if own["win"][0] else "timeout"})
    describe('ordinary.state = ["timeout"]')
    (doubt,) = doubts()
    assert "opponent_left" in doubt


def test_a_denial_earlier_in_a_message_does_not_hide_its_fault():
    aborted = {"note": "Player 1 did not connect and the game was aborted", "scores": [1, 0], "win": [True, False]}
    arms(lambda is_new, index, dice: aborted if is_new and index % 2 else gift(False, index, dice) | {"note": ""})
    describe('failed_when.note = ["*aborted*"]')
    counted = cli_json(*COMPARE)["episodes"]["candidate"]
    assert counted["usable"] == counted["found"] // 2


def test_the_offered_line_is_accepted_although_one_arm_never_has_the_field():
    def game(is_new, index, dice):
        ending = "opponent_left" if index % 2 else "resigned" if index == 2 else None
        return gift(False, index, dice) | ({"end_reason": ending} if is_new and ending else {})

    arms(game)
    describe(re.search(r"`(failed_when[^`]*)`", doubts()[0])[1])
    counted = cli_json(*COMPARE)["episodes"]["candidate"]
    assert counted["usable"] == counted["found"] // 2


def test_losing_every_game_is_not_flat():
    arms(lambda is_new, index, dice: gift(False, index, dice))
    assert "flat_target" not in blocking(cli_json(*COMPARE))
    assert cli_json("ab", "plan", "--episodes", "p-v1", "--policy", "p:v1", "--lift", 0.1)["per_arm"] > 100


@pytest.mark.parametrize("size", [("-n", 60), ("--until-decided", "--budget", 500)])
def test_a_flat_run_goes_on_until_its_games_rule_out_the_lift(serve, size):
    arms(capped, 60)
    serve(Path("p-v1"), Path("p-v2"))
    cli(*RUN, *size, "--target", "win_rate", "--lift", 0.1, "--out", "run")
    ledger = Ledger.load(Path("run"), RunRecord)
    bought = sum(part.episodes for part in ledger.parts if part.group == "candidate")
    assert (ledger.about.stopped, bought >= 30) == ("futility", True)


def test_a_team_that_always_loses_is_worth_a_run(serve):
    arms(lambda is_new, index, dice: {"scores": [index, index], "win": [is_new and index % 2 == 0] * 2}, 12)
    serve(Path("p-v1"), Path("p-v2"))
    assert "never varied" not in cli(*RUN, "--dry-run").stdout


def test_a_small_run_of_duels_meets_as_many_rivals_as_fit_and_saved_games_do_not_override_top(serve, monkeypatch):
    for index in range(36):
        labels = [f"p:v{1 + index % 2}", f"{'xyz'[index % 3]}:v1"]
        write_episode(Path("games"), index, labels, duel(index % 2 == 1, index, random.Random(index)))
    (world,) = serve(Path("games")).state.catalogue.worlds
    players = [participant(seat) for game in world.recordings for seat in game.seats]
    champions = list({player["player_id"]: player for player in players}.values())
    monkeypatch.setattr(type(world), "champions", champions)
    rivals = [len(cli_json(*RUN, "-n", games, "--dry-run")["opponents"]) for games in (3, 4, 6)]
    assert rivals == [1, 2, 3]
    open_run = (*RUN, "--until-decided", "--lift", 0.5, "--budget", 300)
    cli(*open_run, "--top", 1, "--out", "first")
    assert len(cli_json(*open_run, "--top", 3, "--dry-run")["opponents"]) == 3


def test_the_dry_run_of_an_experiment_in_doubt_says_that_it_may_buy_more():
    instrument = {"kind": "run", "policy": "p:v2", "baseline": "p:v1", "num": 80}
    document = {"format": "coworld-skills/experiment", "version": 1, "instrument": instrument}
    Path("design.json").write_text(json.dumps(document))
    said = " ".join(on_judging_again(Design.read(Path("design.json")), 90))
    assert ("buys more games, within a budget of 90 credits" in said, "160 episodes" in said) == (True, True)


@pytest.mark.parametrize(("harm", "is_advised"), [(0, True), (50, False)])
def test_status_points_to_a_question_only_if_its_answer_would_make_a_best_version(harm, is_advised):
    def game(is_new, index, dice):
        gold = [100 + dice.random() - harm * is_new, 0]
        return duel(is_new, index, dice) | {"gold": gold, "state": "timeout"}

    arms(game)
    describe('metrics.gold.better = "higher"')
    assert cli_json(*COMPARE, "--guard", "gold=10")["verdict"] == "improved"
    assert ("answer the open question" in cli("status").stdout) == is_advised

"""Every command that we suggest parses back to the question that was meant."""

import shlex
from dataclasses import fields, replace
from pathlib import Path

import pytest

from coworld_ab.flags import flags, run_command
from coworld_ab.question import Question
from support import BASE, CAND, cli, cli_json, write_duels

PLAIN = Question("p:v1", "my bot:v2", league="Cogs vs Clips")
QUESTIONS = [
    PLAIN,
    replace(PLAIN, target="fired:Hunt", better="lower", lift=0.0375, clip=(-1.5, 1e6), num=7, margin=0.123456789),
    replace(PLAIN, guards=("ops_fail_rate=0.05", "fired:Flee", "Metrics/My Gold.sql=2.0"), target="Metrics/A.sql"),
    replace(PLAIN, division="Top", variant="Big Map", role="imposter", seats=2, seating="2-blocks", paired=0),
    replace(PLAIN, opponents=("a b:v1", "-c:v2"), private=True, accept_mismatch=True, head_to_head=True),
    replace(PLAIN, overrides={"map": "true", "fast": True, "slots": [{"role": "it's"}], "n": 7.0}),
    replace(PLAIN, more_candidates=("p:v3", "p:v4"), until_decided=True, fresh=True, lift=0.1, top=3, exclude=("Liz",)),
]


class ParsedError(Exception):
    pass


@pytest.fixture
def parsed(monkeypatch):
    """The question that `ab run` makes of a command, preferences and all."""

    def stop(client, question):
        raise ParsedError(question)

    def parse(command):
        with monkeypatch.context() as patch, pytest.raises(ParsedError) as caught:  # noqa: PT012
            patch.setattr("coworld_ab.hosted.resuming.with_labels", stop)
            words = shlex.split(command.partition("coworld-skills ")[2])
            cli(*words, *([] if "--server" in words else ["--server", "http://127.0.0.1:9"]))
        return caught.value.args[0].portable()

    return parse


def test_the_questions_here_use_every_field():
    unused = [f.name for f in fields(Question) if len({repr(getattr(each, f.name)) for each in QUESTIONS}) == 1]
    assert unused == ["late_guards", "baseline", "candidate", "league"]


@pytest.mark.parametrize("question", QUESTIONS)
def test_from_any_folder_and_whatever_the_preferences(question, parsed, monkeypatch):
    Path("user_preferences.md").write_text('```toml\nprivate = true\nguards = ["score"]\nepisodes = 9\n```')
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert parsed(run_command(flags(question, 50), Path("run"), None)) == question


def test_after_a_rehearsal_status_asks_the_same_question_of_the_platform(serve, parsed):
    games = write_duels(Path("v1"), "p:v1", [0] * 6), write_duels(Path("v2"), "p:v2", [1] * 6)
    for game in games[1].iterdir():
        (game / "logs").mkdir()
        (game / "logs/policy_agent_0.log").write_text('{"tick": 1, "event": "Hunt"}')
    for game in games[0].iterdir():
        (game / "logs").mkdir()
        (game / "logs/policy_agent_0.log").write_text('{"tick": 1, "event": "Rest"}')
    league_id = serve(*games).state.catalogue.worlds[0].league["id"]
    how = ["--target=fired:Hunt", "--better=higher", "--opponent=rival:v1", "--seating=solo", "--guard=score=1", "-n6"]
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", f"--league={league_id}", *how)
    meant = Question("p:v1", "p:v2", 6, "Duel", opponents=("rival:v1",), seating="solo")
    meant = replace(meant, target="fired:Hunt", better="higher", guards=("score=1.0",))
    cli(*run, "--budget=8")
    assert parsed(cli_json("status")["unfinished"][0]["resume"]) == replace(meant, league=league_id)
    cli(*run, "--budget=40")
    suggested = cli_json("status")["next"]
    assert (parsed(suggested), "--server" in suggested, "--budget 40" in suggested) == (meant, False, True)


def test_a_gain_in_a_role_is_confirmed_at_its_share_of_the_lift_with_the_price(parsed):
    """Two of Crewrift's eight seats are imposters. Each arm needs 6.1 * 0.5 / 0.0375² games."""
    result = cli_json("ab", "compare", BASE, CAND, "--target=kills", "--guard=ops_fail_rate=5%", "--no-preferences")
    meant = Question("rookie:v1", "rookie:v2", league="crewrift", until_decided=True, fresh=True, lift=0.0375)
    assert parsed(result["confirm_with"]) == replace(meant, guards=("ops_fail_rate=0.05",))
    assert "about 4,338 episodes" in result["confirm_cost"]

"""A run's money when the account, git, its folder or the platform changes under it."""

import json
import shutil
import subprocess
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from coworld_artifacts.download import Download
from coworld_requests import vault
from coworld_requests.budget import Bill
from coworld_requests.handles import running
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import LedgerRecord, Part
from coworld_requests.meter import Meter
from coworld_shared import journal
from coworld_shared.platform.models import Charge, Credits
from support import cli, cli_json, edit, error_of, load, write_episode

pytestmark = pytest.mark.slow

RUN = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "--interval=0.05", "--out=runs/v2")
PLANNED = (*RUN, "-n8", "--wave=4", "--no-futility")
OPEN = (*RUN, "--until-decided", "--lift=50%")
FOLDER = Path("runs/v2")


@pytest.fixture
def platform(hosted, tmp_path, monkeypatch):
    """v2 always wins, and v1 never does."""
    monkeypatch.setattr("coworld_shared.platform.client._READ_BACK_SECONDS", ())
    for version in (1, 2):
        for index in range(2):
            results = {"scores": [version - 1, 2 - version], "winner": 2 - version, "lead": index}
            write_episode(tmp_path / "games" / str(version), index, [f"p:v{version}", "rival:v1"], results)
    return lambda **switches: hosted(tmp_path / "games", clone=True, **switches).state


def spent(state):
    return sum(batch.drained(float("inf")) for batch in state.batches.values())


def git(*words):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", *words], check=True)


def commit():
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "Work")


def test_model_calls_count_against_the_budget_and_are_named(platform):
    state = platform(faults={"model-calls": 1})
    said = cli(*RUN, "-n50", "--budget=60").stdout
    assert 50 < spent(state) == cli_json("status")["spent"]["credits"] <= 60
    assert f"That includes {0.75 * spent(state):g} that the account spent" in said


def test_what_the_account_spends_during_a_pause_does_not_count(platform):
    state = platform(faults={"model-calls": 1})
    cli(*PLANNED, "--budget=32")
    roster = [{"player": {"policy_ref": ref}} for ref in ("p:v1", "rival:v1")]
    state.create({"target": {"league_name": "Duel"}, "roster": roster, "num_episodes": 50})
    assert cli_json(*PLANNED, "--budget=64")["charged"] == 64


def test_few_games_go_first_only_where_the_budget_is_tight(platform):
    state = platform()
    cli(*PLANNED, "--budget=26")
    tight = [len(batch.plays) for batch in state.batches.values()]
    cli(*PLANNED, "--budget=100", "--out=roomy")
    assert (tight[:3], len(list(state.batches.values())[len(tight)].plays)) == ([1, 1, 2], 4)


BEFORE = Credits(500, 1000, 71, datetime(2026, 1, 1, tzinfo=UTC), True, recent=(), spent=100)
LATER = datetime(2026, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    ("before", "after", "drained"),
    [
        ({}, {"balance": 400, "spent": 140}, 40),  # the rest of the balance is only held
        ({}, {"balance": 531, "spent": 140, "next_refill_at": LATER}, 40),
        ({}, {"balance": 531, "spent": 10, "next_refill_at": LATER}, 40),
        ({"spent": 5}, {"balance": 531, "spent": 10, "next_refill_at": LATER}, 40),
        ({"spent": None, "balance": 990}, {"spent": None, "balance": 960, "next_refill_at": LATER}, 40),
        ({}, {"spent": 140, "recent": ("theirs", "ours")}, 33),
        ({"recent": ("theirs",)}, {"spent": 140, "recent": ("theirs",)}, 40),
    ],
)
def test_what_the_account_drained(before, after, drained):
    def account(facts):
        charges = [
            Charge.parse({"experience_request_id": id_, "compute_cost_credits": 7}) for id_ in facts.get("recent", ())
        ]
        return replace(BEFORE, **facts | {"recent": tuple(charges)})

    assert Meter.start(account(before), 0, {}).drained(account(after), ["ours"], {}) == drained


def test_a_ledger_that_git_takes_back_buys_nothing_again_and_branches_merge(platform):
    state = platform()
    git("init", "-q", "-b", "main")
    cli(*PLANNED, "--budget=8")
    (FOLDER / "mine.py").touch()
    unignored = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "runs"], text=True)
    assert unignored == "runs/v2/mine.py\n"
    git("add", "-f", "runs/v2/ledger.json")
    commit()
    git("checkout", "-q", "-b", "work")
    cli(*PLANNED, "--budget=16")
    cli("status")
    commit()
    git("checkout", "-q", "main")
    status = cli_json("status")
    assert (status["best"], status["spent"]["credits"]) == ({"Duel": "p:v2"}, 16)
    commit()
    git("merge", "-q", "--no-edit", "work")
    assert (cli_json(*PLANNED, "--budget=99")["verdict"], spent(state)) == ("improved", 16)
    assert len(cli_json("status")["entries"]) == 1


@pytest.mark.parametrize("change", ["worktree", "rename", "clean"])
def test_the_same_command_finds_its_run_without_its_folder(platform, monkeypatch, change):
    state = platform()
    git("init", "-q")
    cli(*PLANNED, "--budget=8")
    commit()
    if change == "worktree":
        git("worktree", "add", "-q", "../tree")
        monkeypatch.chdir("../tree")
    elif change == "rename":
        FOLDER.rename("runs/old")
    else:
        git("clean", "-qxfd")
    assert cli_json("status")["unfinished"][0]["resume"]
    assert (cli_json(*PLANNED, "--budget=99")["verdict"], spent(state)) == ("improved", 16)


def test_a_verdict_outlives_its_folder_and_its_uncommitted_entry(platform):
    platform()
    cli(*PLANNED)
    for folder in ("runs", "coworld-lab", ".coworld-skills"):
        shutil.rmtree(folder)
    status = cli_json("status")
    assert (status["best"], status["unfinished"], status["spent"]["credits"]) == ({"Duel": "p:v2"}, [], 16)


def test_another_clone_stops_and_says_how_to_go_on(platform):
    state = platform()
    cli(*PLANNED, "--budget=8")
    for folder in ("runs", ".git/coworld-skills", ".coworld-skills"):
        shutil.rmtree(folder)
    cancel = error_of(*PLANNED, "--budget=99", code=2).rpartition(": coworld-skills ")[2].split()
    assert spent(state) == 8
    cli(*cancel)
    assert cli_json(*PLANNED, "--budget=99")["charged"] == 16


@pytest.mark.parametrize("is_marked", [True, False], ids=["this release", "an earlier one"])
def test_an_old_copy_in_another_clone_never_undoes_the_journal_nor_pays_again(platform, is_marked):
    state = platform()
    cli(*PLANNED, "--budget=8")
    shutil.copytree(FOLDER, "../copy")
    cli(*PLANNED, "--budget=16")
    for folder in (FOLDER, ".git/coworld-skills", ".coworld-skills"):
        shutil.rmtree(folder)
    shutil.copytree("../copy", FOLDER)
    for batch in () if is_marked else state.batches.values():
        del batch.body["description"]
    result = cli(*PLANNED, "--budget=99", code=0 if is_marked else 1)
    assert ("They are part of it" if is_marked else "is an old copy") in result.stderr
    status = cli_json("status")
    assert (status["best"], status["spent"]["credits"], spent(state)) == ({"Duel": "p:v2"}, 16, 16)


@pytest.mark.parametrize("pattern", ["runs", "runs/v2/candidate", "runs/v2/*/*/results.json"])
def test_files_that_are_deleted_while_it_runs_are_downloaded_again(platform, monkeypatch, pattern):
    state = platform()
    fetch = Download.fetch
    calls = []

    def and_then_delete(self, *args):
        fetch(self, *args)
        calls.append(len(state.batches))
        if calls.count(3) == 2 and calls[-1] == 3:
            for path in list(Path().glob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    monkeypatch.setattr(Download, "fetch", and_then_delete)
    result = cli_json(*OPEN, "--budget=200")
    assert (result["stopped"], result["episodes"]["candidate"]["usable"], spent(state)) == ("verdict", 28, 56)


def test_a_run_that_a_correction_leaves_undecided_goes_on(platform):
    state = platform()
    assert cli_json(*RUN, "--until-decided", "--lift=10%", "--budget=200")["verdict"] == "improved"
    Path("coworld-lab/games/duel").mkdir(parents=True)
    Path("coworld-lab/games/duel/game.toml").write_text('winner = "lead"')
    result = cli_json(*RUN, "--until-decided", "--lift=10%", "--budget=84")
    assert (result["stopped"], spent(state), cli_json("status")["best"]) == ("budget", 84, {})


def test_a_request_that_vanishes_is_written_off_and_keeps_its_cost(platform):
    state = platform(pace=0.01, faults={"vanished": 1})
    result = cli_json(*PLANNED)
    assert ([arm["usable"] for arm in result["episodes"].values()], result["complete"]) == ([8, 8], True)
    assert cli_json("status")["spent"]["credits"] == spent(state) == 20


def test_the_games_of_a_vanished_request_stay_if_all_are_in_and_cancel_still_works(platform):
    state = platform()
    cli(*PLANNED, "--budget=8")
    for batch in state.batches.values():
        batch.reads_left = 0
    shutil.rmtree(sorted(FOLDER.glob("baseline/ereq_*"))[0])
    assert cli_json(*PLANNED, "--budget=12")["episodes"]["candidate"]["usable"] >= 4
    assert "is no longer on the platform" in cli("request", "cancel", FOLDER).stdout
    assert spent(state) <= 12


def test_a_missing_permit_created_nothing(platform):
    platform(faults={"permit-required": 1})
    said = error_of(*PLANNED, code=3)
    assert ("grant the permit" in said, "login" in said) == (True, False)
    assert {part["state"] for part in load(FOLDER / "ledger.json")["parts"]} == {"saved"}
    assert cli_json(*PLANNED)["charged"] == 16


@pytest.mark.parametrize(
    ("status", "advice"), [("pending", "find the next weakness"), ("rejected", "is out (rejected: Too slow.)")]
)
def test_status_does_not_advise_a_submission_that_was_made(platform, status, advice):
    write_episode(Path("../games/league"), 0, ["p:v0", "rival:v1"], {"scores": [1, 0], "winner": 0})
    state = platform()
    cli(*PLANNED)
    assert "coworld submit p:v2" in cli_json("status")["next"]
    version = {"id": state.catalogue.versions["p:v2"]["policy_version_id"], "version": 2, "policy": {"name": "p"}}
    league = state.catalogue.worlds[0].league
    state.submissions.append({"status": status, "league": league, "policy_version": version, "notes": "Too slow."})
    said = cli("status").stdout
    assert advice in said.rpartition("Next:")[2]
    assert "It has made no rounds since 2026-01-01" in said


@pytest.mark.parametrize("credits", [float("nan"), float("inf"), 1e308])
def test_credits_that_are_no_number_damage_only_their_entry(credits):
    cli("status", "note", "p:v1", "Hello.")
    (file,) = Path("coworld-lab/journal").iterdir()
    edit(file, credits=credits)
    assert "is damaged" in json.dumps(cli_json("status")["warnings"])


def test_status_works_where_nothing_can_be_written(platform, monkeypatch):
    platform()
    cli(*PLANNED)
    shutil.rmtree("coworld-lab")
    opened = Path.open

    def read_only(path, mode="r", *args, **more):
        if "r" not in mode:
            raise PermissionError(30, "Read-only file system")
        return opened(path, mode, *args, **more)

    monkeypatch.setattr(Path, "open", read_only)
    assert cli_json("status")["best"] == {"Duel": "p:v2"}


def test_rounds_after_the_period_are_not_opened(hosted):
    for index in range(96):
        date = f"2026-01-{1 + index // 24:02}T12:00:00Z"
        write_episode(Path("games"), index, ["p:v1", "rival:v1"], {"scores": [1, 0]}, created_at=date)
    state = hosted(Path("games")).state
    cli("fetch", "--division=Competition", "--until=2026-01-01", "--no-logs", "--out=old")
    assert (len(list(Path("old").glob("ereq_*"))), state.calls["round_episodes"]) == (24, 1)


def test_a_platform_that_keeps_losing_requests_is_not_paid_without_end(platform):
    state = platform(pace=0.01, faults={"vanished": 60})
    assert "keeps losing" in cli(*PLANNED, code=3).stderr
    assert len(state.batches) <= 8


def test_a_finished_run_whose_games_are_gone_keeps_its_verdict_and_buys_nothing(platform):
    state = platform()
    cli(*OPEN, "--budget=40")
    shutil.copytree(FOLDER, "../copy")
    cli(*OPEN, "--budget=200")
    shutil.rmtree(FOLDER)
    shutil.copytree("../copy", FOLDER)
    list(state.batches.values())[-1].reads_left = 0
    assert "Its verdict stands" in cli(*OPEN, "--budget=200", code=1).stderr
    assert (cli_json("status")["best"], spent(state)) == ({"Duel": "p:v2"}, 56)


def test_a_planned_run_that_goes_on_after_a_correction_keeps_its_budget(platform):
    state = platform()
    cli(*RUN, "-n100", "--no-futility", "--budget=80")
    Path("coworld-lab/games/duel").mkdir(parents=True)
    Path("coworld-lab/games/duel/game.toml").write_text('winner = "lead"')
    assert (cli_json(*RUN, "-n100", "--no-futility")["stopped"], spent(state)) == ("budget", 80)


def test_a_cancel_from_elsewhere_stops_a_live_run(platform, monkeypatch):
    state = platform()
    fetch = Download.fetch

    def and_then_cancel(self, *args):
        fetch(self, *args)
        if state.batches:
            vault.ask_to_stop(load(FOLDER / "ledger.json")["job"])

    monkeypatch.setattr(Download, "fetch", and_then_cancel)
    assert cli_json(*RUN, "-n50", "--wave=4", "--budget=99")["stopped"] == "cancelled"
    assert spent(state) <= 16


def test_a_copy_of_a_run_that_has_just_begun_waits_for_it(platform, monkeypatch):
    platform()
    fetch = Download.fetch
    order = []

    def run_the_copy():
        with running(Path("runs/copy")):
            order.append("copy")

    copy = threading.Thread(target=run_the_copy)

    def and_then_copy(self, *args):
        fetch(self, *args)
        if not Path("runs/copy").exists():
            shutil.copytree(FOLDER, "runs/copy")
            copy.start()
            copy.join(0.3)
        order.append("run")

    monkeypatch.setattr(Download, "fetch", and_then_copy)
    cli(*PLANNED)
    copy.join()
    assert order.index("copy") == len(order) - 1


def test_another_job_of_this_repository_explains_what_the_account_no_longer_lists():
    meter = Meter.start(BEFORE, 0, {"theirs": 2})
    assert meter.drained(replace(BEFORE, spent=140), ["ours"], {"theirs": 12, "ours": 30}) == 30


def test_a_run_that_was_left_for_days_bears_little_of_what_was_spent_meanwhile(platform, monkeypatch):
    state = platform(pace=60)
    cli(*PLANNED, "--budget=99", "--deadline=0", code=1)
    for play in (play for batch in state.batches.values() for play in batch.plays):
        play.starts = play.ends = time.time()
        play.model_calls = 50
    monkeypatch.setattr("coworld_requests.meter.WATCHED_SECONDS", 0)
    assert cli_json(*PLANNED, "--budget=35")["charged"] == pytest.approx(8 * (1 + 3.3))


def test_of_an_entrys_states_the_one_whose_ledger_got_furthest_counts():
    entry = journal.Entry(id="1", kind="ab", at=journal.now(), question="?", requests=["a"], step=9, verdict="improved")
    watched = replace(entry, step=8, revision=6, finished=False, verdict=None)
    assert journal.latest([entry, watched]) == journal.latest([watched, entry]) == [entry]
    journal.write(entry)
    assert journal.write(watched, is_now=False).verdict == "improved"
    assert journal.write(watched).progress > entry.progress


def test_an_order_with_a_vanished_request_can_still_be_fetched_from_another_worktree(platform):
    state = platform()
    bodies = [
        {"target": {"league_name": "Duel"}, "roster": [{"player": {"policy_ref": ref}} for ref in (ours, "rival:v1")]}
        for ours in ("p:v1", "p:v2")
    ]
    Path("bodies.json").write_text(json.dumps(bodies))
    handle = cli_json("request", "create", "bodies.json")["handle"]
    shutil.rmtree(".coworld-skills")
    next(iter(state.batches.values())).reads_left = 0
    assert "written off" in cli("fetch", handle, "--watch", "--out=games").stderr
    cli("request", "monitor", handle)
    cli("request", "create", "bodies.json")
    assert (len(list(Path("games").glob("ereq_*"))), spent(state)) == (1, 2)


def test_a_rehearsal_explains_nothing_of_the_real_accounts_spending(platform, monkeypatch):
    state = platform(faults={"model-calls": 1})
    fetch = Download.fetch

    def and_then_rehearse(self, *args):
        fetch(self, *args)
        body = {"idempotency_key": "key", "roster": [], "num_episodes": 1}
        part = Part("arm", body, "verified", f"xreq_{time.time()}", sent_at=time.time(), bill=Bill(99, 1))
        Ledger(Path("elsewhere"), LedgerRecord("http://127.0.0.1:1", {}, job=part.request_id, parts=[part])).save()

    monkeypatch.setattr(Download, "fetch", and_then_rehearse)
    assert cli_json(*RUN, "-n50", "--budget=60")["charged"] == spent(state) <= 60

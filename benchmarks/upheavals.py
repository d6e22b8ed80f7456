"""Each kind of paid run through kills, hidden costs and lost requests, while git and its folder change under it."""

import contextlib
import json
import math
import os
import random
import shutil
import subprocess
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from click.testing import CliRunner

from coworld_bundle.cli import main
from coworld_bundle.sandbox.play import Batch
from coworld_bundle.sandbox.server import Sandbox, sandbox
from coworld_bundle.sandbox.switches import Switches
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_shared.records import Document
from coworld_tune.sizing import Shape
from hostile_platform import KilledError, Unreliable

OUT = Path("runs/v2")
PAIR = ["ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2"]
OPEN = ["--until-decided", "--lift=60%"]
KINDS = {
    "planned": ([*PAIR, "-n8", "--wave=4", "--no-futility"], 16),
    "open": ([*PAIR, *OPEN], 56),
    "race": ([*PAIR, "--candidate=p:v4", "--lift=60%"], 96),
    "saved": ([*PAIR, *OPEN], 50),
    "tune": (["tune", "--league=Duel", "--baseline=p:v1", "--lift=60%"], 110),
}
"""Each kind's command, and about how many episodes it takes."""
LARGEST_WAVE = 56
TUNE = """file = "knobs.json"
upload = "grep -q false knobs.json && echo Upload complete: p:v3 || echo Upload complete: p:v2"
knobs.good = { values = [false, true] }
"""


def _record(folder: Path) -> None:
    """v2 always wins, and v1 and v4 never do. v3 is a trial, which wins when it picks `good`."""
    for number in range(16):
        version = 1 + number % 4
        won = version == 2 or (version == 3 and number % 8 > 4)
        seats = [
            {"position": slot, "policy_name": name, "version": own}
            | {"policy_version_id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name}{own}"))}
            for slot, (name, own) in enumerate([("p", version), ("rival", 1)])
        ]
        game = folder / str(number)
        (game / "logs").mkdir(parents=True)
        row = {"id": f"ereq_{uuid.UUID(int=number)}", "coworld_name": "duel", "participants": seats}
        (game / "episode.json").write_text(json.dumps(row))
        (game / "results.json").write_text(json.dumps({"scores": [int(won), int(not won)], "winner": int(not won)}))
        (game / "logs/policy_agent_0.log").write_text(json.dumps({"event": "knobs", "picks": {"good": won}}))


@dataclass
class Books:
    """The platform's side: it adds model calls, loses requests, and checks each new one against the budget."""

    running: Sandbox
    rng: random.Random
    model_calls: float
    budget: float = math.inf
    before: int = 0
    """The requests of an earlier run, whose games are saved."""
    may_vanish: bool = False
    faults: list[str] = field(default_factory=list)
    events: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._create = self.running.state.create
        self.running.state.create = self.create  # type: ignore[method-assign]

    @property
    def batches(self) -> list[Batch]:
        return list(self.running.state.batches.values())

    def create(self, body: Document) -> Batch:
        known = len(self.batches)
        batch = self._create(body)
        if len(self.batches) == known:
            return batch
        for play in batch.plays:
            play.model_calls = self.model_calls
        if self.may_vanish and self.rng.random() < 0.08:
            batch.reads_left = self.rng.choice([0, 1, 3])
            self.events["vanishing request"] += 1
        own = self.batches[self.before :]
        cost = sum(each.drained(math.inf) for each in own)
        if cost > self.budget + self.model_calls * min(LARGEST_WAVE, sum(len(each.plays) for each in own[-4:])) + 1e-4:
            self.faults.append(f"a request took it to {cost:g}, with a budget of {self.budget:g}")
        return batch

    def command(self, *words: str, calls_left: float = math.inf) -> Any:
        """Its JSON. None if it was killed or failed."""

        def connect(*args: object, **flags: object) -> Client:
            transport = Unreliable(self.rng, calls_left)
            return Client(Session(self.running.url, None, transport=transport, sleep=lambda seconds: None))

        try:
            with patch.object(Client, "connect", connect):
                result = CliRunner().invoke(
                    main, [*words, "--server", self.running.url, "--json"], catch_exceptions=False
                )
        except KilledError:
            self.events["kill"] += 1
            return None
        if "Its verdict stands" in result.stderr:  # it had finished, and its games are neither here nor there
            self.events["finished run that lost games"] += 1
        elif not result.stdout:
            self.faults.append(f"{words[0]} failed: {result.stderr[-400:]}")
        return json.loads(result.stdout or "null")


@dataclass
class Repository:
    """What a person does to it between one start of a run and the next."""

    scratch: Path
    books: Books
    commits_runs: bool
    """As an earlier release let happen."""
    branches: int = 0

    def git(self, *words: object) -> None:
        author = ["-c", "user.name=A", "-c", "user.email=a@example.invalid"]
        done = subprocess.run(["git", *author, *map(str, words)], capture_output=True, text=True, check=False)
        if done.returncode:
            self.books.faults.append(f"git {words[0]}: {done.stdout}{done.stderr}")

    def commit(self) -> None:
        self.git("add", "-A")
        if self.commits_runs and (OUT / "ledger.json").exists():
            self.git("add", "-f", OUT / "ledger.json")
        self.git("commit", "-q", "--allow-empty", "-m", "Work")

    def branch(self) -> None:
        """To a new one, from any earlier."""
        self.commit()
        self.git("checkout", "-q", "-b", f"b{self.branches + 1}", f"b{self.books.rng.randint(0, self.branches)}")
        self.branches += 1

    def merge(self) -> None:
        self.commit()
        for number in () if self.commits_runs else range(self.branches + 1):
            self.git("merge", "-q", "--no-edit", f"b{number}")

    def worktree(self) -> None:
        self.branches += 1
        self.git("worktree", "add", "-q", "-b", f"b{self.branches}", self.scratch / f"tree{self.branches}")
        os.chdir(self.scratch / f"tree{self.branches}")

    def move(self) -> None:
        if OUT.exists():
            OUT.rename(OUT.with_name(uuid.uuid4().hex))

    def delete(self) -> None:
        self.git("clean", "-qxfd")

    def copy(self) -> None:
        """The first time it takes a copy, and after that it puts the copy back."""
        copy = self.scratch / "copy"
        if copy.exists():
            shutil.rmtree(OUT, ignore_errors=True)
            shutil.copytree(copy, OUT)
        elif (OUT / "ledger.json").exists():
            shutil.copytree(OUT, copy)

    def status(self) -> None:
        self.books.command("status")


def trial(seed: int, folder: Path) -> Books:
    rng = random.Random(seed)
    _record(folder / "recorded")
    kind = rng.choices(list(KINDS), [5, 3, 1, 2, 1])[0]
    words, episodes = KINDS[kind]
    words = [*words, "--interval=0.05", f"--out={OUT}"]
    price = rng.choice([0.5, 1, 2])
    (folder / "repo").mkdir()
    with (
        sandbox(
            read_episodes(folder / "recorded").episodes, Switches(0, clone=True, credits=1e6, price=price)
        ) as running,
        patch("coworld_requests.ledger.LISTED_WITHIN_SECONDS", 0),
        patch("coworld_shared.platform.client._READ_BACK_SECONDS", ()),
        patch("coworld_tune.hosted.buying.HOSTED", Shape(3, 12)),  # rounds of a hundred would be most of the time
        patch("coworld_tune.hosted.planning.HOSTED", Shape(3, 12)),
        patch("coworld_warehouse.measurements.warehouse_for", lambda *args, **flags: (None, None)),
        contextlib.chdir(folder / "repo"),
    ):
        books = Books(running, rng, model_calls=rng.choice([0, 0, 0.5, 3, 8]))
        books.events[kind] += 1
        repository = Repository(folder, books, commits_runs=rng.random() < 0.3)
        Path("tune.toml").write_text(TUNE)
        Path("knobs.json").write_text('{"good": [false]}')
        repository.git("init", "-q", "-b", "b0")
        repository.commit()
        if kind == "saved":
            books.command(*PAIR, "-n6", "--interval=0.05")
            books.before = len(books.batches)
        books.may_vanish = True
        each = price + books.model_calls
        books.budget = each * episodes * rng.uniform(*((0.95, 1.1) if kind == "tune" else (0.2, 0.8)))
        for _ in range(rng.randint(2, 4)):
            books.command(*words, f"--budget={books.budget}", calls_left=rng.choice([math.inf, rng.uniform(10, 150)]))
            books.budget += each * episodes * rng.choice([0, 0.1, 0.3])
            for name in rng.sample(["branch", "merge", "worktree", "move", "delete", "copy", "copy", "status"], 2):
                books.events[name] += 1
                getattr(repository, name)()
        books.may_vanish = False
        _finish(books, words, each * episodes, kind)
        repository.merge()
        _audit(books, kind)
    return books


def _finish(books: Books, words: list[str], step: float, kind: str) -> None:
    for _ in range(12):
        result = books.command(*words, f"--budget={books.budget}")
        if result is None or result["stopped"] != "budget":
            break
        books.budget += step / 2
    if result and result["verdict"] != "improved":
        books.faults.append(f"it ended with {result['stopped']}, and {result['verdict']}")
    if result and kind == "planned" and {arm["usable"] for arm in result["episodes"].values()} != {8}:
        books.faults.append("it ended short of its size, or over it")


def _audit(books: Books, kind: str) -> None:
    own = books.batches[books.before :]
    jobs = {batch.body["description"].partition(",")[0] for batch in own}
    if len(jobs) != 1 + (kind == "tune"):
        books.faults.append(f"it was paid for as {len(jobs)} jobs")
    on_disk = {file.parent.name for file in OUT.rglob("results.json")}
    played = [play.id for batch in own if batch.reads_left > 0 for play in batch.plays]
    if kind != "tune" and not on_disk.issuperset(played):
        books.faults.append("a paid game was not collected")
    status = books.command("status")
    charged = sum(batch.drained(time.time()) for batch in books.batches)
    said = status["spent"]["rehearsal"] + status["spent"]["credits"]
    if not math.isclose(said, charged, abs_tol=0.05) or status["unfinished"]:
        books.faults.append(
            f"status says {said:g} credits and {len(status['unfinished'])} unfinished; it was {charged:g}"
        )

"""Planned A/B runs through random prices, refusals, lost answers, stragglers and restarts."""

import contextlib
import io
import json
import math
import random
import time
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import httpx

from coworld_ab.hosted.run import Limits, run_ab
from coworld_ab.question import Question
from coworld_ab.rules.rule import Pace
from coworld_ab.runs.outcome import Run
from coworld_ab.stored.record import PAUSES
from coworld_bundle.sandbox.play import Batch
from coworld_bundle.sandbox.server import Sandbox, sandbox
from coworld_bundle.sandbox.state import HttpError
from coworld_bundle.sandbox.switches import Switches
from coworld_requests.budget import HIGHEST_PRICE
from coworld_requests.watch import Watch
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import CoworldError
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_shared.records import Document

PRICES = (0.15, 0.5, 1, 2, 3.3, 8)
MOST_STARTS = 40


class KilledError(BaseException):
    """No handler of the product's catches it."""


class Unreliable(httpx.HTTPTransport):
    """Kills the run just before or after a call takes effect, and loses answers."""

    def __init__(self, rng: random.Random, calls_left: float) -> None:
        super().__init__(verify=False)
        self._rng = rng
        self._calls_left = calls_left

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        is_spending = request.method == "POST"
        self._calls_left -= 8 if is_spending else 1
        if self._calls_left < 0 and self._rng.random() < 0.5:
            raise KilledError
        response = super().handle_request(request)
        response.read()
        if self._calls_left < 0:
            raise KilledError
        if is_spending and self._rng.random() < 0.1:
            raise httpx.ReadError("lost")
        return response


@dataclass
class Books:
    """The platform's side: it moves prices, refuses, and checks each new request against the budget of the moment."""

    running: Sandbox
    folder: Path
    rng: random.Random
    wave: int
    budget: float
    is_hostile: bool = True
    faults: list[str] = field(default_factory=list)
    events: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._create = self.running.state.create
        self.running.state.create = self.create  # type: ignore[method-assign]

    def create(self, body: Document) -> Batch:
        state = self.running.state
        if any(batch.body["idempotency_key"] == body["idempotency_key"] for batch in state.batches.values()):
            return self._create(body)
        if self.is_hostile:
            self._misbehave()
        batch = self._create(body)
        self._audit_the_ceiling()
        return batch

    def _misbehave(self) -> None:
        switches = self.running.state.switches
        event = self.rng.choices(["price", "straggler", "402", "429", "400", "calm"], [2, 2, 1, 1, 1, 13])[0]
        self.events[event] += 1
        if event == "price":
            factor = self.rng.choice(PRICES) / switches.price
            switches.price *= factor
            if switches.faults["no-charges"] or self.rng.random() < 0.5:
                switches.quote = (switches.quote or 1) * factor
        elif event == "straggler":
            switches.faults["straggler"] = 1
        elif event != "calm":
            raise HttpError(int(event), "Refused.")

    def _audit_the_ceiling(self) -> None:
        """Only the last wave's price may be wrong: at the lowest price lately seen it fits, on top of the real cost.

        The first episode has no price to go by, nor has the first wave if there are no quotes. One that hangs is never
        billed.
        """
        batches = list(self.running.state.batches.values())
        lowest = min(min(batch.plays[0].price, batch.quote or math.inf) for batch in batches[-6:])
        plays = [play for batch in batches if batch.id not in self.set_aside for play in batch.plays]
        plays = [play for play in plays if math.isinf(play.cancelled)]
        earlier = plays[: -2 * self.wave]
        if not (earlier or batches[-1].quote):
            lowest = min(lowest, HIGHEST_PRICE)
        cost = sum(play.price for play in earlier if play.ends < math.inf) + lowest * (len(plays) - len(earlier))
        if len(plays) > 1 and cost > self.budget + 1e-4:
            self.faults.append(f"a request took it to {cost:g}, with a budget of {self.budget:g}")

    @property
    def set_aside(self) -> set[str]:
        """The requests of a start that was refused before both arms had one."""
        return _requests_in(self.folder.glob("*/ledger.json"))


def _requests_in(ledgers: Iterable[Path]) -> set[str]:
    return {part["request_id"] for file in ledgers for part in json.loads(file.read_text())["parts"]}


def _record(folder: Path, rng: random.Random) -> None:
    for number in range(24):
        labels = [("p", 1 + number % 2), ("rival", 1)]
        seats = [
            {"position": slot, "policy_name": name, "version": version}
            | {"policy_version_id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{name}{version}"))}
            for slot, (name, version) in enumerate(labels)
        ]
        row = {"id": f"ereq_{uuid.UUID(int=number)}", "coworld_name": "duel", "participants": seats}
        won = int(rng.random() < 0.5)
        game = folder / str(number)
        game.mkdir(parents=True)
        (game / "episode.json").write_text(json.dumps(row))
        (game / "results.json").write_text(json.dumps({"scores": [won, 1 - won]}))


def _start(books: Books, question: Question, calls_left: float) -> Run | None:
    transport = Unreliable(books.rng, calls_left)
    session = Session(books.running.url, None, transport=transport, sleep=lambda seconds: None)
    limits = Limits(books.budget, Pace(books.wave, futility=False))
    try:
        with Client(session) as client:
            return run_ab(client, question, books.folder, limits, Watch(client, 0.02, 0.002))
    except KilledError:
        books.events["kill"] += 1
    except CoworldError as error:
        if "Refused" not in str(error):
            books.faults.append(f"failed: {error}")
    return None


def trial(seed: int, folder: Path) -> Books:
    """Run to a stop under a tight budget, and then to the end on a calm platform with an ample one."""
    rng = random.Random(seed)
    _record(folder / "recorded", rng)
    price = rng.choice(PRICES)
    faults = Counter(rng.choice([[], [], ["no-quote"], ["no-charges"]]))
    quote = price * rng.choice([1, 1, 1 / 3, 4])
    if "no-charges" in faults:  # then a wrong quote can never be found out
        quote = price
    switches = Switches(rng.choice([0, 0.004]), clone=True, credits=1e6, faults=faults, price=price, quote=quote)
    question = Question("p:v1", "p:v2", num=rng.choice([4, 6, 8]), league="Duel", target="score")
    with (
        sandbox(read_episodes(folder / "recorded").episodes, switches) as running,
        patch("coworld_requests.ledger.LISTED_WITHIN_SECONDS", 0),
        patch("coworld_warehouse.measurements.warehouse_for", lambda *args, **flags: (None, None)),  # most of the time
        contextlib.redirect_stderr(io.StringIO()),
    ):
        books = Books(running, folder / "run", rng, wave=rng.choice([2, 4]), budget=price * rng.uniform(2, 20))
        for _ in range(rng.randint(1, 4)):
            _start(books, question, rng.uniform(5, 80))
            books.budget *= rng.choice([0.5, 1, 1, 1.5])
        books.is_hostile = False
        run = _until_it_stops(books, question, ("budget",))
        books.events["at the budget"] += bool(run and run.stopped == "budget")
        _audit_the_games(books, question)
        books.budget = 1e5
        run = _until_it_stops(books, question, ())
        _audit_the_games(books, question)
        if (
            run
            and run.stopped == "size"
            and {c.usable for c in run.match.comparison.episodes.values()} != {question.num}
        ):
            books.faults.append("it ended short of its size, or over it")
    return books


def _until_it_stops(books: Books, question: Question, pauses: tuple[str, ...]) -> Run | None:
    for _ in range(MOST_STARTS):
        run = _start(books, question, math.inf)
        if run and (run.stopped not in PAUSES or run.stopped in pauses):
            return run
        if run and run.stopped == "deadline" and not any(_finished(books)):
            return run  # with no game ever finished, a hang cannot be told from a slow platform
    books.faults.append("it never ended")
    return None


def _finished(books: Books) -> list[bool]:
    now = time.time()
    own = [batch for batch in books.running.state.batches.values() if batch.id not in books.set_aside]
    return [play.status(now) == "completed" for batch in own for play in batch.plays]


def _audit_the_games(books: Books, question: Question) -> None:
    now = time.time()
    on_disk = {file.parent.name for file in books.folder.rglob("results.json")}
    known = _requests_in(books.folder.rglob("ledger.json"))
    aside = books.set_aside
    played = Counter[str]()
    for batch in books.running.state.batches.values():
        if batch.id not in known:
            books.faults.append("a request is in no ledger")
        for play in batch.plays if batch.id not in aside else ():
            if play.status(now) == "completed":
                played[batch.body["title"]] += 1
                if play.id not in on_disk:
                    books.faults.append("a paid game was not collected")
    if max(played.values(), default=0) > question.num:
        books.faults.append(f"an arm was paid for twice: {dict(played)} of {question.num}")

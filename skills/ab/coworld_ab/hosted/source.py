"""The platform as a source of games: sending its requests, collecting them, and giving up on those that hang."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Literal

from coworld_ab.hosted.lineup import paired_wave, wave
from coworld_ab.hosted.recovery import marked, take_in_strays
from coworld_ab.runs.source import Order, Stock
from coworld_artifacts.download import Download, Options, downloading
from coworld_requests import vault
from coworld_requests.credits import read_account
from coworld_requests.hangs import hung_episodes
from coworld_requests.ledger import Ledger
from coworld_requests.submit import SeatingError, submit
from coworld_requests.watch import Watch
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import AWAITED, EpisodeSet
from coworld_shared.episodes.reader import scan
from coworld_shared.episodes.records import WriteOff
from coworld_shared.episodes.shelf import Shelf
from coworld_shared.errors import PlatformError, RefusedError
from coworld_shared.games.published import Published
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits, EpisodeRow, Json
from coworld_shared.progress import note
from coworld_shared.words import count, listing

_VANISHED = ".vanished"
_MOST_VANISHED = 6
"""Of the requests that one command has made."""


@dataclass(frozen=True)
class Games:
    """What a job asks the platform for."""

    cells: Sequence[Mapping[str, Json]]
    """For each cell, the body of each arm."""
    subjects: Mapping[str, str | None]
    """By arm: the version to blame for a game that hangs, where there is only one."""
    coworld: str
    published: Published | None
    first_seed: int | None = None
    """With one, all arms play the same seeds."""
    shuffles: bool = False
    """The rotating seats get a new order after each full turn."""


def _keep_going(source: "Platform") -> bool:
    return False


@contextmanager
def playing(
    client: Client,
    ledger: Ledger[Any],
    games: Games,
    watch: Watch,
    budget: float | None,
    on_purchase: Callable[[Path], object],
    abandon: Callable[["Platform"], bool] = _keep_going,
) -> Iterator["Platform"]:
    """First finishes whatever a kill cut short. `on_purchase` is called with the job's folder."""
    with ExitStack() as stack:
        downloads = {
            arm: stack.enter_context(downloading(client, ledger.folder / arm, Options())) for arm in games.subjects
        }
        source = Platform(client, ledger, games, watch, budget, on_purchase, abandon, downloads)
        if ledger.closed:
            ledger.close(client)
        for part in ledger.parts:
            if part.hung and part.request_id and not part.reused:
                ledger.cancel(client, part.request_id)
        source.send(buy=False)
        take_in_strays(client, ledger, games.cells)
        yield source


@dataclass
class Platform:
    client: Client
    ledger: Ledger[Any]
    games: Games
    watch: Watch
    budget: float | None
    on_purchase: Callable[[Path], object]
    abandon: Callable[["Platform"], bool]
    """Asked when a request is refused or wrongly seated. True if it has given the whole job up."""
    downloads: dict[str, Download]
    blocked: Literal["credits", "refused"] | None = None
    refusal: str = ""
    _began: float = field(default_factory=time.time)
    _account: Credits | None = None
    """As last read."""
    _credits_are_held: bool = False
    _shelves: dict[str, Shelf] = field(default_factory=dict)

    def collect(self, planned: int | None) -> Stock:
        if vault.is_asked_to_stop(self.ledger.job) and not self.ledger.closed:
            self.close()
            for request_id in self.watch.running:
                self.watch.forget(request_id)
        self._download(planned)
        ledger = self.ledger
        episodes = {arm: self._scan(arm) for arm in self.downloads}
        on_disk = {episode.request_id for own in episodes.values() for episode in own.episodes}
        lost = [part for part in ledger.parts if part.has_vanished and part.request_id not in on_disk]
        parts = [part for part in ledger.parts if part.state != "dropped" and part not in lost]
        return Stock(
            episodes,
            [Order(part.group, part.cell, part.episodes, part.request_id, part.reused) for part in parts],
            ledger.budget(self.budget),
            unsent=ledger.unsent(),
            busy=self.busy,
            blocked=self.blocked,
            was_cancelled=self.were_cancelled,
            is_closed=ledger.closed,
        )

    def buy(self, games: Mapping[str, Sequence[int]]) -> bool:
        ledger = self.ledger
        if sum(part.has_vanished and (part.sent_at or 0) >= self._began for part in ledger.parts) >= _MOST_VANISHED:
            raise PlatformError("The platform keeps losing the requests that it accepts. Run the same command later.")
        cells = self.games.cells
        first_seed = self.games.first_seed
        if first_seed is None:
            parts = wave(cells, games, ledger.parts, self.games.shuffles)
        else:
            bought = len(ledger.parts) // len(cells[0])
            pairs = min(map(sum, games.values()), default=0)
            parts = paired_wave(cells, first_seed, range(bought, bought + pairs), self.games.shuffles)
        ledger.start_the_meter(self._account)
        ledger.add(replace(part, body=marked(part, ledger.job)) for part in parts)
        before = ledger.created
        self.send()
        self.on_purchase(ledger.folder)
        return ledger.created > before or bool(self.blocked)

    def close(self) -> None:
        self.ledger.close(self.client, running=self.watch.running)

    def lost_files(self) -> list[Concern]:
        lost = [lack.category for each in self.downloads.values() for lack in each.totals().gaps if lack.category]
        files = f"{count(len(lost), 'file')} ({listing(sorted(set(lost)))})"
        text = f"{files} could not be downloaded; the same command tries again."
        return [Concern("lost_files", text)] if lost else []

    @property
    def busy(self) -> bool:
        """Games are being played, or their files are on the way."""
        return self._awaits_files or any(not row.finished for row in self._rows())

    @property
    def were_cancelled(self) -> bool:
        """By someone else."""
        meant = {part.request_id for part in self.ledger.parts if part.reused or part.over_budget or part.was_stopped}
        return any(row.status == "cancelled" and row.request_id not in meant for row in self._rows())

    @property
    def _awaits_files(self) -> bool:
        return any(download.awaits_files for download in self.downloads.values())

    def _rows(self) -> list[EpisodeRow]:
        """As last seen, less those that hung."""
        hung = {id_ for part in self.ledger.parts for id_ in part.hung}
        return [row for request in self.watch.requests.values() for row in request.episodes if row.id not in hung]

    def _download(self, planned: int | None) -> None:
        """Download what is new, and note what it cost."""
        ledger = self.ledger
        coworld = self.games.coworld
        published = {coworld: self.games.published} if self.games.published else {}
        self._read_the_requests()
        account = self._account = read_account(self.client)
        ledger.usual_price = account.price_in(coworld) if account else None
        ledger.take_bills(self.watch.requests.values(), account)
        if all(row.finished for row in self._rows()):
            self._stop_the_meter()
        self._discard_what_cannot_be_sent()
        growing = not ledger.closed and self.blocked != "refused"
        for arm, download in self.downloads.items():
            rows = self.watch.rows(ledger.request_ids(arm))
            self._set_vanished_games_aside(arm, rows)
            written_off = dict(self._write_offs(arm))
            download.want(rows, ledger.unsent(arm), planned, growing=growing, games=published, written_off=written_off)
            download.fetch()
        if self._credits_are_held and not self.busy:  # what was held for those games is free again
            self._credits_are_held = False
            self.blocked = None

    def _scan(self, arm: str) -> EpisodeSet:
        folder = self.ledger.folder / arm
        folder.mkdir(parents=True, exist_ok=True)  # if it was deleted just now, the next look fills it again
        return scan([folder], self._shelves.setdefault(arm, Shelf()))

    def _read_the_requests(self) -> None:
        self.watch.rows(self.ledger.request_ids(), partial(self.ledger.read, self.client))

    def _stop_the_meter(self) -> None:
        is_news = not self.ledger.spending.unexplained
        unexplained = self.ledger.stop_the_meter(self._account)
        if unexplained and is_news:
            note(
                f"The account spent {unexplained:.3g} credits more than its requests explain, as model calls do. It "
                "counts."
            )

    def _set_vanished_games_aside(self, arm: str, rows: Sequence[EpisodeRow]) -> None:
        """A vanished request's games count only if all of them are in. The first to finish are the short ones."""
        ledger = self.ledger
        vanished = [index for index, part in enumerate(ledger.parts) if part.has_vanished and part.group == arm]
        if not vanished:
            return
        on_disk = self._scan(arm).episodes
        kept = {row.id for row in rows}
        for index in vanished:
            part = ledger.parts[index]
            own = [episode for episode in on_disk if episode.request_id == part.request_id]
            if sum(episode.excluded not in AWAITED for episode in own) == part.episodes and not part.was_replaced:
                kept |= {episode.id for episode in own}
                continue
            if not (part.was_replaced or ledger.closed):
                ledger.update(index, was_replaced=True)
            for episode in own:
                aside = ledger.folder / arm / _VANISHED / episode.path.name
                shutil.rmtree(aside, ignore_errors=True)
                aside.parent.mkdir(exist_ok=True)
                episode.path.rename(aside)
        self.downloads[arm].drop(kept)

    def _discard_what_cannot_be_sent(self) -> None:
        """Then a wave that does fit can be planned. Half of a pair is kept for its partner."""
        ledger = self.ledger
        first = ledger.next_unsent()
        is_affordable = ledger.budget(self.budget).affords(ledger.unsent()) == ledger.unsent()
        if first is None or (is_affordable and self.blocked != "refused"):
            return
        if self.games.first_seed is not None:
            first += -first % len(self.downloads)
        ledger.discard_saved(first)

    def _write_offs(self, arm: str) -> Iterator[tuple[str, WriteOff]]:
        subject = self.games.subjects[arm]
        for part in self.ledger.parts:
            request = self.watch.requests.get(part.request_id or "")
            for row in request.episodes if request and part.group == arm else ():
                if row.id in part.hung:
                    yield row.id, WriteOff("hung", subject if row.has_started else None)
                elif part.over_budget and row.status == "cancelled":
                    yield row.id, WriteOff("over_budget")

    def send(self, *, buy: bool = True) -> None:
        ledger = self.ledger
        try:
            submit(self.client, ledger, self.budget, buy=buy)
        except SeatingError:
            self.abandon(self)
            raise
        except RefusedError as error:
            is_unread = any(part.state == "created" for part in ledger.parts)  # it was the read-back that failed
            if is_unread or self.abandon(self):
                raise
            note("The platform refused a request; collecting the episodes that are already paid for.")
            self.blocked = "refused"
            self.refusal = str(error)
        except PlatformError as error:
            if error.status != 402:
                raise
            note("Out of credits; collecting the episodes that are already paid for.")
            self.blocked = "credits"
            self._read_the_requests()
            self._credits_are_held = self.busy

    def wait(self) -> bool:
        """False when nothing has moved before the deadline, and no game can be given up as hung."""
        awaits_the_queue = bool(self.ledger.unsent()) and not self.blocked
        settled = sum(download.settled for download in self.downloads.values())
        return self.watch.wait(settled, soon=self._awaits_files or awaits_the_queue) or self._give_up_on_hangs()

    def _give_up_on_hangs(self) -> bool:
        hung = hung_episodes(self._rows(), self.watch.deadline, datetime.now(UTC))
        for index, part in enumerate(self.ledger.parts):
            if part.request_id in hung:
                self.ledger.update(index, hung=(*part.hung, *hung[part.request_id]))
                self.ledger.cancel(self.client, part.request_id)
                self.watch.forget(part.request_id)
                note(f"Gave up {count(len(hung[part.request_id]), 'hung episode')} of {part.request_id}.")
        return bool(hung)

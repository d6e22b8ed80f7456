"""An A/B from first request to verdict. Everything that it knows is on disk, so a kill at any point loses nothing."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from coworld_ab.analysis import compare_arms, require_measured, unmeasurable
from coworld_ab.arms import make_arms
from coworld_ab.comparison import Comparison
from coworld_ab.plan import Plan, Question, make_plan
from coworld_ab.waves import Limits, Stop, decided, next_wave, wave_bodies
from coworld_artifacts.download import Download, Options, downloading
from coworld_requests.ledger import Ledger
from coworld_requests.submit import SeatingError, submit
from coworld_requests.watch import Watch
from coworld_shared.command import command_line, shown
from coworld_shared.episodes.reader import scan
from coworld_shared.episodes.records import LEDGER_FILE
from coworld_shared.errors import CoworldError, InputError, PlatformError, RefusedError
from coworld_shared.files import digest, locked
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, note, silent
from coworld_shared.text import read_text
from coworld_shared.words import count, listing
from coworld_warehouse.build import build
from coworld_warehouse.metrics import sql_file
from coworld_warehouse.settings import Settings
from coworld_warehouse.workers import Workers

ARMS = ("baseline", "candidate")
RESUMABLE: tuple[Stop, ...] = ("budget", "credits", "no events", "deadline")


@dataclass(frozen=True)
class Run:
    folder: Path
    comparison: Comparison
    request_ids: list[str]
    quote: float | None
    stopped: Stop


def run_ab(
    client: Client,
    question: Question,
    folder: Path,
    *,
    limits: Limits | None = None,
    settings: Settings | None = None,
    watch: Watch | None = None,
    advance: Advance = silent,
) -> Run:
    """Start the run in `folder`, or carry it on."""
    # Planned before the folder is touched, so that a mistyped name leaves nothing behind.
    fresh = None if resume(client, question, folder) else make_plan(client, question)
    with locked(folder):
        if ledger := resume(client, question, folder):
            note(f"The run in {shown(folder)} {'had finished' if ledger.about.get('finished') else 'resumes'}.")
        else:
            about = {"question": question.to_json(), "plan": asdict(fresh or make_plan(client, question))}
            ledger = Ledger.start(folder, client.server, {}, about)
        running = _Running(client, ledger, question, limits or Limits(), settings or Settings(), watch or Watch(client))
        result, stopped = running.finish(advance)
    if stopped not in RESUMABLE:
        try:
            require_measured(result)
        except InputError as error:  # the input was good, and credits were spent
            raise CoworldError(str(error)) from error
    return Run(folder, result, ledger.request_ids(), ledger.quote, stopped)


def resume(client: Client, question: Question, folder: Path) -> Ledger | None:
    """The run already in `folder`, if any. Another question is refused: it would spend again, or bend the rule."""
    ledger = Ledger.load(folder)
    if ledger is None:
        return None
    before = {"server": ledger.server, **ledger.about.get("question", {})}
    now = {"server": client.server, **question.to_json()}
    if changes := [f"{key} was {before.get(key)}, not {now[key]}" for key in now if before.get(key) != now[key]]:
        make_plan(client, question)  # a slip of the finger is reported as one, not as a new question
        again = command_line("ab", "compare", *(folder / arm for arm in ARMS), "--target", question.terms.target)
        raise InputError(
            f"{shown(folder)} holds another run ({'; '.join(changes)}). Repeat its flags to resume it, or pass a new "
            f"--out to pay for new games. To look at its games again, for free: {again}"
        )
    return ledger


class _Running:
    def __init__(
        self, client: Client, ledger: Ledger, question: Question, limits: Limits, settings: Settings, watch: Watch
    ) -> None:
        self._client, self._ledger, self._question, self._limits = client, ledger, question, limits
        self._settings, self._watch, self._plan = settings, watch, Plan(**ledger.about["plan"])
        self._broke = self._eventless = False

    def finish(self, advance: Advance) -> tuple[Comparison, Stop]:
        ledger = self._ledger
        if ledger.about.get("finished") and (result := self._analyse()).complete:
            return result, ledger.about["stopped"]
        if ledger.closed:
            ledger.close(self._client)  # a kill may have come between deciding and cancelling
        self._send()
        with ExitStack() as stack:
            opened = (downloading(self._client, ledger.folder / arm, Options()) for arm in ARMS)
            downloads = dict(zip(ARMS, map(stack.enter_context, opened), strict=True))
            result, stopped = self._loop(downloads, advance)
        if gaps := [gap for download in downloads.values() for gap in download.reckoning().gaps if gap.category]:
            kinds = listing(sorted({str(gap.category) for gap in gaps}))
            lacking = f"{count(len(gaps), 'file')} ({kinds}) could not be downloaded; the same command tries again."
            result = replace(result, cautions=[*result.cautions, lacking])
        elif stopped not in RESUMABLE:
            ledger.annotate(finished=True)
        return result, stopped

    def _loop(self, downloads: dict[str, Download], advance: Advance) -> tuple[Comparison, Stop]:
        ledger, watch = self._ledger, self._watch
        while True:
            for arm, download in downloads.items():
                unsent = sum(part.episodes for part in ledger.parts if part.group == arm and part.unsent)
                download.want(
                    watch.rows(ledger.request_ids(arm)), unsent, self._question.num, growing=not ledger.closed
                )
                download.fetch()
            result = self._analyse()
            advance(sum(counted.usable for counted in result.episodes.values()), 2 * self._question.num)
            late = any(download.awaits_files for download in downloads.values())
            idle = not (watch.running or late or (ledger.unsent and not self._broke))
            if not (ledger.closed or self._eventless) and (why := decided(result, self._limits)):
                note(f"Stopping on {why}{'.' if idle else ', and cancelling any episodes that have not started.'}")
                self._close(why)
                continue
            step: dict[str, int] | Stop
            if ledger.closed or self._broke:
                step = ledger.about["stopped"] if ledger.closed else "credits"
            elif self._eventless and (not idle or any(counted.usable for counted in result.episodes.values())):
                # No second wave until the first has shown that it can be measured.
                step = "no events"
            else:
                step = next_wave(ledger, self._plan, self._question, self._limits, result)
            if isinstance(step, dict) and step:
                ledger.add(wave_bodies(ledger, self._plan, self._question, step))
            elif idle and not isinstance(step, dict):
                if ledger.closed or step in RESUMABLE:
                    return result, step
                self._close(step)  # and once more round, now that the arms are known to be complete
            elif not watch.wait(
                sum(d.settled for d in downloads.values()), soon=late or bool(ledger.unsent and not self._broke)
            ):
                return result, "deadline"
            self._send()

    def _close(self, why: Stop) -> None:
        self._ledger.annotate(stopped=why)
        self._ledger.close(self._client, running=self._watch.running)

    def _send(self) -> None:
        """If the platform will not play both arms as asked, cancel what it did accept and free the folder."""
        ledger = self._ledger
        try:
            if not self._broke:
                submit(self._client, ledger)
        except (RefusedError, SeatingError) as error:
            played = any(any((ledger.folder / arm).glob("*/episode.json")) for arm in ARMS)
            if played or getattr(error, "status", None) == 404:
                if ledger.closed:
                    ledger.annotate(stopped="dead games")
                raise  # games are in already, or a request that may exist cannot be read: the ledger must stay
            ledger.close(self._client)
            stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
            (ledger.folder / LEDGER_FILE).rename(ledger.folder / f"abandoned-{stamp}.json")
            if ledger.request_ids():
                note(f"Cancelled {listing(ledger.request_ids())}, since one arm alone answers nothing.")
            raise
        except PlatformError as error:
            if error.status != 402:
                raise
            note("Out of credits; collecting the episodes that are already paid for.")
            self._broke = True

    def _analyse(self) -> Comparison:
        folder, plan = self._ledger.folder, self._plan
        base, cand = (scan([folder / arm]) for arm in ARMS)
        warehouse, terms = folder / "warehouse" if base.usable or cand.usable else None, self._question.terms
        built = build(base + cand, warehouse, self._settings, workers=Workers()) if warehouse else None
        self._eventless = bool(unmeasurable([terms.target, *self._limits.also_measured], plan.game, built))
        result = compare_arms(*make_arms(base, cand, plan.baseline, plan.candidate), plan.game, terms, warehouse)
        cautions = [*result.cautions, *(built.warnings if built else ())]
        if result.main and (file := sql_file(terms.target)):  # until then it may have needed mending
            if "target_sql" not in self._ledger.about:
                self._ledger.annotate(target_sql=digest(read_text(file)))
            if self._ledger.about["target_sql"] != digest(read_text(file)):
                cautions.append(f"{file.name} was edited after results were seen, so confirm this on fresh games.")
        return replace(result, cautions=cautions)

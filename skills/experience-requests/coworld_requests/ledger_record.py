"""What a ledger stores: each request of a job, with how far it has got and what it has cost."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from coworld_requests.budget import Bill, Cost
from coworld_requests.meter import Meter
from coworld_shared.files import digest
from coworld_shared.platform.models import Json
from coworld_shared.records import Format

About = TypeVar("About")


@dataclass(frozen=True)
class Part:
    """One request. `sending` means that it may or may not exist; `dropped`, that it never will."""

    group: str
    body: Json
    state: Literal["saved", "sending", "created", "verified", "dropped"] = "saved"
    request_id: str | None = None
    quote: float | None = None
    cell: int = 0
    """Which of a run's seatings it asks for."""
    sent_at: float | None = None
    bill: Bill = Bill(0, 0)  # noqa: RUF009
    over_budget: bool = False
    """It was cancelled at once, since its quote passed the budget."""
    hung: tuple[str, ...] = ()
    """Its episodes that never finished. It was cancelled, and a late result of theirs is ignored."""
    reused: bool = False
    """An earlier job bought it, so it costs this one nothing."""
    shared: bool = False
    """Another order had the same body, and bought it."""
    has_vanished: bool = False
    """The platform no longer has it. Its possible cost stays."""
    was_replaced: bool = False
    """It vanished before all its games were in.

    They never count, even if an old copy of the folder brings them back.
    """
    was_stopped: bool = False
    """This job cancelled it, and has since gone on."""
    unexplained: float = 0
    """As in its `Cost`."""

    @property
    def cost(self) -> Cost:
        return Cost(self.episodes, self.quote, self.bill, self.unexplained)

    @property
    def episodes(self) -> int:
        return int(self.body["num_episodes"])

    @property
    def unsent(self) -> bool:
        return self.state in ("saved", "sending")

    @property
    def may_exist(self) -> bool:
        return self.state not in ("saved", "dropped")


@dataclass(frozen=True)
class LedgerRecord(Generic[About]):
    server: str
    about: About
    """What the requests are for. Each kind of job has a type of its own."""
    closed: bool = False
    """Nothing more will be sent."""
    rehearsal: bool | None = None
    """The sandbox deals its games. None until one has been read."""
    job: str | None = None
    """The same in every copy of it. None where an earlier release wrote it."""
    revision: int = 0
    """How often it has been saved."""
    meter: Meter | None = None
    """While it has games out."""
    parts: list[Part] = field(kw_only=True)
    """No default: a ledger that had lost them would buy everything again."""

    def __post_init__(self) -> None:
        for part in self.parts:
            if not {"idempotency_key", "roster", "num_episodes"} <= part.body.keys():
                raise ValueError("a body lacks its `idempotency_key`, its `roster` or its `num_episodes`")
            if not all("player" in entry for entry in part.body["roster"]):
                raise ValueError("a seat lacks its `player`")


def job_of(record: LedgerRecord[Any]) -> str | None:
    """An earlier release's goes by its first key."""
    keys = (part.body["idempotency_key"] for part in record.parts if not (part.reused or part.shared))
    first = next(keys, None)
    return record.job or (digest(first) if first else None)


def is_ahead(copy: LedgerRecord[Any], record: LedgerRecord[Any]) -> bool:
    """A folder that came from another clone may know of requests that the vault does not."""
    knows_as_much = {part.request_id for part in record.parts} <= {None, *(part.request_id for part in copy.parts)}
    return knows_as_much and copy.revision > record.revision


def ledger_format(about: type[About]) -> Format[LedgerRecord[About]]:
    return Format("ledger", LedgerRecord[about])  # type: ignore[valid-type]

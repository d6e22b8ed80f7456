"""What a run keeps in its ledger: its question, who plays, and how far it has got."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

import msgspec

from coworld_ab.comparison import Reused
from coworld_ab.question import Question
from coworld_ab.reporting.retest import Origin
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.stored import setup
from coworld_shared.concerns import Concern
from coworld_shared.games.game import Game
from coworld_shared.games.published import Published
from coworld_shared.games.registry import game_for
from coworld_shared.platform.models import Json

BASELINE = "baseline"
CANDIDATE = "candidate"
COMPARISON_FILE = "comparison.json"
LOCAL_RECORD_FILE = "local-run.json"

Reason = Literal[
    "verdict", "futility", "size", "dead games", "cancelled", "budget", "credits", "no events", "deadline", "refused"
]
"""Why a run stopped."""
PAUSES: tuple[Reason, ...] = ("budget", "credits", "no events", "deadline", "refused")
"""After these, the same command carries on."""


@dataclass(frozen=True)
class Lineup:
    """Who plays, and where. It is frozen when a run starts, so that the arms match however long it takes."""

    baseline: str
    candidate: str
    coworld: str
    where: str
    opponents: list[str]
    bodies: dict[str, Json]
    """By arm, those of the first cell. They differ only in the subject."""
    more_cells: list[dict[str, Json]] = field(default_factory=list)
    seating: list[str] = field(default_factory=list)
    """In words."""
    target: str = ""
    """As it was typed, or else the game's default."""
    published: Published | None = None
    more_candidates: dict[str, str] = field(default_factory=dict)
    """By arm."""
    league: str | None = None
    league_id: str | None = None
    game_version: str | None = None
    concerns: list[Concern] | None = None
    """How these games differ from the league's. None where an earlier release did not check."""
    not_ours: list[str] = field(default_factory=list)
    """The candidates that the login does not own."""
    in_league: str | None = None
    """Our version that was playing in the league."""
    shuffles: bool = False
    """The rotating seats get a new order after each full turn. An earlier release's run keeps its one order."""

    @property
    def candidates(self) -> dict[str, str]:
        return {CANDIDATE: self.candidate, **self.more_candidates}

    @property
    def policies(self) -> dict[str, str]:
        """Each arm's subject. Head to head, the baseline plays in the candidate's games and has no arm."""
        return {arm: label for arm, label in {BASELINE: self.baseline, **self.candidates}.items() if arm in self.bodies}

    @property
    def cells(self) -> list[dict[str, Json]]:
        return [self.bodies, *self.more_cells]

    @property
    def game(self) -> Game:
        return game_for(self.coworld, self.published)


class RunRecord(msgspec.Struct, omit_defaults=True):
    """What a run's ledger is about."""

    question: Question
    """In its `portable` form. Read it through `asked`."""
    lineup: Lineup = msgspec.field(name="plan")
    stopped: Reason | None = None
    """Why it stopped buying for good. With `refused` it never began, and is being set aside."""
    finished: bool = False
    """Every file is in as well."""
    games_at_the_end: int | None = None
    """In all its arms, when it finished."""
    target_sql: str | None = None
    """A digest of the target's file, as it was when it first gave a result."""
    checkpoints: list[Checkpoint] = []
    """The open rule's looks."""
    reused: Reused | None = None
    took_the_best: bool = False
    """No baseline was named."""
    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    expanders: tuple[str, ...] = ()
    """As last given, for the command that resumes it."""
    of_its_job: list[Concern] = []
    """Such as the open doubts of the tuning that it ends."""
    newer_build: str | None = None
    """The game's version in the league, if that changed before the run ended."""

    def __post_init__(self) -> None:
        arms = set(self.lineup.candidates) if self.question.head_to_head else {BASELINE, *self.lineup.candidates}
        if any(bodies.keys() != arms for bodies in self.lineup.cells):
            raise ValueError("the plan lacks an arm's body")

    @property
    def asked(self) -> Question:
        """The question in its own spelling. Earlier releases stored it in lower case, but not the lineup.

        The lineup has a SQL file as it was typed, so only the end of its path is sure to be the same.
        """
        question = self.question
        lineup = self.lineup
        from_the_end = zip(reversed(question.target), reversed(lineup.target), strict=False)
        shared = len(list(takewhile(lambda letters: letters[0].lower() == letters[1].lower(), from_the_end)))
        target = question.target[:-shared] + lineup.target[-shared:] if shared else question.target
        variant = question.variant and lineup.bodies[CANDIDATE].get("target", {}).get("variant_id", question.variant)
        return replace(question, target=target, variant=variant)

    def origin(self, price: float | None) -> Origin:
        """The league goes by its name, since its id holds only on the server of this run."""
        question = replace(self.asked, league=self.lineup.league or self.question.league)
        return Origin(question, budget=self.budget, price=price, in_league=self.lineup.in_league)

    def concerns(self, candidate: str) -> list[Concern]:
        """Those that the run's setup raises, whatever its games show."""
        lineup = self.lineup
        concerns = list(setup.going_by_flags(self.question) if lineup.concerns is None else lineup.concerns)
        if candidate in lineup.not_ours:
            text = f"{candidate} is not a version of this login's, so only its owner can submit it."
            concerns.append(Concern("other_player", text, "submission", "the candidate is another player's"))
        concerns += self.of_its_job
        if self.newer_build:
            concerns.append(setup.old_build(lineup.game_version, self.newer_build))
        if self.reused:
            concerns.append(setup.SAVED_GAMES)
        return concerns

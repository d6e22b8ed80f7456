"""What every stage shares: the same arguments, so that one command line serves for all, and the one lock."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_refit.signals import tidy_on_terminate
from coworld_shared.cli.command import answer
from coworld_shared.cli.options import (
    FILE,
    FOLDER,
    PATH,
    expander_option,
    gathered,
    json_option,
    preferences_option,
    server_option,
)
from coworld_shared.files import locked
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import command_line

if TYPE_CHECKING:
    from coworld_refit.config import Config

_STAGE_OPTIONS = (
    click.argument("path", type=FILE, required=False, metavar="[CONFIG]"),
    click.option(
        "--episodes", multiple=True, type=PATH, metavar="DIR", help="Learn from this folder, and do not scrape."
    ),
    click.option("--weights", type=PATH, help="The file that the player loads."),
    expander_option,
    click.option("--min-games", type=click.IntRange(min=0), help="The games gate. Default: 500."),
    click.option("--min-auc", type=click.FloatRange(0, 1), help="The AUC gate. Default: 0.7."),
    click.option("--shuffle-labels", is_flag=True, help="A control, which should give an AUC near 0.5. Never ships."),
    click.option("-o", "--out", type=FOLDER, help="The work folder. Default: one under .coworld-skills/refit/."),
    click.option("--workers", type=click.IntRange(1, 256), help="Expander processes. Default: one a core, up to 8."),
    server_option,
    json_option,
    preferences_option,
)


@dataclass(frozen=True)
class Call:
    """A stage's command line."""

    path: Path | None
    episodes: tuple[Path, ...]
    weights: Path | None
    expanders: tuple[str, ...]
    min_games: int | None
    min_auc: float | None
    shuffle_labels: bool
    out: Path | None
    workers: int | None
    server: str | None
    as_json: bool
    preferences: Preferences

    @functools.cached_property
    def config(self) -> "Config":
        """Flags win over the file, and the file over the preferences."""
        from coworld_refit.config import Config

        config = Config.load(self.path, self.out)
        if self.episodes:  # a folder serves in place of a scrape
            config = replace(config, episodes=self.episodes, league=None, division=None)
        return replace(
            config,
            weights=self.weights or config.weights,
            expander=self.preferences.expanders(self.expanders or config.expander),
            min_games=config.min_games if self.min_games is None else self.min_games,
            min_auc=config.min_auc if self.min_auc is None else self.min_auc,
            shuffle_labels=self.shuffle_labels,
        )

    def command(self, stage: str, *more: str) -> str:
        """Another stage, with the flags as they were given."""
        values: list[tuple[str, object]] = [("--episodes", folder) for folder in self.episodes]
        values += [("--expand-replay", program) for program in self.expanders]
        values += [("--weights", self.weights), ("--min-games", self.min_games), ("--min-auc", self.min_auc)]
        values += [("--out", self.out), ("--server", self.server)]
        words = [word for flag, value in values if value is not None for word in (flag, value)]
        switches = {"--no-preferences": self.preferences.ignored, "--shuffle-labels": self.shuffle_labels}
        words += [flag for flag, is_on in switches.items() if is_on]
        return command_line("refit", stage, *filter(None, [self.path]), *words, *more)

    def say(self, lines: list[str], document: dict[str, Any], then: str) -> None:
        answer([*lines, f"Next: {self.command(then)}"], document, self.as_json, self.preferences)


def stage(group: click.Group, name: str) -> Callable[[Callable[..., None]], click.Command]:
    def register(work: Callable[..., None]) -> click.Command:
        @functools.wraps(work)
        def command(call: Call, **switches: bool) -> None:
            from coworld_refit.champion import Champion

            Champion.read(call.config.weights)  # a wrong path should fail now, and not after an hour's scrape
            call.config.claim_work_folder()
            with tidy_on_terminate(), locked(call.config.work):
                work(call, **switches)

        return group.command(name)(gathered("call", Call, *_STAGE_OPTIONS)(command))

    return register

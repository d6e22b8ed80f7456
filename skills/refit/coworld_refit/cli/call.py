"""What every stage shares: the same arguments, so that one command line serves for all, and the one lock."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_shared.command import (
    FILE,
    FOLDER,
    PATH,
    answer,
    applied_preferences,
    command_line,
    ignores_preferences,
    json_option,
    options,
    server_option,
    withdraw_preference,
)
from coworld_shared.files import locked
from coworld_shared.programs import tidy_on_terminate
from coworld_warehouse.cli.building import expander_option

if TYPE_CHECKING:
    from coworld_refit.config import Config

_stage_options = options(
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
    click.option("--workers", type=click.IntRange(1, 256), help="Expander processes. Default: one for each core."),
    server_option,
    json_option,
)


@dataclass(frozen=True)
class Call:
    config: "Config"
    server: str | None
    workers: int | None
    as_json: bool
    typed: list[object]

    def command(self, stage: str, *more: str) -> str:
        return command_line("refit", stage, *self.typed, *more)

    def say(self, lines: list[str], document: dict[str, Any], then: str) -> None:
        answer([*lines, f"Next: {self.command(then)}"], document, self.as_json)


def stage(group: click.Group, name: str) -> Callable[[Callable[..., None]], click.Command]:
    def register(work: Callable[..., None]) -> click.Command:
        @functools.wraps(work)
        def command(path: Path | None, server: str | None, workers: int | None, as_json: bool, **flags: Any) -> None:
            from coworld_refit.champion import Champion
            from coworld_refit.config import Config

            own = {key: flags.pop(key) for key in ("dry_run", "rollback") if key in flags}
            preferred = flags.pop("expanders") if "expander" in applied_preferences() else ()
            typed = [*filter(None, [path]), *_retyped(flags | {"server": server})]
            flags["expander"] = flags.pop("expanders", ())
            config = Config.load(path, flags.pop("out"), flags)
            if preferred and config.expander:
                withdraw_preference("expander")
            config = replace(config, expander=config.expander or preferred)
            Champion.read(config.weights)  # a wrong path should fail now, and not after an hour's scrape
            config.claim_work_folder()
            with tidy_on_terminate(), locked(config.work):
                work(Call(config, server, workers, as_json, typed), **own)

        return group.command(name, preferences=("expander",))(_stage_options(command))

    return register


def _retyped(flags: dict[str, Any]) -> list[object]:
    """The flags as they were given, for the command that is suggested next."""
    words: list[object] = ["--no-preferences"] if ignores_preferences() else []
    for param in click.get_current_context().command.params:
        value = flags.get(param.name or "")
        for each in value if isinstance(value, tuple) else () if value is None or value is False else (value,):
            words += [param.opts[-1]] if each is True else [param.opts[-1], each]
    return words

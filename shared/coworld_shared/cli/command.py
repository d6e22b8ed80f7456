"""What makes every command behave alike: its errors and its output."""

import atexit
import errno
import gc
import json
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from coworld_shared.errors import CoworldError, InputError, PlatformError
from coworld_shared.files import data_dir, write_json
from coworld_shared.preferences import Preferences, describe
from coworld_shared.terminal import printable
from coworld_shared.text import is_absurd

_SMALLEST_FLAG = 1e-15
_LARGEST_FLAG = 1e15


class _WholeNumber(click.IntRange):
    """Takes `7.0` too, as a script that divides may write it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        digits = re.fullmatch(r"\s*([+-]?\d{1,99})(\.0*)?\s*", str(value).replace("_", ""))
        if digits is None:
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        return super().convert(int(digits[1]), param, ctx)


class Command(click.Command):
    """A command whose failures are a sentence and an exit code, never a traceback."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["context_settings"] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__(*args, **kwargs)
        for param in self.params:
            if isinstance(param.type, click.types.IntParamType):
                param.type = _WholeNumber(getattr(param.type, "min", 0), getattr(param.type, "max", None))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("typed", shlex.join([ctx.command_path, *args]))
        if any(param.name == "json_file" for param in self.params):
            # In `--json episodes/`, the folder is an input, not the file to write.
            for place, after in enumerate(args[1:]):
                if args[place] == "--json" and after and Path(after).is_dir():
                    args[place] = "--json=-"
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        _refuse_absurd_numbers(ctx)
        # Our arrays are small, so numpy's threads would cost more to start than they save.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Episodes are many small objects with no cycles, and searching them is a third of a run.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)  # and Python would search them all again as it exits
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe goes away
        except (CoworldError, KeyboardInterrupt, UnicodeEncodeError, OSError) as cause:
            error = _explained(cause)
        message = str(error)
        if isinstance(error, PlatformError) and error.status:
            from coworld_shared.failures import remember_failure

            remember_failure(ctx.meta["typed"], message)
        preferences = ctx.params.get("preferences")
        if preferences and preferences.used:  # the mistake may be in a value that was never typed
            message += f" ({describe(preferences.used)})"
        click.echo(f"Error: {printable(message)}", err=True)
        raise click.exceptions.Exit(error.exit_code)


class Group(Command, click.Group):
    command_class = Command


def _refuse_absurd_numbers(ctx: click.Context) -> None:
    """click's ranges let NaN through, and most have no upper end."""
    for param in ctx.command.params:
        given = ctx.params.get(param.name or "")
        for value in given if isinstance(given, tuple) else [given]:
            if isinstance(value, int | float) and is_absurd(value, _SMALLEST_FLAG, _LARGEST_FLAG):
                raise click.BadParameter(f"{value!s:.40} is not a finite number of an ordinary size.", ctx, param)


def _explained(cause: CoworldError | KeyboardInterrupt | UnicodeEncodeError | OSError) -> CoworldError:
    match cause:
        case CoworldError():
            return cause
        case KeyboardInterrupt():
            return CoworldError("Interrupted. Run the same command to carry on.")
        case UnicodeEncodeError(encoding=encoding, object=text):
            return InputError(f"This locale ({encoding}) cannot spell {text[:200]!a}. Set PYTHONUTF8=1.")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return CoworldError("The disk is full. Free some space and run the same command; nothing is lost.")
    return InputError(f"Cannot use {cause.filename or 'a file'}: {cause.strerror or cause}.")


def answer(
    lines: Iterable[str], document: Any, as_json: bool | str | None, preferences: Preferences | None = None
) -> None:
    """Print the answer as text or as JSON. A file name as `as_json` gets the JSON, and the text is printed."""
    lines = list(lines)
    if preferences and preferences.used:
        lines.insert(-1, describe(preferences.used))  # the last line is the next command
        document = document | {"preferences": preferences.used}
    if as_json in (True, "-"):
        click.echo(json.dumps(document, indent=1, allow_nan=False))
        return
    if isinstance(as_json, str):
        write_json(Path(as_json), document)
    click.echo(printable("\n".join(lines)))


def page_path(out: Path | None, kind: str, name: str) -> Path:
    """Where a page goes: `--out` as a file, `<kind>.html` inside it if it is a folder, or under `.coworld-skills/`."""
    if out is None:
        return data_dir("pages", f"{kind}-{name}.html")
    if out.is_dir() or not out.suffix:
        return out / f"{kind}.html"
    return out

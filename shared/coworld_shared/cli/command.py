"""What makes every command behave alike: its errors and its output."""

import atexit
import errno
import gc
import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from coworld_shared.errors import CoworldError, InputError, PlatformError
from coworld_shared.files import data_dir, write_json
from coworld_shared.preferences import Preferences, describe
from coworld_shared.terminal import printable


class Command(click.Command):
    """A command whose failures are a sentence and an exit code, never a traceback."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs["context_settings"] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("typed", shlex.join([ctx.command_path, *args]))
        if any(param.name == "json_file" for param in self.params):
            # In `--json episodes/`, the folder is an input, not the file to write.
            for place, after in enumerate(args[1:]):
                if args[place] == "--json" and after and Path(after).is_dir():
                    args[place] = "--json=-"
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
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

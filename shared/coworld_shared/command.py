"""What makes every command behave alike: its errors, its shared flags and its output."""

import errno
import gc
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from coworld_shared.errors import CoworldError, PlatformError
from coworld_shared.files import data_dir, write_json
from coworld_shared.preferences import FILE_NAME, describe, load_preferences

# Our arrays are small, and the threads that numpy would start for large ones cost more to start than they save.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

IGNORE_PREFERENCES = object()
"""As a context's `obj`: run the command on its flags alone."""
_RIVAL_FLAGS = {"league": ("division",), "division": ("league",), "opponents": ("opponents", "top", "random")}

SCRIPTS = {
    "request": "experience_request.py",
    "dashboard": "xp_dashboard.py",
    "fetch": "fetch_artifacts.py",
    "inspect": "inspect_replay.py",
    "build": "build_warehouse.py",
    "stream": "stream_eval.py",
    "query": "query.py",
    "export": "export_events.py",
    "survey": "survey.py",
    "view": "view_episode.py",
    "ab": "ab.py",
    "experiment": "experiment.py",
    "refit": "refit.py",
    "probe": "probe_engine.py",
}
"""The script of a skill that is the same as each subcommand."""

PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
FILE = click.Path(path_type=Path, dir_okay=False)

server_option = click.option(
    "--server", metavar="URL", help="The platform, or a sandbox. Default: $COGAMES_API_URL, else softmax.com."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of text.")
json_file_option = click.option(
    "--json",
    "json_file",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Print one JSON document instead of text, or write it to FILE.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be sent, and spend nothing.")


def options(*flags: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Several click options as one decorator, shown in this order."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for flag in reversed(flags):
            flag(command)
        return command

    return decorate


class Command(click.Command):
    """A command whose failures are a sentence and an exit code, never a traceback."""

    def __init__(self, *args: Any, preferences: Sequence[str] = (), **kwargs: Any) -> None:
        """`preferences` are the keys of user_preferences.md that may stand in for this command's flags."""
        kwargs["context_settings"] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
        super().__init__(*args, **kwargs)
        self._preferences = preferences
        if preferences:
            self.params.append(click.Option(["--no-preferences"], is_flag=True, help=f"Ignore {FILE_NAME}."))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault("typed", shlex.join([ctx.command_path, *args]))
        if any(param.name == "json_file" for param in self.params):
            # In `--json episodes/`, the folder is an input, not the file to write.
            args = [
                "--json=-" if arg == "--json" and after and Path(after).is_dir() else arg
                for arg, after in zip(args, [*args[1:], ""], strict=False)
            ]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        gc.set_threshold(500_000)  # episodes are many small objects with no cycles; searching them is a third of a run
        try:
            if self._preferences and not ctx.params.pop("no_preferences") and ctx.obj is not IGNORE_PREFERENCES:
                _apply_preferences(ctx, self._preferences)
            return super().invoke(ctx)
        except CoworldError as error:
            message, code = str(error), error.exit_code
            if isinstance(error, PlatformError) and error.status:
                from coworld_shared.failures import remember_failure

                remember_failure(ctx.meta.get("typed", ctx.command_path), message)
        except KeyboardInterrupt:
            message, code = "Interrupted. Run the same command to carry on.", 1
        except UnicodeEncodeError as error:
            message, code = f"This locale ({error.encoding}) cannot spell {error.object[:200]!a}. Set PYTHONUTF8=1.", 2
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe goes away
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                message, code = "The disk is full. Free some space and run the same command; nothing is lost.", 1
            else:
                message, code = f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.", 2
        applied = applied_preferences()  # the mistake may be in a value that was never typed
        if any(key in message or str(value) in message for key, value in applied.items()):
            message += f" ({describe(applied)})"
        click.echo(f"Error: {printable(message)}", err=True)
        raise click.exceptions.Exit(code)


class Group(Command, click.Group):
    command_class = Command


def _apply_preferences(ctx: click.Context, keys: Sequence[str]) -> None:
    """Flags win. A flag also silences any preference that answers the same question another way."""
    preferences, applied = load_preferences(), {}
    typed = {name for name in ctx.params if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE}
    for key in (key for key in keys if key in preferences.values):
        flags = preferences.flags(key)
        if key == "overrides":
            if kept := {name: value for name, value in flags[key].items() if name not in ctx.params[key]}:
                ctx.params[key], applied[key] = kept | ctx.params[key], kept
        elif flags.keys() <= ctx.params.keys() and not typed & {*flags, *_RIVAL_FLAGS.get(key, ())}:
            for param in ctx.command.params:
                if param.name in flags:
                    ctx.params[param.name] = param.type_cast_value(ctx, flags[param.name])
            applied[key] = preferences.values[key]
    ctx.meta["preferences"] = applied


def applied_preferences() -> dict[str, Any]:
    context = click.get_current_context(silent=True)
    return dict(context.meta.get("preferences", {})) if context else {}


def standing_preferences() -> dict[str, Any]:
    """Every preference, for a command that checks against them instead of applying them."""
    return {} if ignores_preferences() else load_preferences().values


def ignores_preferences() -> bool:
    return click.get_current_context().get_parameter_source("no_preferences") is ParameterSource.COMMANDLINE


def withdraw_preference(key: str) -> bool:
    """For a command that has no use for it this time, so that its output does not claim it. Whether it was applied."""
    return click.get_current_context().meta.get("preferences", {}).pop(key, None) is not None


def printable(text: str) -> str:
    """`text` without the control characters that would let a policy's name drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def answer(
    lines: Iterable[str], document: object, as_json: bool | str | None = None, *, name_preferences: bool = True
) -> None:
    """Print the answer as text or as JSON. A file name as `as_json` gets the JSON, and the text is printed."""
    if name_preferences and (applied := applied_preferences()) and isinstance(document, dict):
        lines, document = [*lines], document | {"preferences": applied}
        lines.insert(len(lines) - 1, describe(applied))  # the last line is the next command
    if as_json in (True, "-"):
        click.echo(json.dumps(document, indent=1, allow_nan=False))
        return
    if isinstance(as_json, str):
        write_json(Path(as_json), document)
    click.echo(printable("\n".join(lines)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([re.sub(r"[\t\n]", " ", str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def page_path(out: Path | None, kind: str, name: str) -> Path:
    """Where a page goes: `--out` as a file, `<kind>.html` inside it if it is a folder, or under `.coworld-skills/`."""
    if out is None:
        return data_dir("pages", f"{kind}-{name}.html")
    return out / f"{kind}.html" if out.is_dir() or not out.suffix else out


def shown(path: Path) -> str:
    """`path` as short as it can be while still right from the working folder."""
    path, here = path.absolute(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def server_flag(server: str | None) -> list[str]:
    """For a suggested command, so that a rehearsal never slips over to the real platform."""
    return ["--server", server] if server else []


def command_line(*args: object) -> str:
    """A `coworld-skills` command that can be pasted into the shell that started this one, and is spelled like it."""
    root, script = Path(__file__).resolve().parents[2], Path(sys.argv[0])
    launcher = root / "bundle" / "scripts" / "coworld_skills.py"
    if script.suffix == ".py" and launcher.exists():
        if script.resolve().parent.name == "scripts" and script.name != launcher.name and args[0] in SCRIPTS:
            launcher, args = next(root.glob(f"skills/*/scripts/{SCRIPTS[str(args[0])]}")), args[1:]
        program = ["uv", "run", shown(launcher)]
    else:
        program = [*filter(None, [os.environ.get("COWORLD_SKILLS_RUNNER")]), "coworld-skills"]
    return shlex.join([*program, *(shown(arg) if isinstance(arg, Path) else str(arg) for arg in args)])

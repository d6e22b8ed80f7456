"""Each thing that the skills lean on, and how to mend it. Only what stops every workflow is a failure."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coworld_requests.budget import episodes_for
from coworld_shared.errors import CoworldError, PlatformError
from coworld_shared.files import PREFERENCES_FILE, project_root
from coworld_shared.platform.auth import is_loopback, load_token, login_command
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_shared.preferences import Preferences
from coworld_shared.programs import last_words, run_program
from coworld_shared.words import size

OK, WARN, FAIL, SKIP = "ok", "warn", "fail", "skip"

_FEW_EPISODES = 20
_LOW_DISK, _NO_DISK = 5e9, 0.5e9


@dataclass(frozen=True)
class Check:
    name: str
    state: str
    detail: str
    fix: str | None = None


def ask(*command: str) -> tuple[int | None, str]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return run_program(command, 10, log := Path(scratch, "log")), last_words(log, 120)
        except OSError as error:
            return 126, error.strerror or "it cannot be started"


def uv() -> Check:
    fix = "Install it with `pipx install uv`, or see https://docs.astral.sh/uv/."
    if not (found := shutil.which("uv")):
        return Check("uv", WARN, "It is not on the PATH, and the skills' scripts start with `uv run`.", fix)
    code, said = ask(found, "--version")
    return Check("uv", OK, said) if code == 0 else Check("uv", WARN, f"It does not run: {said}", fix)


def docker() -> Check:
    need = "Only building a player and local games need it."
    on_mac = sys.platform == "darwin"
    if not (found := shutil.which("docker")):
        return Check(
            "docker",
            WARN,
            f"It is not installed. {need}",
            f"Install {'OrbStack or Colima' if on_mac else 'Docker Engine'}.",
        )
    code, said = ask(found, "version", "--format", "{{.Server.Version}}")
    if code == 0:
        return Check("docker", OK, f"Engine {said}")
    fix = (
        "Start OrbStack, or run `colima start`."
        if on_mac
        else "Start it, and make sure that you are in the `docker` group."
    )
    return Check("docker", WARN, f"Its engine does not answer. {need}", fix)


def platform(server: str) -> Iterator[Check]:
    """The server, the login and the credits."""
    log_in = (
        f"Run `{login_command(server)}`; `uv tool install --python 3.12 'coworld[auth]'` has the official commands."
    )
    token, damage = None, None
    try:
        token = load_token(server)
    except CoworldError as error:
        damage = str(error)
    with Client(Session(server, token)) as client:
        subject = None
        try:
            subject = client.whoami()
        except PlatformError as error:
            if error.status != 401:
                yield Check("server", FAIL, str(error), "To work without it, start `coworld-skills sandbox`.")
                saved = Check("login", SKIP, "A token is saved, but cannot be tried without the server.")
                yield saved if token else Check("login", FAIL, damage or f"None is saved for {server}.", log_in)
                yield Check("credits", SKIP, "They cannot be read without the server.")
                return
        yield Check("server", OK, server + " (on this machine, so not the platform)" * is_loopback(server))
        if damage or subject is None:
            why = "The saved token has expired or was refused." if token else f"None is saved for {server}."
            yield Check("login", FAIL, damage or why, log_in)
            yield Check("credits", SKIP, "They cannot be read without a login.")
            return
        yield Check("login", OK, f"Signed in as a {subject}." if token else "This server needs none.")
        yield _credits(client)


def _credits(client: Client) -> Check:
    try:
        account = client.credits()
    except PlatformError as error:
        return Check("credits", WARN, str(error), "Requests may still work. The Observatory shows the balance.")
    low, high = episodes_for(account.balance)
    detail = (
        f"{account.balance:,.1f}, enough for {low:,} to {high:,} episodes; {account.refill:,.0f} more come each day."
    )
    if account.enforced and high < _FEW_EPISODES:
        return Check(
            "credits", WARN, detail, "Wait for the refill at 00:00 UTC. League games are free to fetch meanwhile."
        )
    return Check("credits", OK, detail)


def preferences() -> tuple[Preferences | None, list[Check]]:
    """None if the file cannot be read."""
    try:
        found = Preferences()
        detail = f"{PREFERENCES_FILE} sets {len(found.values)} of the scripts' defaults."
    except CoworldError as error:
        return None, [Check("preferences", FAIL, str(error), "Mend that line.")]
    return found, [Check("preferences", OK, detail)] if found.path else []


def disk() -> Check:
    free = shutil.disk_usage(project_root()).free
    if free >= _LOW_DISK:
        return Check("disk", OK, f"{size(free)} free.")
    fix = "Free some space, or pass an --out on another disk. Old downloads are in .coworld-skills/episodes/."
    return Check("disk", FAIL if free < _NO_DISK else WARN, f"Only {size(free)} free.", fix)

"""From what the user typed to the feed that follows it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from coworld_artifacts.download import Options, downloading
from coworld_artifacts.selection import Selection
from coworld_requests.handles import open_run, request_names
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.platform.auth import resolve_server
from coworld_shared.platform.client import Client
from coworld_shared.platform.links import ids_in
from coworld_shared.progress import note
from coworld_shared.terminal import shown
from coworld_survey.dashboard.of_a_run import RunFeed
from coworld_survey.dashboard.of_requests import RequestsFeed
from coworld_survey.dashboard.run_folder import find_run, ledgers_in, run_that_owns
from coworld_survey.dashboard.server import Feed


@contextmanager
def feed_for(typed: Sequence[str], server: str | None, highlight: str | None, interval: float) -> Iterator[Feed]:
    """`typed` is one run's folder, or any number of request ids, handles and links."""
    folders = [folder for text in typed if (folder := _run_in(text))]
    if folders and typed[1:]:
        raise InputError(f"{shown(folders[0])} is not a request. Give one run's folder alone, or only requests.")
    if folders:
        yield _of_a_run(folders[0], server, highlight, interval)
        return
    names = request_names(typed)
    owner = run_that_owns(names)
    if owner:
        note(f"These requests belong to the run in {shown(owner)}, which may buy more. So this follows the whole run.")
        yield _of_a_run(owner, server, highlight, interval)
        return
    folder = data_dir("dashboards", Selection(tuple(names)).folder_name)
    options = Options(("results", "player_logs", "player_status"))
    with Client.connect(server) as client, downloading(client, folder, options) as download:
        yield RequestsFeed(client, download, names, highlight, interval)


def _run_in(text: str) -> Path | None:
    """None if `text` names requests."""
    folder = None if "://" in text else find_run(Path(text))
    if folder or ids_in(text):
        return folder
    raise InputError(
        f"{text!r} is not a request, and holds no run. Give the folder of an `ab run`, a `tune`, an experiment's run "
        "or a `play`; or an xreq_ id, a batch_ handle, or a request's link. For other games on disk, use `survey`."
    )


def _of_a_run(folder: Path, server: str | None, highlight: str | None, interval: float) -> RunFeed:
    ledgers = ledgers_in(folder)
    if server and not ledgers:
        raise InputError(f"The games in {shown(folder)} are played on this machine. Leave out --server.")
    if server:
        open_run(folder, resolve_server(server))  # refuses another server than the run's own
    return RunFeed(folder, ledgers[0].server if ledgers else None, highlight, interval)

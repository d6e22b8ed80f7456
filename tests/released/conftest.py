"""The archives that `freeze.py` made, unpacked into the test's repository."""

import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from coworld_shared.files import digest
from support import load


def archives(kind):
    return sorted(Path(__file__).parent.glob(f"{kind}-*.zip"))


def unpack(archive):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall()


def fill_in(old, new):
    for file in Path().rglob("*.json"):
        file.write_text(file.read_text().replace(old, new))


@pytest.fixture(params=archives("stored"), ids=lambda path: path.stem)
def stored(request, dead_server):
    """What each skill of a release kept. Its server is gone."""
    unpack(request.param)
    fill_in("<server>", dead_server)
    fill_in("<root>", Path.cwd().as_posix())


def rename_request(old, new):
    """A run's entry in the journal is named after its first request."""
    fill_in(old, new)
    fill_in(digest(old, 10), digest(new, 10))
    for entry in Path("coworld-lab/journal").glob(f"*-{digest(old, 10)}.*json"):
        entry.rename(entry.with_name(f"ab-{digest(new, 10)}.json"))


@pytest.fixture(params=archives("paused"), ids=lambda path: path.stem)
def paused(request, serve):
    """A half-paid `ab run` in its default folder. Gives a sandbox that holds its requests."""
    unpack(request.param)
    sandbox = serve(Path("recorded"))
    host = urlsplit(sandbox.url).netloc.replace(":", "-")
    (folder,) = Path(".coworld-skills/ab").iterdir()
    for part in load(folder / "ledger.json")["parts"]:
        if part["request_id"]:  # the same body is dealt the same games, under a new id
            rename_request(part["request_id"], sandbox.state.create(part["body"]).id)
    folder.rename(str(folder).replace("<host>", host))
    fill_in("<host>", host)
    fill_in("<server>", sandbox.url)
    fill_in("<root>", Path.cwd().as_posix())
    return sandbox

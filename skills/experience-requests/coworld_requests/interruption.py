"""What to say of games that go on being played, and charged, after the command that waits for them has stopped."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coworld_requests.ledger import Ledger
from coworld_requests.watch import Watch
from coworld_shared.errors import CoworldError
from coworld_shared.platform.auth import typed_server
from coworld_shared.terminal import command_line
from coworld_shared.words import count, listing


def still_costing(ledger: Ledger[Any], watch: Watch, name: str | Path) -> str:
    """From what is known already, with no call. `name` is the job's handle or folder."""
    episodes = 0
    requests = []
    for part in ledger.own_parts:
        seen = watch.requests.get(part.request_id or "")
        if seen:
            left = sum(not row.finished and row.id not in part.hung for row in seen.episodes)
        else:
            left = part.episodes - part.bill.episodes if part.may_exist and not part.has_vanished else 0
        if left:
            episodes += left
            requests.append(part.request_id or "one whose answer has not come")
    credits = f" about {max(1, episodes * ledger.budget(None).price):,.0f} credits"
    return _words(episodes, requests, credits, [name], ledger.server)


def still_running(watch: Watch) -> str:
    """For a command that only follows requests."""
    episodes = sum(not row.finished for request in watch.requests.values() for row in request.episodes)
    return _words(episodes, watch.running, " credits", watch.running, watch.server)


def _words(episodes: int, requests: Sequence[str], credits: str, names: Sequence[str | Path], server: str) -> str:
    if not episodes:
        return "Nothing is still running."
    cancel = command_line("request", "cancel", *names, server=typed_server(server))
    running = f"Still running, and costing{credits}: {count(episodes, 'episode')} in {listing(requests, 4)}."
    return f"{running} To cancel them for good: {cancel}"


@contextmanager
def interruptible(say: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise CoworldError(f"Interrupted. Run the same command to carry on. {say()}") from None

"""Creating the requests of hand-written or composed bodies, under one handle."""

import time
from collections.abc import Sequence
from pathlib import Path

from coworld_requests.checks import Origin
from coworld_requests.credits import CREDITS_PER_EPISODE
from coworld_requests.ledger import Ledger, handle_folder, saved_ledgers
from coworld_requests.submit import BudgetError, submit
from coworld_shared.errors import InputError
from coworld_shared.files import digest, locked
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.progress import note
from coworld_shared.text import read_standard_input, read_text, typed_json
from coworld_shared.words import count

_LABELS = ("title", "description", "notes")
MOST_EPISODES = 10_000
"""In one body: months of credits, so more is a slip of the finger."""


def read_bodies(paths: Sequence[Path]) -> tuple[dict[str, Json], dict[str, Origin]]:
    """Bodies and their origins, by the name of their file. A file may hold a list, and `-` is standard input."""
    bodies: dict[str, Json] = {}
    origins = {}
    for path in paths:
        piped = str(path) == "-"
        source = "Standard input" if piped else str(path)
        text = read_standard_input() if piped else read_text(path)
        document = typed_json(text, source)
        for body in document if isinstance(document, list) and document else [document]:
            if not isinstance(body, dict):
                raise InputError(f"{path} should hold a JSON object with a `roster`. `request compose` writes one.")
            if isinstance(episodes := body.get("num_episodes"), float) and episodes.is_integer():
                body["num_episodes"] = episodes = int(episodes)
            if isinstance(episodes, int) and episodes > MOST_EPISODES:
                raise InputError(f"{path} asks for {episodes:,} episodes; the most is {MOST_EPISODES:,}.")
            if body in bodies.values():
                raise InputError(f"{path} repeats a body given before it. Raise num_episodes instead.")
            name = "stdin" if piped else path.stem
            name = name if name not in bodies else f"{name}-{len(bodies) + 1}"
            bodies[name], origins[name] = body, Origin(source, text)
    return bodies, origins


def handle_for(server: str, bodies: dict[str, Json], again: str | None) -> str:
    """The same bodies always get the same handle, whatever their titles, so a rerun cannot pay twice."""
    games = [digest({key: value for key, value in body.items() if key not in _LABELS}) for body in bodies.values()]
    return f"batch_{digest([server, sorted(games), again], 10)}"


def refuse_over_budget(server: str, episodes: int, budget: float | None) -> None:
    """Judge by the last quote that this repo was given, or failing that by the lowest ever seen."""
    quoted = [part for ledger in saved_ledgers(server) for part in ledger.parts if part.quote is not None]
    price = (quoted[-1].quote or 0) / quoted[-1].episodes if quoted else CREDITS_PER_EPISODE[0]
    if budget is not None and episodes * price > budget:
        raise BudgetError(
            f"At {price:.2g} credits each ({'your last quote' if quoted else 'the lowest price seen'}), {episodes} "
            f"episodes would pass the budget of {budget:g}, which buys {int(budget / price)}. Nothing was sent."
        )


def create(
    client: Client, bodies: dict[str, Json], again: str | None, budget: float | None, interval: float, deadline: float
) -> Ledger:
    """Send every part, waiting for room in the queue for up to `deadline` minutes at a time."""
    handle = handle_for(client.server, bodies, again)
    folder = handle_folder(handle, create=True)
    if again:  # the author's own key would only return the first batch
        bodies = {name: {k: v for k, v in body.items() if k != "idempotency_key"} for name, body in bodies.items()}
    sent, moved_at = -1, time.monotonic()
    while True:
        with locked(folder):  # released while waiting, so that `cancel` can get in
            ledger = Ledger.load(folder) or Ledger.start(folder, client.server, bodies, {"handle": handle})
            submit(client, ledger, budget)
        if not ledger.unsent or ledger.closed:
            return ledger
        if len(ledger.request_ids()) != sent:
            sent, moved_at = len(ledger.request_ids()), time.monotonic()
            waiting = count(sum(part.episodes for part in ledger.parts if part.unsent), "episode")
            note(f"{waiting} of {handle} wait for room in the queue. Meanwhile: fetch --xreq {handle} --watch")
        if time.monotonic() - moved_at >= deadline * 60:
            return ledger
        time.sleep(interval)

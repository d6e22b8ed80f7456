"""`request create`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    budget_option,
    deadline_option,
    dry_run_option,
    interval_option,
    json_option,
    preferences_option,
    server_option,
)
from coworld_shared.platform.links import request_link
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note
from coworld_shared.terminal import command_line
from coworld_shared.words import count

if TYPE_CHECKING:
    from coworld_requests.ledger import Ledger


@click.command(cls=Command)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True), metavar="BODY.json..."
)
@click.option("--check-schema", is_flag=True, help="Check the body against the live schemas, and stop there.")
@dry_run_option
@click.option("--again", metavar="LABEL", help="Pay for the same body once more. The same label resumes that batch.")
@budget_option
@interval_option
@deadline_option
@server_option
@json_option
@preferences_option
def create(
    files: tuple[Path, ...],
    check_schema: bool,
    dry_run: bool,
    again: str | None,
    budget: float | None,
    interval: float,
    deadline: float,
    server: str | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Check a body, create its requests, and verify how they were seated.

    This spends credits. More than 100 episodes become several requests under one handle. The same body is never paid
    for twice, alone or beside others: a rerun resumes, or reports what exists.

    Under --budget, one episode goes first to learn the price, and the rest follow only if they all fit.

    \b
    Example:
      coworld-skills request create body.json --dry-run
      coworld-skills request create body.json
    """
    from coworld_requests import create as creating
    from coworld_requests.credits import balance_line, forecast
    from coworld_shared.platform.client import Client

    bodies = creating.read_bodies(files)
    budget = preferences.fill("budget", budget)
    with Client.connect(server) as client:
        order = creating.prepare(client, bodies, again, preferences.values.get("overrides", {}))
        earlier = order.ledger(client.server)
        if not check_schema:
            creating.refuse_if_futile(client, earlier, budget)
        visibility = dict.fromkeys("private" if part.body.get("private") else "public" for part in order.parts)
        lines = [f"Warning: {warning}" for warning in order.warnings]
        lines.append(f"The games are requested as {' and '.join(visibility)}.")
        document = {"handle": order.handle, "episodes": order.episodes, "warnings": order.warnings}
        if check_schema or dry_run:
            size = f"{count(order.episodes, 'episode')} in {count(len(order.parts), 'request')}"
            lines.insert(0, f"Valid: {size}. Nothing was sent.")
            if earlier.closed:
                lines.append(
                    f"Already created as {order.handle}, and cancelled. To request it anew, add --again LABEL."
                )
            elif earlier.created:
                lines.append(f"Already created: {earlier.created:,} of these. Only the rest would be sent.")
            if dry_run and earlier.unsent():
                lines += forecast(order.account, earlier.unsent(), order.usual_price)
            lines.append("Next: the same command without --dry-run or --check-schema.")
            answer(lines, document | {"valid": True}, as_json, preferences)
            return
        balance = balance_line(order.account)
        note("\n".join([*lines, balance]))
        ledger = creating.create(client, order, budget, interval, deadline)
    requests = [
        {"id": part.request_id, "body": part.group, "episodes": part.episodes, "quote": part.quote}
        | {"link": request_link(part.request_id, ledger.server)}
        for part in ledger.parts
        if part.request_id
    ]
    spending = ledger.spending
    stopped = creating.cancelled_elsewhere(ledger)
    quote = "no quote" if spending.quoted is None else f"quoted at {spending.quoted:g} credits"
    lines = [
        f"{order.handle}: {ledger.created:,} of {count(order.episodes, 'episode')} requested, {quote}.",
        *(f"  {row['id']}  {row['episodes']:3} episodes  {row['link'] or ''}".rstrip() for row in requests),
        *lines,
        *_what_happened(earlier.created, ledger, balance),
        *(
            f"Some were bought by {other}, which was cancelled. To request them anew, add --again LABEL."
            for other in stopped
        ),
        f"Next, in the background: {command_line('fetch', '--xreq', order.handle, '--watch', server=server)}",
    ]
    sent = {"requests": requests, "quote": spending.quoted, "charged": spending.charged, "cancelled": ledger.closed}
    answer(lines, document | sent, as_json, preferences)
    sys.exit(1 if ledger.unsent() or ledger.closed or stopped else 0)


def _what_happened(existed: int, ledger: "Ledger[Any]", balance: str) -> Iterator[str]:
    if ledger.closed:
        yield "This batch was cancelled. To request the same body anew, add --again LABEL."
    elif existed and existed == ledger.created:
        yield "These existed already, so nothing was spent. For more games of the same, add --again LABEL."
    elif ledger.created:
        if existed:
            yield f"{existed:,} of them existed already, and were not paid for again."
        yield f"Read back and verified: count, versions, seats and roles. Before this: {balance}"
    if ledger.unsent():
        yield "The rest could not be sent before the deadline. Run the same command again to send them."

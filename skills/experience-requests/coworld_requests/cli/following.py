"""`request monitor`, `list`, `cancel` and `credits`: requests that exist."""

import sys
from dataclasses import asdict
from itertools import islice

import click

from coworld_requests.options import deadline_option, interval_option
from coworld_shared.command import Command, answer, command_line, json_option, server_flag, server_option, table
from coworld_shared.errors import InputError
from coworld_shared.files import locked
from coworld_shared.platform.links import ids_in, observatory_link, request_link
from coworld_shared.progress import progress
from coworld_shared.words import count


def request_names(typed: tuple[str, ...]) -> list[str]:
    for text in typed:
        if not ids_in(text) or not all(id_.startswith(("xreq_", "batch_")) for id_ in ids_in(text)):
            raise InputError(f"{text!r} is not a request. Give an xreq_ id, a batch_ handle, or the request's link.")
    return list(dict.fromkeys(id_ for text in typed for id_ in ids_in(text)))


@click.command(cls=Command)
@click.argument("requests", nargs=-1, required=True, metavar="XREQ...")
@click.option("--once", is_flag=True, help="Report now, and do not wait.")
@interval_option
@deadline_option
@server_option
@json_option
def monitor(
    requests: tuple[str, ...], once: bool, interval: float, deadline: float, server: str | None, as_json: bool
) -> None:
    """Wait until every episode has completed, failed or been cancelled.

    This downloads nothing; `fetch --watch` waits and downloads.

    \b
    Example:
      coworld-skills request monitor xreq_... batch_... --once
    """
    from coworld_requests.ledger import expand_handles
    from coworld_requests.status import Status
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client

    names = request_names(requests)
    with Client.connect(server) as client, progress("Episodes finished") as advance:
        watch = Watch(client, interval, deadline)
        while True:
            ids, unsent = expand_handles(names, client.server)
            rows = watch.rows(ids)
            advance(sum(row.finished for row in rows), len(rows) + unsent)
            finished = not (watch.running or unsent)
            if once or finished or not watch.wait(soon=bool(unsent)):
                break
        statuses = [Status.of(watch.requests[id_], client.server) for id_ in ids]
    lines = [line for status in statuses for line in (str(status), status.link and f"  {status.link}") if line]
    if unsent:
        lines.append(f"{count(unsent, 'episode')} not sent yet; `request create` sends them as the queue allows.")
    if not (finished or once):
        lines.append("Stopped waiting: nothing moved before the deadline.")
    waiting = [] if finished else ["--watch"]
    lines.append(f"Next: {command_line('fetch', *names, *waiting, *server_flag(server))}")
    answer(lines, {"finished": finished, "unsent": unsent, "requests": [asdict(s) for s in statuses]}, as_json)
    sys.exit(0 if finished or once else 1)


@click.command("list", cls=Command)
@click.option("-n", "--num", type=click.IntRange(min=0), default=20, show_default=True, help="How many; 0 for all.")
@click.option("--status", type=click.Choice(["pending", "submitted", "running", "completed", "failed", "cancelled"]))
@server_option
@json_option
def list_requests(num: int, status: str | None, server: str | None, as_json: bool) -> None:
    """List your requests, newest first.

    \b
    Example:
      coworld-skills request list --status running
    """
    from coworld_requests.ledger import saved_ledgers
    from coworld_shared.platform.client import Client

    with Client.connect(server) as client:
        matching = (request for request in client.my_requests(status) if status in (None, request.status))
        handles = {id_: ledger.folder.name for ledger in saved_ledgers(client.server) for id_ in ledger.request_ids()}
        found = list(islice(matching, num + 1 if num else None))
    rows = [
        {
            "id": request.id,
            "handle": handles.get(request.id, ""),
            "created": request.created_at and request.created_at.strftime("%Y-%m-%d %H:%MZ"),
            "status": request.status,
            "completed": request.completed,
            "failed": request.failed,
            "episodes": request.episode_count,
            "title": request.title or "",
            "link": request_link(request.id, client.server) or "",
        }
        for request in found[: num or None]
    ]
    lines = table(list(rows[0]), (list(row.values()) for row in rows)) if rows else ["You have no such requests."]
    if len(rows) < len(found):
        lines.append(f"... the newest {num}; pass -n 0 for all.")
    if rows:
        lines.append(f"Next: {command_line('request', 'monitor', found[0].id, '--once', *server_flag(server))}")
    answer(lines, {"requests": rows, "cut": len(rows) < len(found)}, as_json)


@click.command(cls=Command)
@click.argument("requests", nargs=-1, required=True, metavar="XREQ...")
@click.option("--dry-run", is_flag=True, help="Show how far each has got, and cancel nothing.")
@server_option
@json_option
def cancel(requests: tuple[str, ...], dry_run: bool, server: str | None, as_json: bool) -> None:
    """Cancel the episodes that have not been played. Finished ones can still be fetched.

    \b
    Example:
      coworld-skills request cancel batch_...
    """
    from coworld_requests.ledger import expand_handles, is_handle, open_handle
    from coworld_requests.status import Status
    from coworld_shared.platform.client import Client

    names = request_names(requests)
    with Client.connect(server) as client:
        for name in [] if dry_run else names:
            if is_handle(name):
                with locked(open_handle(name, client.server).folder):
                    open_handle(name, client.server).close(client)
            else:
                client.cancel_request(name)
        ids, _ = expand_handles(names, client.server)
        statuses = [Status.of(client.request(id_), client.server) for id_ in ids]
    cancelled = count(sum(status.counts.get("cancelled", 0) for status in statuses), "episode")
    lines = [
        "Nothing was cancelled." if dry_run else f"{cancelled} stand cancelled. Those that had started are charged."
    ]
    lines += [line for status in statuses for line in (str(status), status.link and f"  {status.link}") if line]
    lines.append(f"Next: {command_line('fetch', *names, '--watch', *server_flag(server))}")
    answer(lines, {"requests": [asdict(status) for status in statuses]}, as_json)


@click.command(cls=Command)
@server_option
@json_option
def credits(server: str | None, as_json: bool) -> None:
    """Show the balance, and how many episodes it buys.

    \b
    Example:
      coworld-skills request credits
    """
    from coworld_requests.credits import CREDITS_PER_EPISODE
    from coworld_shared.platform.client import Client

    with Client.connect(server) as client:
        account = client.credits()
    most, fewest = (int(max(0, account.balance) / price) for price in CREDITS_PER_EPISODE)
    refill_at = account.next_refill_at and account.next_refill_at.strftime("%Y-%m-%d %H:%MZ")
    lines = [
        f"{account.balance:,.1f} credits: {fewest:,} to {most:,} episodes at past prices.",
        f"The next refill, of {account.refill:,.0f}, is at {refill_at}.",
        "The quotes of unfinished requests are held against the balance.",
        *([] if account.enforced else ["The limit is not enforced on this account."]),
        *filter(None, [observatory_link(client.server)]),
    ]
    answer(lines, asdict(account) | {"next_refill_at": refill_at}, as_json)

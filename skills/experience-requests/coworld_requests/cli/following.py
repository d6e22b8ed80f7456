"""`request monitor`, `list`, `cancel` and `credits`: requests that exist."""

import sys
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import deadline_option, interval_option, json_option, server_option
from coworld_shared.platform.links import observatory_link, request_link
from coworld_shared.progress import progress
from coworld_shared.terminal import command_line, table
from coworld_shared.words import count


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
    from coworld_requests.budget import Spending
    from coworld_requests.handles import expand_handles, request_names
    from coworld_requests.interruption import interruptible, still_running
    from coworld_requests.journaling import take_bills
    from coworld_requests.status import Status
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client

    names = request_names(requests)
    with Client.connect(server) as client, progress("Episodes finished") as advance:
        watch = Watch(client, interval, deadline)
        with interruptible(lambda: still_running(watch)):
            while True:
                ids, unsent = expand_handles(names, client.server)
                rows = watch.rows(ids)
                advance(sum(row.finished for row in rows), len(rows) + unsent)
                finished = not (watch.running or unsent)
                if once or finished or not watch.wait(soon=bool(unsent)):
                    break
        statuses = [Status.of(watch.requests[id_], client.server) for id_ in ids if id_ in watch.requests]
        spending = Spending.of(take_bills(client, watch.requests.values()))
    lines = [line for status in statuses for line in (str(status), status.link and f"  {status.link}") if line]
    lines.append(str(spending))
    if unsent:
        lines.append(f"{count(unsent, 'episode')} not sent yet; `request create` sends them as the queue allows.")
    if not (finished or once):
        lines.append("Stopped waiting: nothing moved before the deadline.")
    waiting = [] if finished else ["--watch"]
    lines.append(f"Next: {command_line('fetch', *names, *waiting, server=server)}")
    document = {"finished": finished, "unsent": unsent, "requests": list(map(asdict, statuses))}
    answer(lines, document | {"quote": spending.quoted, "charged": spending.charged}, as_json)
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
    from coworld_requests.handles import saved_ledgers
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
        lines.append(f"Next: {command_line('request', 'monitor', found[0].id, '--once', server=server)}")
    answer(lines, {"requests": rows, "cut": len(rows) < len(found)}, as_json)


@click.command(cls=Command)
@click.argument("requests", nargs=-1, required=True, metavar="XREQ...")
@click.option("--dry-run", is_flag=True, help="Show how far each has got, and cancel nothing.")
@server_option
@json_option
def cancel(requests: tuple[str, ...], dry_run: bool, server: str | None, as_json: bool) -> None:
    """Cancel the episodes that have not been played. Finished ones can still be fetched.

    Takes requests, handles, and the folder of an A/B, a tuning or an experiment's run, which then buys nothing more.

    \b
    Example:
      coworld-skills request cancel batch_...
    """
    from coworld_requests.handles import (
        cancel_all,
        cancel_runs,
        expand_handles,
        is_a_run,
        open_run,
        request_names,
        runs_inside,
    )
    from coworld_requests.journaling import record_cancelling, take_bills
    from coworld_requests.status import Status
    from coworld_shared import journal
    from coworld_shared.platform.client import Client

    folders = [Path(typed) for typed in requests if "://" not in typed and is_a_run(Path(typed))]
    names = request_names(typed for typed in requests if Path(typed) not in folders)
    folders += [inner for folder in folders for inner in runs_inside(folder)]
    ours = {id_ for entry in journal.read().entries for id_ in entry.requests}
    with Client.connect(server) as client:
        if not dry_run:
            cancel_runs(client, folders)
            cancel_all(client, names, ours)
        parts = (part for folder in folders for part in open_run(folder, client.server).own_parts)
        slips = set(names) - ours
        names += [part.request_id for part in parts if part.request_id]
        ids, _ = expand_handles(names, client.server)
        answers = {id_: client.request(id_) if id_ in slips else client.request_unless_gone(id_) for id_ in ids}
        found = list(filter(None, answers.values()))
        take_bills(client, found)
        record_cancelling([] if dry_run else ids)
        statuses = [Status.of(request, client.server) for request in found]
    cancelled = count(sum(status.counts.get("cancelled", 0) for status in statuses), "episode")
    lines = [
        "Nothing was cancelled." if dry_run else f"{cancelled} stand cancelled. Those that had started are charged."
    ]
    lines += [line for status in statuses for line in (str(status), status.link and f"  {status.link}") if line]
    lines += [f"{id_} is no longer on the platform." for id_, request in answers.items() if request is None]
    if folders:
        lines.append("Next: the command that started the run collects the games that were paid for, and judges them.")
    else:
        lines.append(f"Next: {command_line('fetch', *names, '--watch', server=server)}")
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
    from coworld_requests.budget import HIGHEST_PRICE, LOWEST_PRICE, episodes_for
    from coworld_shared.platform.client import Client

    with Client.connect(server) as client:
        account = client.credits()
    fewest, most = episodes_for(account.balance)
    refill_at = account.next_refill_at and account.next_refill_at.strftime("%Y-%m-%d %H:%MZ")
    buys = f"{fewest:,} to {most:,} episodes, at {LOWEST_PRICE} to {HIGHEST_PRICE} each"
    price = account.price_in(None)
    if price:
        buys = f"about {int(max(0, account.balance) / price):,} episodes, at your recent price of {price:.2g} each"
    lines = [
        f"{account.balance:,.1f} credits: {buys}. Model calls come on top.",
        f"The next refill, of {account.refill:,.0f}, is at {refill_at}.",
        "The quotes of unfinished requests are held against the balance.",
        *([] if account.enforced else ["The limit is not enforced on this account."]),
        *filter(None, [observatory_link(client.server)]),
    ]
    document = {key: getattr(account, key) for key in ("balance", "maximum", "refill", "enforced")}
    answer(lines, document | {"next_refill_at": refill_at}, as_json)

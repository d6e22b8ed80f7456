"""`request resolve`, `compose` and `create`: from a question to requests on the platform."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from coworld_requests.options import budget_option, deadline_option, interval_option, setup_options
from coworld_shared.command import (
    PATH,
    Command,
    answer,
    applied_preferences,
    command_line,
    dry_run_option,
    json_option,
    server_flag,
    server_option,
    shown,
    table,
    withdraw_preference,
)
from coworld_shared.errors import InputError, RefusedError
from coworld_shared.files import data_dir, digest, slug, write_json
from coworld_shared.policy import PolicyRef
from coworld_shared.preferences import describe
from coworld_shared.progress import note
from coworld_shared.words import count


@click.command(cls=Command)
@click.option("--policy", metavar="NAME[:vN]", help="List this policy's versions.")
@click.option("--version", type=int, help="Only this version.")
@click.option("--league", metavar="ID|NAME", help="List who competes in this league's highest open division.")
@click.option("--division", metavar="ID|NAME", help="List who competes in this division.")
@click.option("--top", type=click.IntRange(min=0), default=20, show_default=True, help="How many rows; 0 for all.")
@click.option("--exclude-policy-name", "without", multiple=True, metavar="NAME", help="Leave out this policy.")
@server_option
@json_option
def resolve(
    policy: str | None,
    version: int | None,
    league: str | None,
    division: str | None,
    top: int,
    without: tuple[str, ...],
    server: str | None,
    as_json: bool,
) -> None:
    """Look up today's ids: a policy's versions, or who is in a league.

    With no flags, lists the leagues and your own policies.

    \b
    Example:
      coworld-skills request resolve --policy rookie
      coworld-skills request resolve --league Crewrift --top 7 --exclude-policy-name rookie
    """
    from coworld_requests import lookup
    from coworld_shared.platform.client import Client
    from coworld_shared.platform.links import observatory_link

    lines: list[str] = []
    document: dict[str, Any] = {}

    def show(key: str, header: list[str], rows: list[dict[str, Any]]) -> None:
        document[key] = rows[: top or None]
        lines.extend(table(header, (["-" if row[c] is None else row[c] for c in header] for row in document[key])))
        if len(document[key]) < len(rows):
            lines.append(f"... the first {top} of {len(rows)}; pass --top 0 for all.")
        lines.append("")

    with Client.connect(server) as client:
        if version is not None and not policy:
            raise InputError("--version goes with --policy NAME.")
        if not (league or division or policy):
            show("leagues", ["name", "id"], [asdict(found) for found in client.leagues()])
        if policy or not (league or division):
            typed = policy if version is None else f"{PolicyRef.parse(policy or '').name}:v{version}"
            found = lookup.policy_versions(client, typed) if typed else client.policy_versions(mine=True)
            show("policy_versions", ["policy", "id"], [asdict(v) | {"policy": v.label} for v in found])
        if league or division:
            place = lookup.find_division(client, division, lookup.find_league(client, league) if league else None)
            lines.append(f"League {place.league.name} ({place.league.id}), division {place.name} ({place.id})")
            rows = [
                asdict(row)
                | {"policy": row.policy and row.policy.label, "policy_version_id": row.policy and row.policy.id}
                | {"taken_from": "champion" if row.is_champion else "newest active" if row.policy else "no membership"}
                for row in lookup.competitors(client, place)
                if not (row.policy and any(PolicyRef.parse(name).covers(row.policy.label) for name in without))
            ]
            show("competitors", ["rank", "policy", "player_name", "taken_from", "policy_version_id"], rows)
            document |= {"division": asdict(place), "assumption": lookup.JOIN_ASSUMPTION}
            lines.append(f"Assumption: {lookup.JOIN_ASSUMPTION}")
        lines += filter(None, [observatory_link(client.server)])
    answer([*lines, f"Next: {command_line('request', 'compose', '--help')}"], document, as_json)


_SHARED_PREFERENCES = ("policy", "league", "division", "opponents", "episodes", "overrides", "private")


@click.command(cls=Command, preferences=_SHARED_PREFERENCES)
@click.argument("kind", type=click.Choice(["field", "ab", "role", "natural", "self-play"], case_sensitive=False))
@click.option("--policy", "--candidate", "policy", metavar="NAME:vN", help="Our policy; for ab, the candidate.")
@click.option("--baseline", metavar="NAME:vN", help="For ab: the version to beat.")
@click.option(
    "-n", "--num", type=click.IntRange(1, 10_000), help="Episodes. Default: 24 in whole rotations; 2 for self-play."
)
@setup_options
@click.option(
    "--top", type=click.IntRange(1, 100), help="Opponents come from the best N. Default: one for each free seat."
)
@click.option("--random", is_flag=True, help="Opponents come from all champions.")
@click.option("--include", multiple=True, metavar="PLAYER", help="Only these players may be opponents.")
@click.option("--exclude", multiple=True, metavar="PLAYER", help="Never these. Your own are left out already.")
@click.option("--title", help="Shown in the Observatory's listings.")
@click.option("-o", "--out", type=PATH, help="The body's file; for ab, a folder. Default: under .coworld-skills/.")
@server_option
@click.option("--json", "as_json", is_flag=True, help="Print the body itself; for ab, a list of the two.")
def compose(kind: str, policy: str | None, baseline: str | None, out: Path | None, as_json: bool, **flags: Any) -> None:
    """Write the request body for a kind of question. Nothing is spent.

    \b
      field      How do we do against the league? Pool opponents, all seats rotate, natural roles.
      natural    The same against today's leaders by name, so that it can be repeated exactly.
      role       How do we do in one role? Our seat is pinned and its --role forced.
      ab         Two bodies, every seat named, the same but for our policy.
      self-play  Does it crash? Our policy in every seat.

    \b
    Example:
      coworld-skills request compose role --policy rookie:v1 --league Crewrift --role imposter -n 21 --out body.json
    """
    from coworld_requests.checks import validate
    from coworld_requests.compose import Setup
    from coworld_requests.lookup import find_arena
    from coworld_requests.questions import Opposition, bodies_for
    from coworld_shared.platform.client import Client

    if not policy or (kind == "ab") != bool(baseline):
        raise InputError(
            "Give --baseline and --candidate." if kind == "ab" else "Give --policy NAME:vN, and no --baseline."
        )
    subjects = {"baseline": baseline, "candidate": policy} if baseline else {kind: policy}
    # A standing preference for random opponents gives way where a question needs them named.
    random = flags["random"] and not (kind in ("ab", "natural") and "opponents" in applied_preferences())
    if kind == "self-play":
        rivals = not withdraw_preference("opponents") and (flags["opponents"] or flags["top"] or random)
        if rivals or flags["include"] or flags["exclude"] or flags["seats"] != 1:
            raise InputError("In self-play our policy has every seat. Drop --seats and the flags that pick opponents.")
    opposition = Opposition(flags["opponents"], flags["top"], random, flags["include"], flags["exclude"])
    with Client.connect(flags["server"]) as client:
        arena = find_arena(client, league=flags["league"], division=flags["division"], variant=flags["variant"])
        role = flags["role"] and flags["role"].strip().lower()
        setup = Setup(arena, flags["num"] or 0, role, flags["seats"], flags["overrides"], flags["private"])
        bodies = bodies_for(client, kind, subjects, setup, opposition, flags["title"])
        for body in bodies.values():
            validate(client, body)
    place = out or data_dir("bodies", f"{slug(policy)}-{kind}-{digest(bodies, 6)}{'' if baseline else '.json'}")
    files = [place / f"{name}.json" if baseline or place.is_dir() else place for name in bodies]
    lines = []
    for file, body in zip(files, bodies.values(), strict=True):
        write_json(file, body)
        seats = (entry["player"].get("policy_ref") or next(iter(entry["player"])) for entry in body["roster"])
        lines += [f"{shown(file)}: {count(body['num_episodes'], 'episode')} of {arena}", f"  seats: {', '.join(seats)}"]
    if applied := applied_preferences():  # not part of the JSON, which is a body that can be sent as it is
        (note if as_json else lines.append)(describe(applied))
    lines.append(f"Next: {command_line('request', 'create', *files, *server_flag(flags['server']), '--dry-run')}")
    answer(lines, list(bodies.values()) if baseline else bodies[kind], as_json, name_preferences=False)


@click.command(cls=Command, preferences=("budget",))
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
) -> None:
    """Check a body, create its requests, and verify how they were seated.

    This spends credits. More than 100 episodes become several requests under one handle. The same body is never paid
    for twice: a rerun resumes, or reports what exists.

    \b
    Example:
      coworld-skills request create body.json --dry-run
      coworld-skills request create body.json
    """
    from coworld_requests import create as creating
    from coworld_requests.checks import as_the_platform_spells_it, validate
    from coworld_requests.credits import balance_line, cost_line
    from coworld_requests.ledger import Ledger, handle_folder, split
    from coworld_requests.pitfalls import pitfalls
    from coworld_shared.platform.client import Client
    from coworld_shared.platform.links import request_link

    bodies, origins = creating.read_bodies(files)
    total = 0
    with Client.connect(server) as client:
        warnings: dict[str, None] = {}
        for name, typed in bodies.items():
            arena = validate(client, typed, origins[name])
            bodies[name] = body = as_the_platform_spells_it(client, typed)
            warnings |= dict.fromkeys(pitfalls(client, name, body, arena, one_of_several=len(bodies) > 1))
            total += body.get("num_episodes", 1)
        handle = creating.handle_for(client.server, bodies, again)
        earlier = Ledger.load(handle_folder(handle))
        existing = earlier.request_ids() if earlier else []
        settled = bool(earlier and existing and all(part.state in ("verified", "dropped") for part in earlier.parts))
        if not (existing or check_schema):
            creating.refuse_over_budget(client.server, total, budget)
        if settled and not check_schema:
            try:
                client.request(existing[0])
            except RefusedError as error:
                gone = f"{handle} was created, but this server no longer has it (a sandbox that was restarted?)."
                raise InputError(f"{gone} To request it anew, add --again LABEL.") from error
        lines = [f"Warning: {warning}" for warning in warnings]
        seen = dict.fromkeys("private" if body.get("private") else "public" for body in bodies.values())
        lines.append(f"The games are requested as {' and '.join(seen)}.")
        document: dict[str, Any] = {"handle": handle, "episodes": total, "warnings": list(warnings)}
        if check_schema or dry_run:
            parts = count(sum(len(split(body)) for body in bodies.values()), "request")
            lines.insert(0, f"Valid: {count(total, 'episode')} in {parts}. Nothing was sent.")
            if earlier and earlier.closed:
                lines.append(f"Already created as {handle}, and cancelled. To request it anew, add --again LABEL.")
            elif existing:
                lines.append(f"Already created as {handle}; a rerun would send only what that lacks.")
            elif dry_run:
                lines += [cost_line(total), balance_line(client, total)]
            lines.append("Next: the same command without --dry-run or --check-schema.")
            answer(lines, document | {"valid": True}, as_json)
            return
        before = balance_line(client)
        note("\n".join([*lines, before]))
        ledger = creating.create(client, bodies, again, budget, interval, deadline)
    created = [part for part in ledger.parts if part.request_id]
    requests = [
        {"id": part.request_id, "body": part.group, "episodes": part.episodes, "quote": part.quote}
        | {"link": request_link(str(part.request_id), ledger.server)}
        for part in created
    ]
    quote = "no quote" if ledger.quote is None else f"quoted at {ledger.quote:g} credits"
    summary = f"{handle}: {sum(p.episodes for p in created):,} of {count(total, 'episode')} requested, {quote}."
    lines = [
        summary,
        *(f"  {r['id']}  {r['episodes']:3} episodes  {r['link'] or ''}".rstrip() for r in requests),
        *lines,
    ]
    if ledger.closed:
        lines.append("This batch was cancelled. To request the same body anew, add --again LABEL.")
    elif settled:
        lines.append("These existed already, so nothing was spent. For more games of the same, add --again LABEL.")
    elif created:
        lines.append(f"Read back and verified: count, versions, seats and roles. Before this: {before}")
    if ledger.unsent:
        lines.append("The queue stayed full. Run the same command again to send the rest.")
    lines.append(f"Next, in the background: {command_line('fetch', '--xreq', handle, '--watch', *server_flag(server))}")
    answer(lines, document | {"requests": requests, "quote": ledger.quote, "cancelled": ledger.closed}, as_json)
    sys.exit(1 if ledger.unsent or ledger.closed else 0)

"""`request resolve` and `compose`: from a question to a request's body."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from coworld_requests.brief import Brief
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    BRIEF_OPTIONS,
    PATH,
    exclude_option,
    gathered,
    json_option,
    preferences_option,
    server_option,
)
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest, slug, write_json
from coworld_shared.policy import PolicyRef
from coworld_shared.preferences import Preferences, describe
from coworld_shared.progress import note
from coworld_shared.terminal import command_line, shown, table
from coworld_shared.words import count


@click.command(cls=Command)
@click.option("--policy", metavar="NAME[:vN]", help="List this policy's versions.")
@click.option("--version", type=int, help="Only this version.")
@click.option("--league", metavar="ID|NAME", help="List who competes in this league.")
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
                for row in lookup.competitors(client, place)
                if not (row.policy and any(row.policy.is_called(name) for name in without))
            ]
            show("competitors", ["rank", "policy", "player_name", "taken_from", "policy_version_id"], rows)
            document |= {"division": asdict(place), "assumption": lookup.JOIN_ASSUMPTION}
            lines.append(f"Assumption: {lookup.JOIN_ASSUMPTION}")
        lines += filter(None, [observatory_link(client.server)])
    answer([*lines, f"Next: {command_line('request', 'compose', '--help')}"], document, as_json)


@click.command(cls=Command)
@click.argument("kind", type=click.Choice(["field", "ab", "role", "natural", "self-play"], case_sensitive=False))
@click.option("--policy", "--candidate", "policy", metavar="NAME:vN", help="Our policy; for ab, the candidate.")
@click.option("--baseline", metavar="NAME:vN", help="For ab: the version to beat. Default: the best so far.")
@gathered(
    "brief",
    Brief,
    click.option(
        "-n", "--num", type=click.IntRange(1, 10_000), help="Episodes. Default: 24 in whole rotations; 2 for self-play."
    ),
    *BRIEF_OPTIONS,
    click.option("--random", is_flag=True, help="Opponents come from all champions."),
    click.option("--include", multiple=True, metavar="PLAYER", help="Only these players may be opponents."),
    exclude_option,
)
@click.option("--title", help="Shown in the Observatory's listings.")
@click.option("-o", "--out", type=PATH, help="The body's file; for ab, a folder. Default: under .coworld-skills/.")
@server_option
@click.option("--json", "as_json", is_flag=True, help="Print the body itself, or a list if there are several.")
@preferences_option
def compose(
    kind: str,
    policy: str | None,
    baseline: str | None,
    brief: Brief,
    title: str | None,
    out: Path | None,
    server: str | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Write the request body for a kind of question. Nothing is spent.

    \b
      field      How do we do against the league? Pool opponents, all seats rotate, natural roles.
      natural    The same against today's leaders by name, so that it can be repeated exactly.
      role       How do we do in one role? Our seat is pinned and its --role forced.
      ab         Two bodies, every seat named, the same but for our policy.
      self-play  Does it crash? Our policy in every seat.

    Seats follow the league. Where one policy holds a whole team, the file lists a body for each rival and side.

    \b
    Example:
      coworld-skills request compose role --policy rookie:v1 --league Crewrift --role imposter -n 21 --out body.json
    """
    from coworld_requests import questions
    from coworld_requests.baseline import best_version
    from coworld_shared.platform.client import Client

    policy = preferences.fill("policy", policy)
    if kind == "ab" and not policy:
        raise InputError("Give --candidate NAME:vN.")
    if not policy or (baseline and kind != "ab"):
        raise InputError("Give --policy NAME:vN, and no --baseline.")
    brief = brief.preferring(preferences, kind)
    with Client.connect(server) as client:
        if kind == "ab" and not baseline:
            baseline, why = best_version(client, brief)
            note(why)
        subjects = {"baseline": baseline, "candidate": policy} if baseline else {kind: policy}
        composed = questions.compose(client, kind, subjects, brief, title)
    bodies = {name: questions.merged(own) for name, own in composed.bodies.items()}
    place = out or data_dir("bodies", f"{slug(policy)}-{kind}-{digest(bodies, 6)}{'' if baseline else '.json'}")
    files = [place / f"{name}.json" if baseline or place.is_dir() else place for name in bodies]
    lines = []
    for file, own in zip(files, bodies.values(), strict=True):
        write_json(file, own if own[1:] else own[0])
        episodes = count(sum(body["num_episodes"] for body in own), "episode")
        lines.append(f"{shown(file)}: {episodes} of {composed.where}")
        if not own[1:]:
            seats = (entry["player"].get("policy_ref") or next(iter(entry["player"])) for entry in own[0]["roster"])
            lines.append(f"  seats: {', '.join(seats)}")
    lines += composed.seating.lines()
    if composed.is_uneven:
        cells = len(composed.seating.cells)
        note(f"Caution: -n is not a multiple of {cells}, so some of these seatings are played more than others.")
    if preferences.used:  # not part of the JSON, which is a body that can be sent as it is
        say = note if as_json else lines.append
        say(describe(preferences.used))
    lines.append(f"Next: {command_line('request', 'create', *files, '--dry-run', server=server)}")
    everything = [body for own in bodies.values() for body in own]
    answer(lines, everything if everything[1:] else everything[0], as_json)

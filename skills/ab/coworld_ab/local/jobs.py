"""One local game, from its place in a run to the episode folder that it leaves."""

import json
import math
import os
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from coworld_ab.local.engines.table import PLAYER_FAILURE, Engine, Failure, Table
from coworld_ab.local.play_file import PlayFile
from coworld_requests.compose import ROTATES
from coworld_shared.blobs import Blob
from coworld_shared.episodes.records import PLAYED_LOCALLY
from coworld_shared.episodes.repeats import fingerprint
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import write_file
from coworld_shared.platform.models import Json
from coworld_shared.policy import PolicyRef
from coworld_shared.replays import find_replay
from coworld_shared.schemas import problems
from coworld_shared.secrets import HIDDEN, without_secrets, without_tokens

SEEDS = 2**31 - 1
"""Every seed is below this, so that any engine can take it."""
UNDER_WAY = ".playing"
"""The folder in which games are played. Readers skip it, so none of them sees half a game."""
PAPERWORK = threading.Lock()
"""Held while a game's files are read. Threads that do this together swap at every system call, which costs more."""

_LONGEST_LOG_TO_SCRUB = 64 << 20
_NOT_A_PLAYERS = (".git", ".venv", ".coworld-skills", UNDER_WAY)


@dataclass(frozen=True, slots=True)
class Variation:
    """How one player differs, in one game, from what `play.toml` says."""

    player: str
    env: Mapping[str, str]
    files: Mapping[str, str]
    """For a player that is a folder: the text of each file to replace, by its path in there."""


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    folder: Path
    """Where its episode goes."""
    number: int
    """Its place among the games of its arm."""
    seed: int
    takes_the_seed: bool
    """The game's config can have it."""
    body: Json
    """As a request would ask for its cell."""
    turn: int
    """How far the rotating seats have moved on."""
    order: str
    created_at: datetime
    variation: Variation | None = None


def takes_a_seed(play: PlayFile) -> bool:
    own = _seed_schema(play)
    return own is not None and not problems(_within_its_bounds(SEEDS - 1, own), own)


def _seed_schema(play: PlayFile) -> Json | None:
    """None where the config may have no `seed` at all."""
    schema = play.coworld.config_schema
    own = schema.get("properties", {}).get("seed", schema.get("additionalProperties", True))
    if isinstance(own, dict):
        return own
    return {} if own else None


def _within_its_bounds(seed: int, schema: Json) -> int:
    """A game may take only small seeds. Seeds that follow one another stay distinct as long as it has enough."""
    low = max(0, math.ceil(schema.get("minimum", 0)))
    high = max(low, math.floor(schema.get("maximum", low + SEEDS)))
    return low + (seed - low) % (high - low + 1)


def play_one(job: Job, play: PlayFile, engine: Engine) -> bool:
    """Whether the game was played to its end."""
    out = job.folder.parent / UNDER_WAY / f"{job.folder.name}-{secrets.token_hex(4)}"
    out.mkdir(parents=True)
    with _varied(play, job.variation, out.with_name(f"{out.name}-player")) as varied:
        table = _table(job, varied, out)
        failure = engine.play(table)
    with PAPERWORK:
        tokens = _take_out_the_tokens(table)
        (out / "episode.json").write_text(json.dumps(_row(job, play, table, failure, tokens)), encoding="utf-8")
        out.rename(job.folder)
    return failure is None


@contextmanager
def _varied(play: PlayFile, variation: Variation | None, scratch: Path) -> Iterator[PlayFile]:
    """The user's own files are never touched. A player whose files vary is a copy in `scratch`."""
    if variation is None:
        yield play
        return
    player = play.players[variation.player]
    player = replace(player, env={**player.env, **variation.env})
    if player.file and variation.files:
        copy = shutil.copytree(player.file, scratch / player.file.name, ignore=shutil.ignore_patterns(*_NOT_A_PLAYERS))
        for name, text in variation.files.items():
            write_file(copy / name, text)
        player = replace(player, file=copy)
    yield replace(play, players={**play.players, player.name: player})
    shutil.rmtree(scratch, ignore_errors=True)


def seats_of(body: Json, turn: int) -> list[str]:
    """The label in each slot. Rotating entries take the free slots in turn, as on the platform."""
    entries = [(entry["slot"], entry["player"]["policy_ref"]) for entry in body["roster"]]
    seated = {slot: label for slot, label in entries if slot != ROTATES}
    free = [slot for slot in range(len(entries)) if slot not in seated]
    rotating = [label for slot, label in entries if slot == ROTATES]
    seated |= {free[(place + turn) % len(free)]: label for place, label in enumerate(rotating)}
    return [seated[slot] for slot in range(len(entries))]


def _table(job: Job, play: PlayFile, out: Path) -> Table:
    labels = seats_of(job.body, job.turn)
    variant = job.body["target"]["variant_id"]
    config = {**play.coworld.variants[variant], **job.body.get("game_config_overrides", {})}
    schema = play.coworld.config_schema
    if "players" not in config and "players" in [*schema.get("required", []), *schema.get("properties", {})]:
        config["players"] = [{"name": f"P{slot}"} for slot in range(len(labels))]
    if job.takes_the_seed:
        config["seed"] = _within_its_bounds(job.seed, _seed_schema(play) or {})
    config["tokens"] = [secrets.token_hex(12) for _ in labels]
    return Table(out, job.seed, variant, config, [play.players[label] for label in labels])


def _take_out_the_tokens(table: Table) -> list[str]:
    """From the config and the logs, which reports quote. Gives them; the official CLI makes its own."""
    tokens: list[str] = table.config["tokens"]
    config = table.out / "config.json"
    with suppress(OSError, *MALFORMED):
        written = json.loads(config.read_bytes())
        tokens = list(map(str, written["tokens"]))
        config.write_text(json.dumps(without_tokens(written)), encoding="utf-8")
    declared = [entry for entry in _entries(table.out) if entry.name == PLAYER_FAILURE]
    for log in [*_entries(table.out / "logs"), *declared]:
        if log.is_file() and log.stat().st_size <= _LONGEST_LOG_TO_SCRUB:
            _hide(tokens, Path(log))
    return tokens


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """They know their kind without a further system call, which matters at thousands of games a minute."""
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []


def _hide(tokens: Sequence[str], log: Path) -> None:
    before = after = log.read_bytes()
    for token in tokens:
        after = after.replace(token.encode(), HIDDEN.encode())
    if after != before:
        log.unlink()  # a container may own it
        log.write_bytes(after)


def _row(job: Job, play: PlayFile, table: Table, failure: Failure | None, tokens: Sequence[str]) -> dict[str, Any]:
    """Shaped as the platform's, with the mark that says that it is not."""
    row = {
        "id": job.id,
        PLAYED_LOCALLY: {"seed": job.seed, "replay": None if failure else _fingerprint(table.out)},
        "status": "failed" if failure else "completed",
        "experience_request_id": job.order,
        "coworld_name": play.coworld.name,
        "coworld_version": play.coworld.version,
        "variant_name": table.variant,
        "created_at": job.created_at.isoformat(),
        "job_index": job.number,
        "participants": [_participant(slot, table) for slot in range(len(table.seats))],
        "game_config": {key: value for key, value in table.config.items() if key != "tokens"},
    }
    if failure is None:
        return row
    error = without_secrets(failure.text, tokens)
    return row | {"error_type": failure.error_type, "error": error, "failed_policy_index": failure.slot}


def _participant(slot: int, table: Table) -> dict[str, Any]:
    """Some games list their results by the names in the config."""
    ref = PolicyRef.parse(table.seats[slot].name)
    seat: dict[str, Any] = {"position": slot, "policy_name": ref.name, "version": ref.version}
    with suppress(*MALFORMED):
        seat["player_name"] = table.config["players"][slot]["name"]
    return seat


def _fingerprint(folder: Path) -> str | None:
    """It is taken now, since the replay may not be kept."""
    names = [entry.name for entry in _entries(folder) if entry.is_file()]
    files = [Blob(folder / name) for name in names if not name.endswith(".json") or "replay" in name]
    try:
        replay = find_replay(files)
        return fingerprint(replay) if replay else None
    except (InputError, *MALFORMED):
        return None


def discard_all_but_the_result(folder: Path) -> None:
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry, ignore_errors=True)
        elif entry.name not in ("episode.json", "results.json"):
            Path(entry).unlink()

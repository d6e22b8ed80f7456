"""Crewrift and among_them replays: a header, then input records. Events need the game's own expander.

Little-endian throughout; a string is a u16 length and its bytes. Each record opens with a type byte.
"""

import json
import re
import struct
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from coworld_shared.errors import InputError
from coworld_shared.secrets import without_tokens

TICKS_PER_SECOND = 24
_JOIN, _LEAVE, _CHAT, _OVERLAY = 3, 4, 5, 6
# State hashes (type 1: u32 tick, u64 hash) and inputs (type 2) are nearly the whole file, and have fixed sizes.
_INPUTS = re.compile(rb"(?:\x02.{6})*+", re.DOTALL)
_TICKS = re.compile(rb"(?:\x01.{12}(?:\x02.{6})*+(?=\x01.{12}))*+", re.DOTALL)
_EACH_INPUT = re.compile(rb"(?:\x01.{12})*+(?:\x02(.{5}).|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Said:
    """A join (`text` is the player's name), a leave, or an attempt to chat."""

    tick: int
    slot: int
    text: str = ""


@dataclass
class Tape:
    game: str
    format: int
    game_version: str
    started_ms: int
    config: dict[str, Any]
    """Without the seats' tokens."""
    ticks: int = 0
    joins: list[Said] = field(default_factory=list)
    leaves: list[Said] = field(default_factory=list)
    chat: list[Said] = field(default_factory=list)
    key_changes: Counter[int] = field(default_factory=Counter)
    """By slot, if they were asked for; and likewise the tick of the last."""
    last_key: dict[int, int] = field(default_factory=dict)
    damage: str | None = None
    """Why reading stopped before the end of the file."""
    data: bytes = field(default=b"", repr=False)

    @property
    def chat_cooldown(self) -> int:
        return int(self.config.get("messageCooldownTicks", 100))

    @property
    def game_over_ticks(self) -> int:
        return int(self.config.get("gameOverTicks", 360))


class _Reader:
    def __init__(self, data: bytes, position: int) -> None:
        self.data = data
        self.position = position

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(layout, self.data, self.position)
        self.position += struct.calcsize(layout)
        return values

    def text(self) -> str:
        length = self.take("<H")[0]
        content: bytes = self.take(f"{length}s")[0]
        return content.decode(errors="replace")

    def skip(self, pattern: re.Pattern[bytes]) -> None:
        match = pattern.match(self.data, self.position)
        if match:
            self.position = match.end()


def read_tape(data: bytes, source: str, *, keys: bool = False) -> Tape:
    """Everything up to the first damage. Only a broken header is an error."""
    reader = _Reader(data, 8)
    try:
        version = reader.take("<H")[0]
        game = reader.text()
        game_version = reader.text()
        started = reader.take("<Q")[0]
        config = dict(json.loads(reader.text() or "{}"))
    except (struct.error, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{source} has a replay header that is cut short or damaged. Download it again.") from error
    tape = Tape(game, version, game_version, started, without_tokens(config), data=data)
    seated: list[int] = []  # records name a player by its place in join order, which a leave shifts
    start = reader.position
    try:
        while reader.position < len(data) and not tape.damage:
            start = reader.position
            reader.skip(_INPUTS)
            reader.skip(_TICKS)
            if keys:
                _count_keys(data[start : reader.position], tape, seated)
            start = reader.position
            if start < len(data):
                _read_record(reader, tape, seated, config)
    except struct.error:
        tape.damage = f"the file is cut inside the record at byte {start}"
    except IndexError:
        tape.damage = f"the record at byte {start} names a player who has not joined"
    return tape


def _count_keys(records: bytes, tape: Tape, seated: list[int]) -> None:
    for milliseconds, index in struct.iter_unpack("<IB", b"".join(_EACH_INPUT.findall(records))):
        tape.key_changes[seated[index]] += 1
        tape.last_key[seated[index]] = _tick_of(milliseconds)


def _tick_of(milliseconds: int) -> int:
    return -(-milliseconds * TICKS_PER_SECOND // 1000) + 1


def _read_record(reader: _Reader, tape: Tape, seated: list[int], config: dict[str, Any]) -> None:
    start = reader.position
    kind = reader.take("B")[0]
    if kind == 1:
        tick = reader.take("<IQ")[0]
        if tick <= tape.ticks:
            tape.damage = f"the clock goes back at byte {start}, where the game's own reader also stops"
        tape.ticks = max(tape.ticks, tick)
        return
    if not 2 <= kind <= _OVERLAY:
        tape.damage = f"the record at byte {start} has the unknown type {kind}"
        return
    milliseconds, index = reader.take("<IB")
    tick = _tick_of(milliseconds)
    if kind == _JOIN:
        name = reader.text()
        slot = -1
        token = ""
        if tape.format > 2:
            slot = reader.take("<h")[0]
            token = reader.text()
        if slot < 0:
            slot = _automatic_slot(name, token, config, seated)
        seated.insert(index, slot)
        tape.joins.append(Said(tick, slot, name))
    elif kind == _LEAVE:
        tape.leaves.append(Said(tick, seated.pop(index)))
    elif kind == _CHAT:
        tape.chat.append(Said(tick, seated[index], reader.text()))
    elif kind == _OVERLAY:
        length = reader.take("<I")[0]
        reader.take(f"{length}x")
    else:
        reader.take("B")


def _automatic_slot(name: str, token: str, config: dict[str, Any], taken: list[int]) -> int:
    """The seat that the config gives this token or name, else the first free one."""

    def entries(key: str) -> list[tuple[int, Any]]:
        return list(enumerate(config[key])) if isinstance(config.get(key), list) else []

    by_token = [slot for slot, known in entries("tokens") if token and known == token]
    by_name = [slot for slot, player in entries("players") if isinstance(player, dict) and player.get("name") == name]
    return next(slot for slot in (*by_token, *by_name, *range(len(taken) + 1)) if slot not in taken)

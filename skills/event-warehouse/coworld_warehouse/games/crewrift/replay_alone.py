"""What a Crewrift replay tells without an expander: who joined, who pressed keys, and what was said."""

from typing import Any

from coworld_shared.replays.tape import Tape
from coworld_warehouse.decoding.decoder import Decoded
from coworld_warehouse.games.crewrift import chat

_COLOURS = ("red", "blue", "green", "pink", "orange", "yellow", "purple", "cyan")
"""By slot, unless the config gives others."""


def decode(tape: Tape) -> Decoded:
    """Meetings and deaths are not on the tape, so of the game's rules for chat only the cooldown can be applied."""
    colours = _colours(tape)
    slots = {colour: slot for slot, colour in colours.items()}
    said = chat.heard(tape.chat, [(0, 0, tape.ticks + 1)], {}, tape.chat_cooldown)
    lines = [(line.tick, line.slot, None, line.text, *chat.stance(line, slots), "replay") for line, _ in said]
    left = {leave.slot: leave.tick for leave in tape.leaves}
    joins = {join.slot: join for join in reversed(tape.joins)}
    inputs = [
        (slot, colours.get(slot), join.tick, left.get(slot), tape.key_changes[slot], tape.last_key.get(slot))
        for slot, join in sorted(joins.items())
    ]
    end_screen = tape.game_over_ticks - 1
    return Decoded({"chat": lines, "inputs": inputs}, ticks=max(0, tape.ticks - end_screen))


def _colours(tape: Tape) -> dict[int, str]:
    """A seat whose usual colour was given to another is left without one."""
    entries: list[Any] = tape.config.get("slots") or []
    forced = {slot: str(entry["color"]).lower() for slot, entry in enumerate(entries) if "color" in entry}
    return {slot: colour for slot, colour in enumerate(_COLOURS) if colour not in forced.values()} | forced

"""What was said, and about whom."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from coworld_shared.replays.tape import Said

_DEFENDS = re.compile(r"\b(clear(ed)?|safe|innocent|not sus|wasn['\u2019]?t)\b")
_ACCUSES = re.compile(r"\b(sus\w*|vote|saw them)\b")


def heard(
    attempts: Iterable[Said], votings: Sequence[tuple[int, int, int]], died_at: Mapping[int, int], cooldown: int
) -> Iterator[tuple[Said, int]]:
    """The lines that the game let through, each with its meeting. `votings` are (meeting, first tick, last tick)."""
    spoke: dict[tuple[int, int], int] = {}
    for line in attempts:
        meeting = next((number for number, start, end in votings if start <= line.tick <= end), None)
        if meeting is None or died_at.get(line.slot, line.tick + 1) <= line.tick or not line.text.strip():
            continue
        if line.tick - spoke.get((line.slot, meeting), -cooldown) >= cooldown:
            spoke[line.slot, meeting] = line.tick
            yield line, meeting


def stance(line: Said, colours: Mapping[str, int]) -> tuple[str | None, int | None]:
    """Whether a line accuses or defends, and whom: the first colour named that is not the speaker's own."""
    text = line.text.lower()
    named = (colours[word] for word in re.findall("[a-z]+", text) if word in colours)
    subject = next((slot for slot in named if slot != line.slot), None)
    if subject is None:
        return None, None
    return "defends" if _DEFENDS.search(text) else "accuses" if _ACCUSES.search(text) else None, subject

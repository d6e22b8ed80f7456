"""The recorded games that ship with the bundle, for the demo and the sandbox."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coworld_shared.episodes.model import EpisodeSet

SAMPLE = Path(__file__).with_name("sample_games")
SCORES = SAMPLE / "scores.zip"
"""All that a vendored copy keeps of them: rows and results, with no replays or traces."""
SAMPLE_AB = (
    *("--baseline", "rookie:v1", "--candidate", "rookie:v2", "--league", "Crewrift"),
    *("--role", "imposter", "--target", "kills", "-n", "24"),
)
"""The `ab run` that these games answer."""


def sample_episodes() -> "EpisodeSet":
    from coworld_shared.episodes.reader import read_episodes

    return read_episodes(SAMPLE)

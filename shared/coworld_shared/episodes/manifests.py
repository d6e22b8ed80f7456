"""What the platform has said of the games in a folder, as far as it is on disk."""

import json
from pathlib import Path

from coworld_shared.episodes.records import INDEX, INDEX_FILE
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.games.published import Published

_MANIFESTS = ("coworld_manifest.json", "manifest.json")
_FOLDERS_ABOVE = 3


def published_near(path: Path) -> dict[str, Published]:
    """By the game's name: from a manifest, or from the index of a download, in this folder or just above it."""
    found: dict[str, Published] = {}
    here = path.resolve()
    for folder in reversed([here, *here.parents[:_FOLDERS_ABOVE]]):
        for name in _MANIFESTS:
            found |= _in_manifest(folder / name)
        try:
            index = INDEX.load(folder / INDEX_FILE)
        except (InputError, OSError):
            continue  # somebody else's file
        found |= index.games if index else {}
    return found


def _in_manifest(file: Path) -> dict[str, Published]:
    """Nothing for a file that is not a Coworld's manifest, as many of that name are not."""
    try:
        document = json.loads(file.read_bytes())
        manifest = document.get("manifest", document)
        game = manifest.get("game", manifest)
        return {str(game["name"]): Published.of(game["results_schema"])}
    except (OSError, *MALFORMED):
        return {}

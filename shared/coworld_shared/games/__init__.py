"""What is particular to a game. To add one, subclass `Game` and list it here."""

from coworld_shared.games.cogs_vs_clips import CogsVsClips
from coworld_shared.games.crewrift import Crewrift
from coworld_shared.games.game import Game
from coworld_shared.games.paintarena import PaintArena
from coworld_shared.platform.models import Json

GENERIC = Game()
KNOWN: tuple[Game, ...] = (Crewrift(), CogsVsClips(), PaintArena())


def game_for(coworld_name: str | None, results: Json | None = None) -> Game:
    return next((game for game in KNOWN if game.recognises(coworld_name or "", results or {})), GENERIC)

"""The first two stages, which are the fetcher and the warehouse: `scrape` and `expand`."""

from dataclasses import dataclass
from pathlib import Path

from coworld_artifacts.fetch import fetch
from coworld_artifacts.selection import Selection
from coworld_refit.config import FILE_NAME, Config
from coworld_requests.lookup import find_division, find_league
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import InputError
from coworld_shared.files import slug
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Round
from coworld_shared.progress import Advance, silent
from coworld_shared.records import Format
from coworld_warehouse.build import Built
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.building.workers import Workers
from coworld_warehouse.measurements import EventSource, warehouse_for


@dataclass(frozen=True)
class ScrapedRound:
    number: int
    episodes: int
    missing: int
    complete: bool


@dataclass(frozen=True)
class ScrapeRecord:
    division: str
    """The one that was scraped last."""
    rounds: dict[str, ScrapedRound]


_FORMAT = Format("scrape", ScrapeRecord)
_FILE = "scrape.json"


@dataclass(frozen=True)
class Scraped:
    division: str
    rounds: int
    new_rounds: int
    episodes: int
    missing: int
    older_rounds: int
    """Rounds beyond `scrape_games`, which were not looked at."""


def scrape(client: Client, config: Config, advance: Advance = silent) -> Scraped:
    """Append a division's rounds, newest first. Every game is kept: judging them is the dataset's job."""
    league = find_league(client, config.league) if config.league else None
    division = find_division(client, config.division, league)
    saved = _FORMAT.load(config.work / _FILE)
    known = saved.rounds if saved else {}
    waiting = sorted({r.id: r for r in client.rounds(division.id)}.values(), key=lambda r: -r.number)
    rounds = new = episodes = missing = 0
    for played in waiting:
        if episodes >= config.scrape_games:
            break
        folder = config.work / "episodes" / slug(division.id) / slug(played.id)
        before = known.get(played.id)
        is_due = not (before and before.complete and (folder.exists() or not before.episodes))
        if is_due:
            known[played.id] = _fetch_round(client, played, folder)
            new += 1
        if is_due or not rounds:
            _FORMAT.save(config.work / _FILE, ScrapeRecord(division.id, known))
        rounds += 1
        episodes += known[played.id].episodes
        missing += known[played.id].missing
        advance(min(episodes, config.scrape_games), config.scrape_games)
    if not episodes:
        raise InputError(f"{division.name} of {division.league.name} has played no episode. Choose another `division`.")
    return Scraped(f"{division.league.name} {division.name}", rounds, new, episodes, missing, len(waiting) - rounds)


def _fetch_round(client: Client, played: Round, folder: Path) -> ScrapedRound:
    if next(client.round_episodes(played.id), None) is None:
        return ScrapedRound(played.number, 0, 0, played.over)
    got = fetch(client, Selection(rounds=(played.id,)), folder).totals
    return ScrapedRound(played.number, got.requested, got.missing, played.over and not got.missing)


def read_corpus(config: Config) -> EpisodeSet:
    folders = list(config.episodes)
    if config.scrapes:
        saved = _FORMAT.load(config.work / _FILE)
        if saved is None:
            raise InputError("Nothing has been scraped yet. Run `refit scrape`, or `refit run` for every stage.")
        folders.append(config.work / "episodes" / slug(saved.division))
    if not folders:
        raise InputError(f"Say which games to learn from: --episodes DIR, or `league` or `episodes` in {FILE_NAME}.")
    return read_episodes(*folders)


def warehouse_of(config: Config) -> Path:
    return config.work / "warehouse"


def expand(episodes: EpisodeSet, config: Config, workers: int | None) -> Built:
    """The refit has a warehouse of its own, since its snapshots have to fall on the player's sampling grid."""
    settings = Settings(cadence=config.sample_unit_ticks)
    source = EventSource(warehouse_of(config), "always", config.expander, settings, Workers(workers))
    _, built = warehouse_for(episodes, source)
    assert built
    return built

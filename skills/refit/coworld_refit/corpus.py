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
from coworld_shared.files import Format, slug
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, silent
from coworld_warehouse.build import Built, build
from coworld_warehouse.settings import Settings
from coworld_warehouse.workers import Workers

_LEDGER, _LEDGER_FILE = Format("scrape", 1), "scrape.json"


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
    path = config.work / _LEDGER_FILE
    ledger = (_LEDGER.load(path) if path.exists() else {}).get("rounds", {})
    waiting = sorted({r.id: r for r in client.rounds(division.id)}.values(), key=lambda r: -r.number)
    rounds = new = episodes = missing = 0
    for played in waiting:
        if episodes >= config.scrape_games:
            break
        folder, entry = config.work / "episodes" / slug(division.id) / slug(played.id), ledger.get(played.id, {})
        is_due = not (entry and entry["complete"] and (folder.exists() or not entry["episodes"]))
        if is_due:
            entry = {"number": played.number, "episodes": 0, "missing": 0, "complete": played.over}
            if next(client.round_episodes(played.id), None):
                got = fetch(client, Selection(rounds=(played.id,)), folder).reckoning
                entry |= {"episodes": got.requested, "missing": got.missing}
                entry["complete"] = played.over and not got.missing
            ledger[played.id], new = entry, new + 1
        rounds, episodes, missing = rounds + 1, episodes + entry["episodes"], missing + entry["missing"]
        if is_due or rounds == 1:  # the ledger also says which division is the current one
            _LEDGER.save(path, {"division": division.id, "rounds": ledger})
        advance(min(episodes, config.scrape_games), config.scrape_games)
    if not episodes:
        raise InputError(f"{division.name} of {division.league.name} has played no episode. Choose another `division`.")
    return Scraped(f"{division.league.name} {division.name}", rounds, new, episodes, missing, len(waiting) - rounds)


def read_corpus(config: Config) -> EpisodeSet:
    folders = list(config.episodes)
    if config.scrapes:
        if not (config.work / _LEDGER_FILE).exists():
            raise InputError("Nothing has been scraped yet. Run `refit scrape`, or `refit run` for every stage.")
        folders.append(config.work / "episodes" / slug(_LEDGER.load(config.work / _LEDGER_FILE)["division"]))
    if not folders:
        raise InputError(f"Say which games to learn from: --episodes DIR, or `league` or `episodes` in {FILE_NAME}.")
    return read_episodes(*folders)


def warehouse_of(config: Config) -> Path:
    return config.work / "warehouse"


def expand(episodes: EpisodeSet, config: Config, workers: int | None, advance: Advance = silent) -> Built:
    settings = Settings.finding(config.expander, cadence=config.sample_unit_ticks)
    return build(episodes, warehouse_of(config), settings, workers=Workers(workers), advance=advance)

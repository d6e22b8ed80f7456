"""The few games worth watching, each with a reason that carries its number."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from coworld_shared.accounting import explain
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.games.game import Moment
from coworld_shared.platform.links import episode_link
from coworld_shared.text import place, read_text, typed_json
from coworld_shared.words import suggestion
from coworld_warehouse.storage.schema import GAMES

_LENGTH, _OF_A_KIND = 8, 2


@dataclass(frozen=True)
class Pick:
    episode_id: str
    folder: str
    kind: str
    reason: str
    tick: int | None
    link: str | None
    """The Observatory's page."""


def read_reasons(path: Path, episodes: Sequence[Episode]) -> dict[str, str]:
    """A JSON object from an episode's id or folder name to one sentence, keyed here by id."""
    text = read_text(path)
    typed = typed_json(text, str(path))
    if not (isinstance(typed, dict) and all(isinstance(reason, str) for reason in typed.values())):
        raise InputError(f'{path} should look like {{"episode id or folder name": "one sentence"}}.')
    names = Counter(episode.path.name for episode in episodes)
    ids = {episode.path.name: episode.id for episode in episodes} | {episode.id: episode.id for episode in episodes}
    reasons = {}
    for key, reason in typed.items():
        name = key.strip().rstrip("/\\").replace("\\", "/").rpartition("/")[2]
        if name not in ids or names[name] > 1:
            fault = (
                f"and {names[name]} folders have that name. Use the episode's id."
                if name in ids
                else f"which is not among these episodes.{suggestion(name, ids)}"
            )
            raise InputError(f"{place(path, key, text)} names {key!r}, {fault}")
        reasons[ids[name]] = reason.strip()
    return reasons


def shortlist(
    episodes: Sequence[Episode], policy: str, warehouse: Path | None, reasons: Mapping[str, str]
) -> list[Pick]:
    """The author's own `reasons` replace ours, and come first."""
    by_id = {episode.id: episode for episode in episodes}
    moments = [(episode.id, moment) for episode in episodes for moment in _from_results(episode, policy)]
    lowest = _lowest_scoring(episodes, policy)
    moments = [(id_, moment) for id_, moment in moments if moment.kind != "low_score" or id_ in lowest]
    moments += [(id_, moment) for id_, moment in _from_events(episodes, policy, warehouse) if id_ in by_id]
    moments.sort(key=lambda entry: -entry[1].interest)
    chosen: dict[str, Moment] = {}
    most = max(_OF_A_KIND, _LENGTH // max(1, len({moment.kind for _, moment in moments})) - 1)
    for allowed in range(1, most + 1):  # one of each kind before a second of any
        for id_, moment in moments:
            if len(chosen) < _LENGTH and id_ not in chosen and _is_fresh(moment, chosen, allowed):
                chosen[id_] = moment
    own = {id_: Moment("chosen", 1, text, chosen[id_].tick if id_ in chosen else None) for id_, text in reasons.items()}
    return [
        Pick(id_, str(by_id[id_].path), moment.kind, moment.reason, moment.tick, link_to(by_id[id_]))
        for id_, moment in (own | {id_: moment for id_, moment in chosen.items() if id_ not in own}).items()
    ]


def _from_results(episode: Episode, policy: str) -> Iterator[Moment]:
    ours = episode.seats_of(policy)
    blamed = [seat.slot for seat in ours if seat.at_fault]
    if ours and not episode.excluded:
        if blamed:
            yield Moment("own_failure", 1, f"Its seat {blamed[0]} stopped playing, and the game went on.")
        yield from episode.game.moments(episode, ours)
    elif blamed and episode.dead:
        yield Moment("own_failure", 1, f"The game died at its seat {blamed[0]}: {explain(str(episode.excluded))}.")


def _lowest_scoring(episodes: Sequence[Episode], policy: str) -> list[str]:
    """The few games in which `policy` scored least, all below its median."""
    scores = {e.id: seats[0].score or 0.0 for e in episodes if not e.excluded and (seats := e.seats_of(policy))}
    return [id_ for id_ in sorted(scores, key=scores.__getitem__)[:_OF_A_KIND] if scores[id_] < median(scores.values())]


def _is_fresh(moment: Moment, chosen: Mapping[str, Moment], allowed: int) -> bool:
    alike = [other for other in chosen.values() if other.kind == moment.kind]
    return len(alike) < allowed and all(other.reason != moment.reason for other in alike)


def link_to(episode: Episode) -> str | None:
    """None for a game that the platform never had."""
    return episode_link(episode.id) if episode.id.startswith("ereq_") and not episode.rehearsal else None


def _from_events(episodes: Sequence[Episode], policy: str, warehouse: Path | None) -> list[tuple[str, Moment]]:
    game = next((episode.game for episode in episodes if not episode.excluded), None)
    if not (warehouse and game and (sql := GAMES / game.name / "moments.sql").exists()):
        return []
    from coworld_warehouse.query import Warehouse

    with Warehouse(warehouse) as opened:
        rows = opened.rows(sql.read_text(encoding="utf-8"), policy=policy)
    return [(id_, Moment(kind, float(interest), reason, tick)) for id_, kind, interest, reason, tick in rows]

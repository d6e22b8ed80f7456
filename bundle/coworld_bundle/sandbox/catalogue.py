"""What a folder of recordings looks like from outside: its games, leagues, policies and standings."""

import hashlib
import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from coworld_bundle.sandbox import league
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.games.scoresheet import Seat
from coworld_shared.policy import PolicyRef
from coworld_shared.records import Document

EPOCH = "2026-01-01T00:00:00Z"


@lru_cache(4096)
def stable_id(prefix: str, *parts: object) -> str:
    return f"{prefix}{uuid.uuid5(uuid.NAMESPACE_URL, repr((prefix, parts)))}"


def participant(seat: Seat) -> Document:
    who, name = seat.who, seat.who.policy_name or seat.policy
    return {
        "position": seat.slot,
        "kind": "policy",
        "policy_version_id": who.version_id or stable_id("", seat.policy),
        "policy_id": stable_id("", "policy", name),
        "policy_name": name,
        "version": who.version or 1,
        "player_id": who.player_id or stable_id("ply_", name),
        "player_name": who.player_name or name,
        "is_filler": False,
        "is_seed": False,
    }


def label(seated: Document) -> str:
    return f"{seated['policy_name']}:v{seated['version']}"


@dataclass(frozen=True)
class World:
    """One game, with one league of one division."""

    name: str
    version: str
    recordings: Sequence[Episode]

    @property
    def id(self) -> str:
        return stable_id("cow_", self.name, self.version)

    @cached_property
    def manifest(self) -> Document:
        """Our own description of a game that we know; for any other, what its recordings imply."""
        first = self.recordings[0]
        known = Path(__file__).with_name("manifests") / f"{first.game.name}.json"
        if known.exists():
            return dict(json.loads(known.read_text(encoding="utf-8")))
        return league.manifest(self.name, self.recordings)

    @cached_property
    def has_player_status(self) -> bool:
        return any(recording.exits for recording in self.recordings)

    @cached_property
    def coworld(self) -> Document:
        manifest = json.dumps(self.manifest).encode()
        pages = ("forum_markdown", "wiki_markdown", "documentation", "certification_status", "certification_transcript")
        return (
            {"id": self.id, "name": self.name, "version": self.version, "canonical": True, "visibility": "public"}
            | {"manifest": self.manifest, "manifest_hash": hashlib.sha256(manifest).hexdigest()}
            | {"size_bytes": len(manifest), **{f"{page}_url": "" for page in pages}}
        )

    @cached_property
    def league(self) -> Document:
        game = {"id": stable_id("game_", self.name), "name": self.name, "created_at": EPOCH}
        return {
            "id": stable_id("league_", self.name),
            "name": self.name.replace("_", " ").title(),
            "game": game | {"coworld_name": self.name, "coworld_id": self.id},
            "commissioner_config": {"default_variant_id": self.manifest["variants"][0]["id"]},
            "settings": {"ladder": self.ladder},
            "participation_url": "",
            "forum_markdown_url": None,
            "wiki_markdown_url": None,
            "created_at": EPOCH,
        }

    @cached_property
    def division(self) -> Document:
        about = {"name": "Competition", "level": 1, "type": "competition", "hidden": False, "archived_at": None}
        return about | {"id": stable_id("div_", self.name), "league": self.league, "created_at": EPOCH}

    @cached_property
    def ladder(self) -> Document:
        """Its rotation is the variants that every version of the commonest policy has played."""
        commonest = PolicyRef(_commonest_name(self.recordings))
        played = defaultdict(set)
        for episode in self.recordings:
            for seat in episode.seats:
                played[seat.policy].add(episode.variant)
        shared = set.intersection(*(variants for policy, variants in played.items() if commonest.covers(policy)))
        return league.ladder(
            self.recordings, [each["id"] for each in self.manifest["variants"] if each["id"] in shared]
        )

    @cached_property
    def champions(self) -> list[Document]:
        """One for each player. Outside a team league, the top of the field is the line-up recorded most often."""
        lineups = Counter(tuple(seat.policy for seat in episode.seats) for episode in self.recordings)
        ((usual, times),) = lineups.most_common(1)
        champions: dict[str, Document] = {}
        for episode in self.recordings:
            if times < 5 or league.seated_teams(episode) or tuple(seat.policy for seat in episode.seats) == usual:
                for seated in map(participant, episode.seats):
                    champions.setdefault(seated["player_id"], seated)
        return list(champions.values())


class Catalogue:
    def __init__(self, episodes: Sequence[Episode], mine: str | None = None) -> None:
        playable = [episode for episode in episodes if episode.seats and episode.was_played]
        if not playable:
            raise InputError("None of these episodes is a finished game, so there is nothing to deal out.")
        # The platform's ids are `ereq_` and a UUID; a local run has none.
        playable = [e if e.id.startswith("ereq_") else replace(e, id=stable_id("ereq_", e.id)) for e in playable]
        playable = list(map(_with_versions, playable))
        self.worlds = []
        for name in dict.fromkeys(episode.game_name for episode in playable):
            ours = [episode for episode in playable if episode.game_name == name]
            # A league plays one version of its game: here, the one recorded most.
            version = Counter(episode.game_version for episode in ours).most_common(1)[0][0]
            self.worlds.append(World(name, version or "1", [e for e in ours if e.game_version == version]))
        recorded = [episode for world in self.worlds for episode in world.recordings]
        self.left_out = len(playable) - len(recorded)
        seated = [participant(seat) for episode in recorded for seat in episode.seats]
        self.versions = {label(entry): entry for entry in seated}
        self.mine = mine or _commonest_name(recorded)
        """The name of the policy that the caller owns, and whose logs they may read."""

    def label_of(self, ref: str) -> str | None:
        return next((name for name, entry in self.versions.items() if ref in (name, entry["policy_version_id"])), None)


def _with_versions(episode: Episode) -> Episode:
    """On the platform every policy has a version. A local player may have only a name."""
    if episode.origin != "local":
        return episode
    return replace(episode, seats=tuple(replace(seat, policy=label(participant(seat))) for seat in episode.seats))


def _commonest_name(episodes: Iterable[Episode]) -> str:
    """Of the policy that is in the most of them."""
    seated = (dict.fromkeys(PolicyRef.parse(seat.policy).name for seat in episode.seats) for episode in episodes)
    return Counter(name for names in seated for name in names).most_common(1)[0][0]

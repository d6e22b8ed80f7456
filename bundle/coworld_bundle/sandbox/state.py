"""The sandbox's memory, and the rules for creating a request."""

import json
import math
import threading
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jsonschema import Draft202012Validator

from coworld_bundle.sandbox.catalogue import EPOCH, Catalogue, World, label, stable_id
from coworld_bundle.sandbox.deck import Deck, Wanted, inventory
from coworld_bundle.sandbox.play import Batch, Play
from coworld_bundle.sandbox.switches import Switches
from coworld_shared.episodes.model import Episode
from coworld_shared.policy import PolicyRef
from coworld_shared.records import Document

OPENAPI = json.loads(Path(__file__).with_name("openapi.json").read_text(encoding="utf-8"))
_BODY = Draft202012Validator({"$ref": "#/components/schemas/V2CreateExperienceRequestRequest", **OPENAPI})
_QUEUE_CAP = 300
_ROUND_SIZE = 24


class HttpError(Exception):
    def __init__(self, status: int, detail: object, headers: dict[str, str] | None = None) -> None:
        self.status, self.detail, self.headers = status, detail, headers or {}


class State:
    """Until a recording is dealt to a request, it is part of its league's history. So one game has one id."""

    def __init__(self, episodes: Sequence[Episode], switches: Switches, mine: str | None = None) -> None:
        self.catalogue, self.switches = Catalogue(episodes, mine), switches
        self.batches: dict[str, Batch] = {}
        self.calls: Counter[str] = Counter()
        """How often each route was called."""
        self.submissions: list[Document] = []
        """The sandbox takes none itself."""
        self.lock = threading.Lock()
        self.plays = {
            recording.id: Play(
                recording.id,
                world,
                recording,
                recording.created_at.isoformat() if recording.created_at else EPOCH,
                index % _ROUND_SIZE,
                round_id=stable_id("round_", world.name, index // _ROUND_SIZE),
            )
            for world in self.catalogue.worlds
            for index, recording in enumerate(world.recordings)
        }
        self._deck = Deck(clone=switches.clone)

    def all_plays(self) -> list[Play]:
        with self.lock:
            return list(self.plays.values())

    @property
    def balance(self) -> float:
        now = time.time()
        return self.switches.credits - sum(
            batch.drained(now) + batch.held(now) for batch in list(self.batches.values())
        )

    @property
    def listed(self) -> list[Batch]:
        """The oldest first, without those that have vanished."""
        return [batch for batch in list(self.batches.values()) if batch.reads_left > 0]

    def holds(self, condition: str) -> bool:
        """For the next request."""
        return 0 < self.switches.faults[condition] <= len(self.batches) + 1

    def create(self, body: Document) -> Batch:
        if errors := list(_BODY.iter_errors(body)):
            raise HttpError(422, [{"loc": ["body", *error.absolute_path], "msg": error.message} for error in errors])
        with self.lock:
            key = body.get("idempotency_key")
            if earlier := [b for b in self.batches.values() if key and b.body.get("idempotency_key") == key]:
                return earlier[0]
            world, variant = self._target(body)
            overrides, number = body.get("game_config_overrides") or {}, body.get("num_episodes", 1)
            config = variant["game_config"] | overrides
            wanted, fitting = self._fitting(world, body, config, variant["id"])
            self._refuse_rivals(world, wanted, body)
            price, quote = self._prices()
            self._admit(number, quote or price)
            batch = Batch(f"xreq_{uuid.uuid4()}", world, variant["id"], body, quote=quote)
            pace = self.switches.pace
            reverse = self.switches.strikes("wrong-seats")
            hand = self._deck.deal(fitting, wanted, number)
            hangs = self.switches.strikes("straggler")
            if hangs:
                hand[0] = self._deck.take_back(*hand[0])
            for job_index, (recording, repeat) in enumerate(hand):
                if recording is None:
                    batch.add(fitting[0], config, pace, own_id=False, run_out=True)
                else:
                    recording = wanted.reseated(recording, job_index)
                    batch.add(_reversed(recording) if reverse else recording, config, pace, own_id=not repeat)
            for play in batch.plays:
                play.price = price
                play.model_calls = 3 * price * self.holds("model-calls")
                play.shows_cost = not self.holds("no-charges")
            if hangs:
                batch.plays[0].ends = math.inf
            self._afflict(batch.plays[0])
            if self.switches.strikes("vanished"):
                batch.reads_left = 1
            self.plays |= {play.id: play for play in batch.plays}
            self.batches[batch.id] = batch
            return batch

    def _prices(self) -> tuple[float, float | None]:
        """An episode's charge, and its quote."""
        rise = 3 if self.holds("price-rise") else 1
        price = rise * self.switches.price
        quote = rise * (self.switches.quote or self.switches.price)
        if self.holds("low-quote"):
            price *= 3
        if self.holds("high-quote"):
            price /= 5
        return price, None if self.holds("no-quote") else quote

    def _afflict(self, play: Play) -> None:
        if self.switches.strikes("retried"):
            play.mishap = "The worker was lost."
            play.will_be_retried = True
        if self.switches.strikes("leaky-error"):
            play.mishap = (
                "Seat 0 lost ws://game.invalid/player?slot=0&token=hush-hush-1 and the upload to "
                "https://storage.invalid/replay?X-Amz-Signature=hush-hush-2 failed (Authorization: Bearer hush-hush-3)"
            )

    def _refuse_rivals(self, world: World, wanted: Wanted, body: Document) -> None:
        mine = PolicyRef(self.catalogue.mine)
        rivals = [policy for _, policy in wanted.roster if policy and not mine.covers(policy)]
        if rivals and self.holds("withdrawn"):
            raise HttpError(400, f"The policy version {rivals[-1]} has been withdrawn.")
        best = next((label(entry) for entry in world.champions if not mine.covers(label(entry))), None)
        if self.holds("opted-out") and body.get("private") and best in rivals:
            raise HttpError(409, {"type": "policy_selection_not_allowed", "message": f"{best} may not be selected."})

    def _target(self, body: Document) -> tuple[World, Document]:
        target = {key: body.get(key) for key in ("coworld_id", "variant_id")} | (body.get("target") or {})
        for world in self.catalogue.worlds:
            names = (world.id, world.league["id"], world.league["name"], world.division["id"])
            if any(target.get(key) in names for key in ("coworld_id", "league_id", "league_name", "division_id")):
                for variant in world.manifest["variants"]:
                    if target.get("variant_id") in (None, variant["id"]):
                        return world, variant
        raise HttpError(400, "The target names no league, division, Coworld or variant that the sandbox has.")

    def _fitting(self, world: World, body: Document, config: Document, variant: str) -> tuple[Wanted, list[Episode]]:
        seats = len(config.get("players") or body["roster"])
        roster = []
        if len(body["roster"]) != seats:
            raise HttpError(400, f"The roster has {len(body['roster'])} entries, and the game has {seats} seats.")
        for entry in body["roster"]:
            ref, slot = entry["player"].get("policy_ref"), entry.get("slot", -1)
            if sum(map(bool, entry["player"].values())) != 1 or slot >= seats:
                raise HttpError(400, "Each roster entry needs exactly one selector, and a slot within the game.")
            if ref and self.catalogue.label_of(ref) is None:
                raise HttpError(400, f"There is no policy version {ref}.")
            roster.append((slot, ref and self.catalogue.label_of(ref)))
        schema = Draft202012Validator(world.manifest["game"]["config_schema"])
        if error := next(schema.iter_errors({"tokens": ["-"] * seats} | config), None):
            raise HttpError(400, f"The game config is invalid: {error.message}")
        rotates_variants = "variant_rotation" in world.ladder["scheduler"]
        wanted = Wanted(roster, body.get("game_config_overrides") or {}, variant if rotates_variants else None)
        if world.ladder["scheduler"].get("distinct_teammates") and not any(map(wanted.fits, world.recordings)):
            wanted = replace(wanted, only_seats_of=self.catalogue.mine)
        if not (fitting := [recording for recording in world.recordings if wanted.fits(recording)]):
            raise HttpError(
                400,
                "The sandbox only replays recordings, and none fits these seats, versions and forced roles (see "
                f"--role and --opponent). It has: {'; '.join(inventory(world))}.",
            )
        return wanted, fitting

    def _admit(self, episodes: int, held_for_each: float) -> None:
        now = time.time()
        waiting = sum(play.status(now) == "pending" for play in self.plays.values())
        if self.switches.strikes("permit-required"):
            raise HttpError(403, {"type": "permit_required", "message": "This agent's human has not allowed it."})
        if self.switches.strikes("no-credits") or self.balance < held_for_each * episodes:
            raise HttpError(
                402, {"type": "insufficient_credits", "message": "The balance does not cover this request."}
            )
        if self.switches.strikes("queue-full") or waiting + episodes > _QUEUE_CAP:
            raise HttpError(429, "Too many episodes are waiting to be dispatched.")


def _reversed(recording: Episode) -> Episode:
    return replace(recording, seats=tuple(replace(s, slot=n) for n, s in enumerate(reversed(recording.seats))))

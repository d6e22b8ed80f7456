"""A stand-in for the platform that takes uploads, and plays each requested game with the version that was uploaded."""

import json
import random
import shlex
import sys
import time
from itertools import count

from coworld_bundle.sandbox.catalogue import Catalogue, participant
from coworld_bundle.sandbox.deck import Wanted
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.games.scoresheet import Seat
from coworld_shared.platform.models import Participant
from support import write_episode

UPLOAD = """
import filecmp, os, shutil, sys, time
from pathlib import Path
store = Path(sys.argv[1])
while (store / "hold").exists():
    (store / "holding").touch()
    time.sleep(0.02)
versions = sorted(store.glob("v*"), key=lambda folder: int(folder.name[1:]))
files = os.listdir("player")
same = [folder for folder in versions if filecmp.cmpfiles("player", folder, files, shallow=False)[0] == files]
if (store / "answer").exists():
    same = [store / (store / "answer").read_text()]
if not same:
    shutil.copytree("player", store / "new", dirs_exist_ok=True)
    same = [(store / "new").rename(store / f"v{len(versions) + 1}")]
print("Upload complete: p:" + same[0].name)
"""
"""Like the platform, it answers the same files with the same version. The file `answer` makes it name any one."""


def upload_command(store):
    return shlex.join([sys.executable, "-I", "-S", "-c", UPLOAD, str(store)])


class Coins:
    """A game that our policy wins by chance, more often with `good` on and with `x` near 3. Tests change its parts."""

    def __init__(self):
        self.dice = random.Random(0)

    def pick(self, lists):
        return {name: self.dice.choice(values) for name, values in lists.items()}

    def line(self, picks):
        return "INFO " + json.dumps({"event": "knobs", "picks": picks})

    def result(self, picks):
        """None for a crash."""
        chance = 0.15 + 0.6 * picks.get("good", 0) + 0.05 * min(picks.get("x", 0), 3)
        return int(self.dice.random() < chance)

    def __call__(self, seats, folders):
        """The results, or None if our policy crashed, and each of our seats' logs."""
        ours = [slot for slot, folder in enumerate(folders) if folder]
        picks = {slot: self.pick(json.loads((folders[slot] / "knobs.json").read_text())) for slot in ours}
        logs = {slot: self.line(own) for slot, own in picks.items()}
        won = self.result(picks[ours[0]]) if ours else 0
        if won is None:
            return None, logs
        wins = [bool(won) == (slot in ours) for slot in range(len(seats))]
        return {"scores": list(map(int, wins)), "win": wins}, logs


class Live:
    """`store` has a folder for each version of the policy `p`, of which v1 must be there. `game` is like `Coins`."""

    def __init__(self, start, store, game, rivals=("rival:v1",), coworld="duel", **switches):
        self.store = store
        self.game = game
        self.coworld = coworld
        self._numbers = count()
        for rival in rivals:
            self._play(["p:v1", rival])
        self.sandbox = start(store / "games", **switches)
        self.state = self.sandbox.state
        known = self.state.catalogue.__dict__.pop("versions")
        versions = property(lambda _: known | {label: _seated(label) for label in self.versions})
        self.state.catalogue.__class__ = type("Growing", (Catalogue,), {"versions": versions})
        self.state.catalogue.mine = "p"
        self.state._fitting = self._fitting
        self.state._deck.deal = lambda fitting, wanted, number: [(episode, False) for episode in fitting]

    @property
    def versions(self):
        return [f"p:v{number}" for number in range(1, len(list(self.store.glob("v*"))) + 1)]

    @property
    def spent(self):
        return sum(batch.charged(time.time()) for batch in self.state.batches.values())

    def games_of(self, version):
        plays = [play for batch in self.state.batches.values() for play in batch.plays]
        return sum(bool(play.recording.seats_of(version)) for play in plays)

    def _fitting(self, world, body, config, variant):
        roster = [(entry.get("slot", -1), entry["player"]["policy_ref"]) for entry in body["roster"]]
        pinned = {slot: label for slot, label in roster if slot >= 0}
        free = [slot for slot in range(len(roster)) if slot not in pinned]
        rotating = [label for slot, label in roster if slot < 0]
        episodes = []
        for turn in range(body["num_episodes"]):
            seated = pinned | {free[(place + turn) % len(free)]: label for place, label in enumerate(rotating)}
            episodes += read_episodes(self._play([seated[slot] for slot in range(len(roster))])).episodes
        return Wanted(roster, {}), episodes

    def _play(self, seats):
        folders = [self.store / label[2:] if label.startswith("p:") else None for label in seats]
        results, logs = self.game(seats, folders)
        crash = {"status": "failed", "error_type": "player_error", "failed_policy_index": min(logs, default=0)}
        fields = {"coworld_name": self.coworld} | ({} if results else crash)
        folder = write_episode(self.store / "games", next(self._numbers), seats, results, **fields)
        (folder / "logs").mkdir()
        for slot, log in logs.items():
            (folder / "logs" / f"policy_agent_{slot}.log").write_text(log)
        return folder


def _seated(label):
    return participant(Seat(0, label, Participant(0, policy_name="p", version=int(label[3:]))))

"""The official `coworld run-episode`, which plays one game in Docker."""

import json
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from coworld_ab.local.engines.processes import Supervisor
from coworld_ab.local.engines.table import SEED_VARIABLE, Failure, Patience, Table, declared_failure
from coworld_ab.local.play_file import PlayFile
from coworld_shared.blobs import Blob
from coworld_shared.episodes.exits import find_exits
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.platform.auth import resolve_server

RUNNER_LOG = "runner.log"

_IMAGES = "coworld_images.json"
"""Beside a downloaded manifest. The official CLI pulls what it lists."""
_POLL_SECONDS = 0.05
_SECONDS_TO_CLEAN_UP = 45
"""After Ctrl-C, the official CLI removes its containers."""
_A_DAY = 86400


class Docker:
    def __init__(self, play: PlayFile, supervisor: Supervisor, patience: Patience) -> None:
        self._play = play
        self._supervisor = supervisor
        self._patience = patience
        program = shutil.which("coworld", path=supervisor.path)
        if program is None:
            raise InputError(
                "The official `coworld` command is not on the PATH. Install it with `uv tool install coworld`, or "
                "play without Docker by giving `server` or `batch` in play.toml."
            )
        self._program = program

    def play(self, table: Table) -> Failure | None:
        """`table.out` is always new. In a used folder, the CLI would take the old results for this game's."""
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch, table.log(RUNNER_LOG).open("wb") as log:
            inputs = (
                self._files(table, Path(scratch)) if self._play.is_game_hosted else self._images(table, Path(scratch))
            )
            command = [self._program, "run-episode", *inputs, "-o", str(table.out), "--server", resolve_server(None)]
            command += ["--timeout-seconds", str(_A_DAY)]  # we time it ourselves
            env = {"COWORLD_AGENT_GUIDANCE": "0"}  # or it edits the user's AGENTS.md
            hang = None
            with self._supervisor.running(command, env, log, grace=_SECONDS_TO_CLEAN_UP) as runner:
                while runner.poll() is None and not hang:
                    time.sleep(_POLL_SECONDS)
                    hang = self._patience.hang(began)
        shutil.rmtree(table.out / "players", ignore_errors=True)  # its copies of the players' files
        if table.has_results:  # it also exits with 1 when a player ends badly in a game that was scored
            return None
        unexplained = Failure("game_error", f"`coworld run-episode` ended with exit code {runner.returncode}.")
        return declared_failure(table) or _crash(table) or hang or unexplained

    def close(self) -> None:
        """It keeps nothing between games."""

    def _images(self, table: Table, scratch: Path) -> list[str]:
        """An image on the command line would be started with the starter's command, so each seat is spelled out."""
        players = []
        for player in table.seats:
            env = {**player.env, SEED_VARIABLE: str(table.seed)}
            players.append({"type": "player", "image": player.image, "run": shlex.split(player.run or ""), "env": env})
        request = {"manifest": self._play.manifest, "game_config": _without_tokens(table), "players": players}
        (scratch / "request.json").write_text(json.dumps(request), encoding="utf-8")
        return [str(self._play.manifest_path), str(scratch / "request.json")]

    def _files(self, table: Table, scratch: Path) -> list[str]:
        """A game-hosted game takes its config only from a manifest, so it gets an edited copy."""
        variants = [
            variant | {"game_config": _without_tokens(table)} if variant["id"] == table.variant else variant
            for variant in self._play.manifest["variants"]
        ]
        manifest = scratch / self._play.manifest_path.name
        manifest.write_text(json.dumps({**self._play.manifest, "variants": variants}), encoding="utf-8")
        if self._play.manifest_path.with_name(_IMAGES).exists():
            shutil.copy(self._play.manifest_path.with_name(_IMAGES), scratch)
        return [str(manifest), *(str(player.file) for player in table.seats), "--variant", table.variant]


def _without_tokens(table: Table) -> dict[str, object]:
    """The official CLI makes its own."""
    return {key: value for key, value in table.config.items() if key != "tokens"}


def _crash(table: Table) -> Failure | None:
    """The first player that ended badly by itself. Those that only lost their connection fell with the game."""
    exits = find_exits([Blob(table.out / "player_status.json")])
    bad = [each for each in exits.by_slot.values() if each.is_bad] if exits else []
    own = [each for each in bad if not table.lost_its_connection(each.slot)]
    if not own:
        return None
    first = min(own, key=lambda each: each.finished_at.timestamp() if each.finished_at else 0)
    text = f"{table.seats[first.slot].name} ended with exit code {first.exit_code}."
    return Failure("player_error", text, first.slot)


def image_id(image: str) -> str | None:
    """It changes with every build. None if Docker does not have the image, or does not answer."""
    try:
        said = subprocess.run(["docker", "image", "inspect", image], capture_output=True, timeout=30, check=True)
        return str(json.loads(said.stdout)[0]["Id"])
    except (OSError, subprocess.SubprocessError, *MALFORMED):
        return None

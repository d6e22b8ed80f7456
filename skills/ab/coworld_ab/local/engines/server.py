"""The game and each of its players as plain processes on loopback, by the contract of every container game."""

import json
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException

from coworld_ab.local.engines.processes import Process, Supervisor
from coworld_ab.local.engines.table import (
    GAME_LOG,
    PLAYER_FAILURE,
    RESULTS,
    SEED_VARIABLE,
    Failure,
    Patience,
    Table,
    declared_failure,
)

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.02
_SECONDS_AFTER_A_CRASH = 2
"""A game that is ending can take its players down before it has written its results."""
_SECONDS_TO_LEAVE = 1
_QUIET_SECONDS = {True: 2, False: 10}
"""Some games linger. One is over when its files have not grown for so long, with a replay among them or without."""

_PORTS_IN_USE: set[int] = set()
_CHOOSING_A_PORT = threading.Lock()


@dataclass
class _Game:
    server: Process
    players: list[Process] = field(default_factory=list)
    ended: dict[int, datetime] = field(default_factory=dict)
    """When each player was first seen to have exited, the earliest first."""

    def note_exits(self) -> None:
        for slot, player in enumerate(self.players):
            if slot not in self.ended and player.poll() is not None:
                self.ended[slot] = datetime.now(UTC)

    def crashed(self, table: Table) -> int | None:
        """The first seat that exited with an error of its own."""
        failed = (slot for slot in self.ended if self.players[slot].returncode)
        return next((slot for slot in failed if not table.lost_its_connection(slot)), None)


class Server:
    def __init__(self, command: str, env: Mapping[str, str], supervisor: Supervisor, patience: Patience) -> None:
        self._command = command
        self._env = env
        self._supervisor = supervisor
        self._patience = patience

    def play(self, table: Table) -> Failure | None:
        began = time.monotonic()
        with ExitStack() as stack:
            port = _free_port()
            stack.callback(_PORTS_IN_USE.discard, port)
            game = _Game(self._start_the_game(table, port, stack))
            failure = self._wait_until_it_answers(game, port, began)
            if failure is None:
                game.players = [self._start_a_player(table, slot, port, stack) for slot in range(len(table.seats))]
                failure = self._wait_for_results(game, table, began)
                if failure is None:
                    self._wait_for_the_end(game, table, began)
                _write_the_status(game, table)
        return (declared_failure(table) or failure) if failure else None

    def close(self) -> None:
        """It keeps nothing between games."""

    def _start_the_game(self, table: Table, port: int, stack: ExitStack) -> Process:
        (table.out / "config.json").write_text(json.dumps(table.config), encoding="utf-8")
        files = {"CONFIG": "config.json", "RESULTS": RESULTS, "SAVE_REPLAY": "replay", "PLAYER_FAILURE": PLAYER_FAILURE}
        env = {f"COGAME_{what}_URI": (table.out / name).as_uri() for what, name in files.items()}
        env |= {"COGAME_HOST": _HOST, "COGAME_PORT": str(port), SEED_VARIABLE: str(table.seed)}
        stdout = stack.enter_context(table.log("game.stdout.log").open("wb"))
        stderr = stack.enter_context(table.log(GAME_LOG).open("wb"))
        return stack.enter_context(self._supervisor.running(self._command, {**self._env, **env}, stdout, stderr))

    def _start_a_player(self, table: Table, slot: int, port: int, stack: ExitStack) -> Process:
        player = table.seats[slot]
        address = f"ws://{_HOST}:{port}/player?slot={slot}&token={table.config['tokens'][slot]}"
        env = {
            **player.env,
            "COWORLD_PLAYER_WS_URL": address,
            "COGAMES_ENGINE_WS_URL": address,
            "COWORLD_PLAYER_ARTIFACT_UPLOAD_URL": (table.out / f"policy_artifact_{slot}.zip").as_uri(),
            SEED_VARIABLE: str(table.seed),
        }
        log = stack.enter_context(table.seat_log(slot).open("wb"))
        return stack.enter_context(self._supervisor.running(str(player.run), env, log))

    def _wait_until_it_answers(self, game: _Game, port: int, began: float) -> Failure | None:
        while not _is_healthy(port):
            if game.server.poll() is not None:
                return Failure("game_error", f"The game ended as it started, with exit code {game.server.returncode}.")
            hang = self._patience.hang(began)
            if hang:
                return Failure("game_unhealthy", f"The game never answered GET /healthz on COGAME_PORT. {hang.text}")
            time.sleep(_POLL_SECONDS)
        return None

    def _wait_for_results(self, game: _Game, table: Table, began: float) -> Failure | None:
        """A crash ends the game soon, since a server may wait minutes for a player that will never come."""
        while True:
            has_ended = game.server.poll() is not None
            game.note_exits()
            if table.has_results:
                return None
            slot = game.crashed(table)
            if has_ended and (game.server.returncode or slot is None):
                return Failure("game_error", f"The game ended with exit code {game.server.returncode}, and no results.")
            if slot is not None and (has_ended or _seconds_since(game.ended[slot]) > _SECONDS_AFTER_A_CRASH):
                code = game.players[slot].returncode
                return Failure("player_error", f"{table.seats[slot].name} ended with exit code {code}.", slot)
            hang = self._patience.hang(began)
            if hang and len(game.ended) == 1 and not table.lost_its_connection(*game.ended):
                (slot,) = game.ended
                return Failure("player_error", f"{table.seats[slot].name} left, and the game hung. {hang.text}", slot)
            if hang:
                return hang
            time.sleep(_POLL_SECONDS)

    def _wait_for_the_end(self, game: _Game, table: Table, began: float) -> None:
        """Until the game's files are whole, and its players have had a moment to leave."""
        sizes = None
        changed = time.monotonic()
        while game.server.poll() is None and not self._patience.hang(began):
            game.note_exits()
            now = [file.stat().st_size for file in (table.out / RESULTS, table.out / "replay") if file.exists()]
            if now != sizes:
                sizes = now
                changed = time.monotonic()
            if time.monotonic() - changed > _QUIET_SECONDS[len(now) == 2]:
                break
            time.sleep(_POLL_SECONDS)
        game.note_exits()
        over = time.monotonic()
        while len(game.ended) < len(game.players) and time.monotonic() - over < _SECONDS_TO_LEAVE:
            time.sleep(_POLL_SECONDS)
            game.note_exits()


def _free_port() -> int:
    """One that no other game of ours is about to bind."""
    with _CHOOSING_A_PORT:
        while True:
            with socket.socket() as probe:
                probe.bind((_HOST, 0))
                port: int = probe.getsockname()[1]
            if port not in _PORTS_IN_USE:
                _PORTS_IN_USE.add(port)
                return port


def _is_healthy(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(_HOST, port, timeout=1)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def _seconds_since(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def _write_the_status(game: _Game, table: Table) -> None:
    """As the platform's `player-status`, which tells a crash from an error that a player outlived."""
    players: list[dict[str, object]] = []
    for slot, player in enumerate(game.players):
        if slot in game.ended:
            ended = game.ended[slot].isoformat()
            players.append({"slot": slot, "state": "exited", "exit_code": player.returncode, "finished_at": ended})
        else:
            players.append({"slot": slot, "state": "running"})
    (table.out / "player_status.json").write_text(json.dumps({"players": players}), encoding="utf-8")

"""What a replay or an evaluation summary holds, as plain facts."""

import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from coworld_artifacts.episode_folder import differs_from_receipt
from coworld_shared.accounting import explain
from coworld_shared.blobs import Blob, compression
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.games.cogs_vs_clips import CogsVsClips
from coworld_shared.replays import find_replay, mettagrid, polyworld_header, replay_kind
from coworld_shared.replays.tape import read_tape
from coworld_shared.secrets import without_tokens
from coworld_shared.terminal import table
from coworld_shared.text import decode_output

Facts = dict[str, Any]

_NEEDS_EXPANDER = (
    "It holds inputs only: roles, positions and events need the game's expander (`build --expand-replay`)."
)


def inspect_file(path: Path) -> Facts:
    blob = _replay_in(path) if path.is_dir() or Blob(path).head(2) == b"PK" else Blob(path)
    if differs_from_receipt(blob.path):
        raise InputError(f"{blob} has been cut or changed since it was downloaded. Run the same fetch to repair it.")
    data = blob.read()
    head = decode_output(data[:65536])
    kind = replay_kind(data[:1024]) or replay_kind(head[:4096].encode(errors="replace"))
    if kind is None and '"mission_summary"' in head:
        kind = "evaluation_summary"
    if kind is None:
        fault = "starts with bytes that no known game writes"
        if not data:
            fault = "is empty"
        elif head.lstrip().startswith(("{", "[")):
            fault = "is JSON of another kind"
        raise InputError(
            f"{blob} {fault}. `inspect` reads Crewrift, among_them, "
            "MettaGrid, Polyworld and PaintArena replays, and Cogs vs Clips evaluation summaries. "
            "For another game's events, `build` its episodes, and use `query --recipe timeline`."
        )
    try:
        facts = _READERS[kind](data, str(blob))
        facts = {"kind": kind, "compression": compression(blob.stored(4)) or "none", "bytes": len(data), **facts}
        return dict(json.loads(json.dumps(facts), parse_constant=lambda _: None))
    except MALFORMED as error:
        raise InputError(f"{blob} starts as {kind}, but is cut short or damaged ({error}). Get it again.") from error


def _replay_in(path: Path) -> Blob:
    episodes = read_episodes(path).episodes
    if len(episodes) > 1:
        raise InputError(f"{path} holds {len(episodes)} episodes. Name one; the first created is {episodes[0].path}.")
    if (replay := find_replay(episodes[0].files)) is None:
        why = f"the game died ({explain(episodes[0].excluded or '')})" if episodes[0].dead else "it was not fetched"
        raise InputError(f"{path} has no replay: {why}.")
    return replay


def _tape(data: bytes, source: str) -> Facts:
    tape = read_tape(data, source)
    names = {join.slot: join.text for join in tape.joins}
    started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=tape.started_ms)
    return {
        "game": tape.game,
        "format_version": tape.format,
        "game_version": tape.game_version,
        "started_at": started.isoformat(timespec="seconds"),
        "ticks": tape.ticks,
        "seed": tape.config.get("seed"),
        "damage": tape.damage,
        "config": tape.config,
        "joins": [{"tick": join.tick, "slot": join.slot, "name": join.text} for join in tape.joins],
        "leaves": [{"tick": leave.tick, "slot": leave.slot} for leave in tape.leaves],
        "chat": [{**asdict(line), "name": names[line.slot]} for line in tape.chat],
        "note": f"Chat includes refused attempts. A file cut between records looks whole. {_NEEDS_EXPANDER}",
    }


def _polyworld(data: bytes, source: str) -> Facts:
    file_version, game_version, name = polyworld_header(data, source)
    note = (
        "It holds inputs only, and Cogs vs Clips ships no expander. For what the score and your policy's own log "
        "can give, see references/polyworld.md in the event-warehouse skill."
    )
    if not CogsVsClips.is_called(name):
        note = _NEEDS_EXPANDER
    return {"game": name, "format_version": file_version, "game_version": game_version, "note": note}


def _mettagrid(data: bytes, source: str) -> Facts:
    replay = mettagrid.Replay(json.loads(data))
    attributes, scores = replay.infos.get("attributes") or {}, dict(enumerate(replay.scores or []))
    return {
        "format_version": replay.document["version"],
        "ticks": replay.ticks,
        "tick_limit": attributes.get("max_steps"),
        "seed": attributes.get("seed"),
        "map_size": replay.document["map_size"],
        "objects": len(replay.objects),
        "junction_ownership": replay.ownership,
        "seats": [{"slot": n, "policy": name, "score": scores.get(n)} for n, name in enumerate(replay.policies)],
        "game_totals": {k: v for k, v in (replay.infos.get("game") or {}).items() if "junction" in k},
    }


def _paintarena(data: bytes, source: str) -> Facts:
    document = json.loads(data)
    config, scores = document["config"], document["results"]["scores"]
    return {
        "ticks": len(document["frames"]),
        "map_size": [config["width"], config["height"]],
        "config": without_tokens(config),
        "seats": [{"slot": n, "name": name, "score": scores[n]} for n, name in enumerate(document["player_names"])],
    }


def _summary(data: bytes, source: str) -> Facts:
    """The evaluator averages agent metrics over agents but sums them over episodes, and omits counters at zero."""
    scores, policies, stats = [], [], []
    for mission in json.loads(data)["missions"]:
        summary, where = mission["mission_summary"], {"mission": mission["mission_name"]}
        rewards = summary["per_episode_per_policy_avg_rewards"]
        scores += [where | {"episode": int(n), "scores": rewards[n]} for n in sorted(rewards, key=int)]
        for index, policy in enumerate(summary["policy_summaries"]):
            own = [episode[index] for episode in rewards.values() if episode[index] is not None]
            about = {"policy": index, "agents": policy["agent_count"], "episodes": len(own)}
            mean = sum(own) / len(own) if own else None
            policies.append(where | about | {"mean_score": mean, "action_timeouts": policy.get("action_timeouts", 0)})
            stats += [
                where
                | {"of": f"policy {index}, per agent and episode", "stat": key, "value": value / summary["episodes"]}
                for key, value in (dict.fromkeys(_USUAL_COUNTERS, 0) | policy["avg_agent_metrics"]).items()
            ]
        for bucket, label in (
            ("avg_game_stats", "game, at the end"),
            ("avg_time_averaged_game_stats", "game, mean over ticks"),
        ):
            stats += [where | {"of": label, "stat": key, "value": value} for key, value in summary[bucket].items()]
    note = "A counter's mean over ticks averages its running total; it is not a rate."
    return {"policies": policies, "scores": scores, "stats": stats, "note": note}


_USUAL_COUNTERS = (
    *("death", "junction.aligned_by_agent", "heart.gained", "action.noop.success", "action.move.failed"),
    *("status.max_steps_without_motion", "cell.unique_visited"),
)
_READERS: dict[str, Callable[[bytes, str], Facts]] = {
    "crewrift": _tape,
    "among_them": _tape,
    "polyworld": _polyworld,
    "mettagrid": _mettagrid,
    "paintarena": _paintarena,
    "evaluation_summary": _summary,
}


def as_text(facts: Facts, limit: int | None) -> list[str]:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else json.dumps(value)

    lists = {key: rows for key, rows in facts.items() if isinstance(rows, list) and all(type(r) is dict for r in rows)}
    lines = [f"{key}: {cell(value)}" for key, value in facts.items() if key not in lists and value not in (None, {})]
    for key, rows in lists.items():
        lines += ["", f"{key} ({len(rows)})"]
        if rows:
            lines += table(list(rows[0]), ([cell(value) for value in row.values()] for row in rows[:limit]))
        if limit and len(rows) > limit:
            lines.append(f"... cut at {limit}; pass --limit 0 for all.")
    return lines

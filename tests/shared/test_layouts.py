"""Every folder that users have, made as its writer's documentation describes it."""

import json
import shutil
import zipfile
import zlib
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.replays import find_replay
from support import BASE, GAMES, copy, load, write_episode

ONE, TWO = BASE / "ab_base-001", BASE / "ab_base-002"
ROW, RESULTS, REPLAY = load(ONE / "episode.json"), (ONE / "results.json").read_bytes(), (ONE / "replay.z").read_bytes()
ID = ROW["id"]


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return root


def bundle(path, status="success"):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", json.dumps({"ereq_id": ID, "status": status, "files": {}}))
        archive.writestr("results.json", RESULTS)
        archive.writestr("replay", REPLAY)
        archive.writestr("logs/game.log", "log")
    return path


def receipt(category, path, state="completed"):
    return json.dumps({"episode_request_id": ID, "artifact_id": f"x:{category}:None", "state": state, "path": path})


LEAGUE_RECORD = {
    "id": ID,
    "tags": {},
    "policy_results": [
        {"position": p["position"], "policy": {"id": "i", "name": p["policy_name"], "version": p["version"]}}
        for p in reversed(ROW["participants"])
    ],
}
OFFICIAL = [
    receipt("results", None, "pending"),
    '{"kind": "selector", "id": "xreq_gone", "state": "unavailable"}',
    receipt("results", f"{'a' * 64}/results.json"),
    receipt("replay", f"{'b' * 64}/replay.replay"),
    '{"kind": "artif',
]
LAYOUTS = {
    "older fetcher": (
        {"index.json": {"episodes": [{"id": ID}]}, "watch_state.json": {}, "t_e/episode.json": ROW}
        | {"t_e/results.json": RESULTS, "t_e/replay.json.z": REPLAY, "t_e/replay.json": zlib.decompress(REPLAY)},
        "rookie:v1",
    ),
    "older league record": ({"e/episode.json": LEAGUE_RECORD, "e/results.json": RESULTS, "e/r": REPLAY}, "rookie:v1"),
    "official download": (
        {"manifest.jsonl": "\n".join(OFFICIAL).encode(), f"{'a' * 64}/results.json": RESULTS}
        | {f"{'b' * 64}/replay.replay": REPLAY},
        "slot 0",
    ),
    "local run": (
        {"config.json": {"seed": 1}, "results.json": RESULTS, "replay": REPLAY, "logs/game.stdout.log": b"{"},
        "slot 0",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_opens_at_any_depth(tmp_path, name):
    files, subject = LAYOUTS[name]
    lay_out(tmp_path / "games" / "a b" / "é", files)
    (episode,) = read_episodes(tmp_path / "games").usable
    assert (episode.seats[0].policy, episode.seats[0].role, episode.seats[1].stats["kills"]) == (subject, "imposter", 2)
    assert find_replay(episode.files).read() == zlib.decompress(REPLAY)


def test_a_bundle_zip_and_a_zipped_folder(tmp_path):
    (episode,) = read_episodes(bundle(tmp_path / "b.zip")).usable
    assert (episode.id, find_replay(episode.files).stored()) == (ID, REPLAY)
    assert read_episodes(bundle(tmp_path / "f.zip", "failed")).accounting.excluded == {"failed": 1}
    for game in (ONE, TWO):
        copy(game, tmp_path / "games" / game.name)
    zipped = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "games")
    assert [episode.seats[0].policy for episode in read_episodes(zipped).usable] == ["rookie:v1"] * 2


def test_a_cut_zip_is_counted(tmp_path):
    path = bundle(tmp_path / "b.zip")
    path.write_bytes(path.read_bytes()[:-99])
    assert read_episodes(tmp_path).accounting.excluded == {"unreadable_zip": 1}


def test_replays_and_logs_alone_are_found_but_not_usable(tmp_path):
    other = load(TWO / "episode.json")["id"]
    index = [{"episode_request_id": id_, "status": "completed", "policy_version_ids": ["v"] * 8} for id_ in (ID, other)]
    lay_out(tmp_path / "r", {f"{ID}.replay": REPLAY, f"{other}.replay": REPLAY, "index.json": index})
    lay_out(tmp_path / "l", {f"{ID}-game.log": b"x", f"{ID}-policy_agent_0.log": b"y", ".downloads/z": b""})
    assert read_episodes(tmp_path).accounting.excluded == {"no_results": 2}


def test_one_episode_in_every_layout_at_once_counts_once(tmp_path):
    for name in ("older fetcher", "official download", "older league record"):
        lay_out(tmp_path / name, LAYOUTS[name][0])
    bundle(tmp_path / "b.zip")
    (tmp_path / "loop").symlink_to(tmp_path)
    (episode,) = read_episodes(tmp_path).episodes
    assert (episode.seats[0].policy, episode.game_version, episode.excluded) == ("rookie:v1", "934010b", None)


def test_local_runs_are_told_apart_by_their_replays(tmp_path):
    for folder, replay in (
        ("episode-0001", REPLAY),
        ("episode-0002", (TWO / "replay.z").read_bytes()),
        ("copy", REPLAY),
    ):
        lay_out(tmp_path / folder, {"results.json": RESULTS, "replay": replay})
    assert read_episodes(tmp_path).accounting.usable == 2


def test_replays_beside_metadata(tmp_path):
    for name, reward in (("g1", 2.5), ("g2", 4.0)):
        agents = [{"agent_id": 0}, {"agent_id": 1}, {"agent_id": 2, "policy_infos": [[0, {"policy_name": "starter"}]]}]
        replay = {"version": 4, "action_names": [], "objects": agents, "infos": {"episode_rewards": [reward] * 3}}
        files = {f"replays/{name}.json.z": zlib.compress(json.dumps(replay).encode())}
        lay_out(tmp_path, files | {f"metadata/{name}.json": {"our_agent_ids": [1], "our_avg_metrics": {}}})
    episodes = read_episodes(tmp_path).usable
    assert [(episode.id, episode.seats[0].score) for episode in episodes] == [("g1", 2.5), ("g2", 4.0)]
    assert [seat.policy for seat in episodes[0].seats] == ["slot 0", "ours", "starter"]


def test_a_lone_replay_that_holds_its_results_is_an_episode(tmp_path):
    shutil.copy(GAMES / "paintarena" / "pa02_greedy_sweep" / "replay.json.gz", tmp_path / "game.bin")
    assert [seat.score for seat in read_episodes(tmp_path / "game.bin").usable[0].seats] == [73, 11]


def test_results_alone_keep_their_id_wherever_their_folder_is_named_from(monkeypatch):
    for name in ("one", "twin"):
        Path("games", name).mkdir(parents=True)
        Path("games", name, "results.json").write_text('{"scores": [1, 0]}')
    ids = {episode.id for episode in read_episodes("games", Path("games").absolute()).episodes}
    monkeypatch.chdir("..")
    assert len(ids) == 2
    assert {episode.id for episode in read_episodes("repo/games").episodes} == ids


@pytest.mark.parametrize("path", ["games", "zipped.zip", "games/game-0000/results.json"])
def test_the_logs_of_an_episode_come_with_it(path):
    logs = write_episode(Path("games"), 0, ["a:v1", "b:v1"], {"scores": [1, 2]}) / "logs"
    logs.mkdir()
    (logs / "policy_agent_0.log").write_text(
        'Traceback (most recent call last):\n  File "p.py", line 3, in <module>\nKeyError: 1\n'
    )
    shutil.make_archive("zipped", "zip", "games")
    assert [seat.at_fault for seat in read_episodes(path).episodes[0].seats] == [True, False]

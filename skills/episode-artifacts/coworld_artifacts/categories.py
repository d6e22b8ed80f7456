"""The kinds of file that an episode has, by the platform's names, and where each is saved."""

FILE_NAMES = {
    "results": "results.json",
    "replay": "replay.replay",
    "events": "events",
    "error_info": "error_info.json",
    "game_logs": "logs/game.log",
    "player_logs": "logs/policy_agent_{slot}.log",
    "player_artifact": "artifacts/policy_artifact_{slot}.zip",
    "player_status": "player_status.json",
    "annotations": "logs/policy_annotations_{slot}.jsonl",
}
CATEGORIES = tuple(FILE_NAMES)
UNLISTED = ("player_status", "annotations")
"""These have routes of their own, and the download manifest refuses their names."""
LISTED = tuple(category for category in CATEGORIES if category not in UNLISTED)
PER_SEAT = ("player_logs", "player_artifact")
LOGS = ("game_logs", "player_logs")
EXPECTED = ("results", "replay")
"""Every completed episode has these, so a manifest that is silent about one has a gap."""

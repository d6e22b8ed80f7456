import re
import threading
import time
from pathlib import Path

import httpx
import pytest

from coworld_artifacts.download import Options, downloading
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow
from coworld_shared.platform.session import Session
from coworld_survey.dashboard import of_requests as module
from coworld_survey.dashboard.progress import Progress
from coworld_survey.dashboard.server import Dashboard
from support import SAMPLE, cli, error_of, load, request_body, spawn, write_duels, write_episode


@pytest.fixture
def page(browser):
    opened = browser.new_page(viewport={"width": 390, "height": 800})
    yield opened
    opened.close()


def first_page(*args):
    with spawn("dashboard", *args) as process:
        try:
            return httpx.get(process.stdout.readline().split()[-1], trust_env=False).text
        finally:
            process.kill()


def test_finished_is_never_served_beside_earlier_panels(serve, tmp_path, monkeypatch):
    sandbox = serve(faults={"straggler": 1})
    batch = sandbox.state.create(request_body())
    client = Client(Session(sandbox.url, None))
    heard = []
    scan = module.scan
    with downloading(client, tmp_path / "live", Options(("results",))) as download:
        dashboard = Dashboard(module.RequestsFeed(client, download, [batch.id], None, 0.1), 0.1)
        with dashboard.serve(0) as url:

            def scan_while_the_page_asks(folders):
                heard.append(httpx.get(f"{url}/state").json())
                return scan(folders)

            monkeypatch.setattr(module, "scan", scan_while_the_page_asks)
            batch.plays[0].ends = 0
            dashboard.follow(threading.Event())
            heard.append(httpx.get(f"{url}/state").json())
    assert [state["finished"] for state in (heard[0], heard[-1])] == [False, True]
    assert "3 of 4" in heard[0]["panels"]
    assert all("4 of 4" in state["panels"] for state in heard if state["finished"])


def test_a_page_left_open_ends_on_what_a_survey_of_the_same_games_says(page, serve):
    sandbox = serve(pace=3600)
    batches = [sandbox.state.create(request_body("rookie:v1", 4)) for _ in range(2)]
    ids = [batch.id for batch in batches]
    with spawn("dashboard", *ids, "--highlight", "rookie:v1", "--interval", 0.2) as process:
        try:
            page.goto(process.stdout.readline().split()[-1])
            for batch in batches:
                for play in batch.plays:
                    play.starts = play.ends = 0
                page.locator("#panels .rows > div", has_text=batch.id).get_by_text("4 of 4").wait_for()
            page.locator("#age", has_text="Finished").wait_for()
            live = page.locator("h1, .tiles").all_inner_texts()
        finally:
            process.kill()
    cli("fetch", *ids, "--out", "games")
    cli("survey", "games", "--highlight", "rookie:v1", "--out", "survey.html")
    assert len(live) > 1
    page.goto(Path("survey.html").absolute().as_uri())
    assert page.locator("h1, .tiles").all_inner_texts() == live


def duel(episodes):
    roster = [{"player": {"policy_ref": name}, "slot": slot} for slot, name in enumerate(["p:v1", "rival:v1"])]
    return {"target": {"league_name": "Duel"}, "roster": roster, "num_episodes": episodes}


def test_progress_counts_games_that_completed_dead_and_those_that_were_cancelled(serve, tmp_path):
    games = write_duels(tmp_path / "games", "p:v1", [1, None])
    write_episode(games, 2, ["p:v1", "rival:v1"], {"scores": [0, 0], "reason": "fault"})
    sandbox = serve(games)
    played = sandbox.state.create(duel(3))
    sandbox.state.switches.pace = 3600
    cancelled = sandbox.state.create(duel(2))
    for play in cancelled.plays:
        play.starts = play.ends = time.time() + 3600
    cli("request", "cancel", cancelled.id)
    assert "5 of 5, 2 died, 2 cancelled" in first_page(played.id, cancelled.id)


def test_the_headline_of_an_ab_is_about_our_two_versions(serve):
    sandbox = serve()
    ids = [sandbox.state.create(request_body(subject)).id for subject in ("rookie:v1", "rookie:v2")]
    headline = first_page(*ids).partition("<h1>")[2].partition("</h1>")[0]
    assert re.findall(r"\w+:v\d", headline) == ["rookie:v1", "rookie:v2"]


def test_a_mistyped_policy_and_two_games_are_refused_at_once(serve, tmp_path):
    sandbox = serve(SAMPLE, write_duels(tmp_path / "games", "p:v1", [1]), pace=3600)
    crewrift = sandbox.state.create(request_body()).id
    assert "Did you mean rookie:v1?" in error_of("dashboard", crewrift, "--highlight", "rokie:v1", code=2)
    assert "different games" in error_of("dashboard", crewrift, sandbox.state.create(duel(1)).id, code=2)


def test_an_update_keeps_sideways_scrolling(page, serve):
    sandbox = serve(faults={"straggler": 1})
    batch = sandbox.state.create(request_body(episodes=8))
    with spawn("dashboard", batch.id, "--interval", 0.2) as process:
        try:
            page.set_viewport_size({"width": 300, "height": 800})
            page.goto(process.stdout.readline().split()[-1])
            page.locator("#age", has_text="updated").wait_for()
            table = page.locator(".scroll:has(.heat)")
            assert table.evaluate("table => (table.scrollLeft = 20, table.scrollLeft)") == 20
            batch.plays[0].ends = 0
            page.locator("#age", has_text="Finished").wait_for()
            assert table.evaluate("table => table.scrollLeft") == 20
        finally:
            process.kill()


def test_a_game_whose_results_are_damaged_did_not_die():
    game = write_episode(Path("games"), 0, ["a:v1", "b:v1"], {"scores": [1, 2]})
    (game / "results.json").write_text("{")
    (episode,) = read_episodes("games").episodes
    assert (
        str(Progress.of([EpisodeRow.parse(load(game / "episode.json"))], {episode.id: episode}))
        == "1 of 1, 1 unreadable"
    )

import threading
from pathlib import Path

import httpx
import pytest

from coworld_artifacts.download import Options, downloading
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_survey import dashboard as module
from support import cli, request_body, require_program, spawn


@pytest.fixture
def page():
    chromium = require_program("chromium", "install Chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser.new_page()
        browser.close()


def test_finished_is_never_served_beside_earlier_panels(serve, tmp_path, monkeypatch):
    sandbox = serve(faults={"straggler": 1})
    batch = sandbox.state.create(request_body())
    client = Client(Session(sandbox.url, None))
    heard = []
    scan = module.scan
    with downloading(client, tmp_path / "live", Options(("results",))) as download:
        dashboard = module.Dashboard(client, download, [batch.id], None, 0.1)
        dashboard.refresh()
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

import contextlib
import importlib.util
import os
import threading
from pathlib import Path

import pytest

from coworld_artifacts.download import Options, downloading
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_survey.dashboard import Dashboard
from support import (
    BASE,
    CAND,
    GAMES,
    cli,
    cli_json,
    copy,
    edit,
    error_of,
    load,
    request_body,
    require_program,
    spawn,
    trace_rows,
    write_episode,
    write_trace,
)

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium", "install Chromium")
    if not importlib.util.find_spec("playwright"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Playwright: run `./run --group browser pytest`")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium, args=quiet)) as opened,
    ):
        yield opened


@pytest.fixture
def visit(browser):
    """Open a page at phone width. By the end, none may have logged an error, left the machine or run any markup."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda call: call.url.startswith(("file:", "data:", "http://127.0.0.1:")) or faults.append(call.url)
    )

    def go(address):
        page.goto(address if isinstance(address, str) else address.absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("img").count() == 0
        return page

    yield go
    page.close()
    assert faults == []


def renamed(game):
    seats = load(game / "episode.json")["participants"]
    edit(game / "episode.json", participants=[seats[0] | {"policy_name": MARKUP}, *seats[1:]])
    return game


def test_the_viewer_opens_at_a_tick_scrubs_plays_and_keeps_markup_as_text(visit, tmp_path):
    game, rows = renamed(copy(BASE / "ab_base-001", tmp_path / "g")), trace_rows(BASE / "ab_base-001")
    next(row for row in rows if row["key"] == "chat")["value"]["text"] = MARKUP
    write_trace(game, rows)
    (game / "replay.z").unlink()
    page = visit(cli_json("view", game, "--tick", 1115)["link"])
    assert page.inner_text("#clock").startswith("tick 1115 of")
    assert "blue kills cyan in Storage Deck" in page.inner_text("#timeline .now")
    assert page.inner_text("#seats .out").startswith("7 steady:v3")
    assert f"says: {MARKUP}" in page.inner_text("#timeline")
    assert MARKUP in page.inner_text("#seats")
    drawn = page.evaluate("document.getElementById('map').toDataURL()")
    page.locator("#scrubber").fill("1750")
    assert (page.inner_text("#clock")[:21], page.url[-10:]) == ("meeting 1 · tick 1750", "#tick=1750")
    assert page.evaluate("document.getElementById('map').toDataURL()") != drawn
    page.click("#play")
    page.locator("#clock").filter(has_not_text="tick 1750 ").wait_for()


@pytest.mark.parametrize(
    ("game", "words"),
    [("cogs-vs-clips/ab_candidate_s105", "aligns junction"), ("paintarena/pa02_greedy_sweep", "paints")],
)
def test_the_viewer_draws_the_other_games(visit, game, words):
    page = visit(cli_json("view", GAMES / game)["link"])
    page.locator("#timeline button", has_text=words).nth(3).click()
    assert words in page.inner_text("#timeline .now")


def test_what_cannot_be_drawn_says_why(games):
    assert "holds 3 episodes" in error_of("view", games, code=2)
    (games / "ab_base-001" / "trace-24.jsonl.zst").unlink()
    assert "--expand-replay" in error_of("view", games / "ab_base-001", code=2)


def test_the_survey_needs_no_script_and_leads_to_the_viewer(visit, games):
    for game in games.iterdir():
        renamed(game)
    cli("build", games)
    cli("survey", games, "--out", "my survey.html")
    page = visit(Path("my survey.html"))
    assert (page.locator("script").count(), page.inner_text("h1").startswith(MARKUP)) == (0, True)
    page.locator("a", has_text="Watch").first.click()
    page.wait_for_selector("#timeline button")


def test_sixty_policies_and_an_ab_report_fit_a_phone(visit, tmp_path):
    for n in range(120):
        write_episode(
            tmp_path / "g",
            n,
            [f"a-rather-long-policy-name-{(n * k) % 60}:v1" for k in (1, 7, 11)],
            {"scores": [n % 3, 1, 0]},
        )
    cli("survey", tmp_path / "g", "--out", "s.html")
    assert visit(Path("s.html")).locator(".heat tbody tr").count() == 12
    cli("ab", "compare", BASE, CAND, "--target", "kills", "--out", "ab.html")
    assert "is better than" in visit(Path("ab.html")).inner_text("h1")


def test_the_dashboard_command_follows_several_requests_to_the_end(visit, serve):
    sandbox = serve(pace=3600)
    batches = [sandbox.state.create(request_body(subject, 3, title=MARKUP)) for subject in ("rookie:v1", "rookie:v2")]
    with spawn("dashboard", *(batch.id for batch in batches), "--interval", 0.2) as process:
        try:
            page = visit(process.stdout.readline().split()[-1])
            assert (page.inner_text("h1"), page.inner_text("#panels").count(MARKUP)) == (
                "No usable game has finished yet.",
                2,
            )
            for play in sandbox.state.all_plays():
                play.starts = play.ends = 0
            page.locator("#age", has_text="Finished").wait_for()
            assert all(
                words in page.inner_text("#panels") for words in ("3 of 3", "As imposter", "Who beats whom", "Scores")
            )
        finally:
            process.kill()


def test_the_dashboard_outlasts_the_platform_going_away_and_says_how_old_it_is(visit, serve, tmp_path):
    sandbox, stop = serve(faults={"straggler": 1}), threading.Event()
    batch, client = sandbox.state.create(request_body()), Client(Session(sandbox.url, None, sleep=lambda seconds: None))
    with downloading(client, tmp_path / "live", Options(("results",))) as download:
        dashboard = Dashboard(client, download, [batch.id], None, 0.1)
        dashboard.refresh()
        follower = threading.Thread(target=dashboard.follow, args=(stop,))
        with dashboard.serve(0) as url:
            follower.start()
            try:
                page = visit(url)
                sandbox.state.switches.faults["server-error"] = 10**9
                page.locator("#age.stale", has_text="s old").wait_for()
                assert "3 of 4" in page.inner_text("#panels")
                batch.plays[0].ends = sandbox.state.switches.faults["server-error"] = 0
                page.locator("#age", has_text="Finished").wait_for()
                assert "4 of 4" in page.inner_text("#panels")
            finally:
                stop.set()
                follower.join()

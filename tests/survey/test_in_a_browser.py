import json
import re
import threading
from pathlib import Path

import pytest

from coworld_artifacts.download import Options, downloading
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session
from coworld_survey.dashboard.of_requests import RequestsFeed
from coworld_survey.dashboard.server import Dashboard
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
    spawn,
    trace_rows,
    write_episode,
    write_trace,
)

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)>"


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


@pytest.fixture
def crewrift(visit, sample_warehouse):
    return visit(cli_json("view", BASE / "ab_base-001", "--warehouse", sample_warehouse)["link"])


def written_on_the_map(page):
    """Each text that a redraw puts on the map, with its colour."""
    return dict(
        page.evaluate("""() => {
            const pen = document.getElementById("map").getContext("2d"), written = [];
            pen.fillText = (text) => written.push([String(text), pen.fillStyle]);
            dispatchEvent(new Event("resize"));
            delete pen.fillText;
            return written;
        }""")
    )


def test_a_phone_keeps_the_names_and_numbers_and_the_map_in_sight(crewrift):
    rooms = next(row for row in trace_rows(BASE / "ab_base-001") if row["key"] == "map_geometry")["value"]["rooms"]
    crewrift.locator("#timeline button").last.click()
    crewrift.evaluate("scrollTo(0, document.body.scrollHeight)")
    box = crewrift.locator("#map").bounding_box()
    assert 0 <= box["y"] < 800 - box["height"]
    words = {word for room in rooms for word in room["name"].split()}
    assert set(" ".join(written_on_the_map(crewrift)).split()) == words | set("01234567")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_legend_has_the_maps_own_colour_for_a_task(crewrift, scheme):
    geometry = next(row for row in trace_rows(BASE / "ab_base-001") if row["key"] == "map_geometry")["value"]
    task = max(geometry["tasks"], key=lambda task: task["y"])
    crewrift.emulate_media(color_scheme=scheme)
    crewrift.set_viewport_size({"width": 1300, "height": 900})
    crewrift.wait_for_function("() => document.getElementById('map').width > 600")
    pixel = "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data]"
    place = [(task["x"] + task["w"] / 2) / geometry["width"], (task["y"] + task["h"] / 2) / geometry["height"]]
    keys = {
        word: crewrift.locator("#legend span", has_text=word).locator("canvas").evaluate(pixel, [0.5, 0.5])
        for word in ("task", "vent")
    }
    assert crewrift.locator("#map").evaluate(pixel, place) == keys["task"] != keys["vent"]


@pytest.mark.parametrize("clicked", ["#timeline button", "#speed", "#scrubber", "#marks"])
def test_space_plays_and_pauses_whatever_was_clicked_last(crewrift, clicked):
    crewrift.locator(clicked).first.click()
    before = crewrift.inner_text("#clock")
    crewrift.keyboard.press("Space")
    crewrift.locator("#clock").filter(has_not_text=before).wait_for()
    crewrift.keyboard.press("Space")
    assert crewrift.inner_text("#play") == "Play"


def test_a_mark_can_be_clicked_arrows_step_and_the_browser_keeps_its_own_keys(crewrift):
    span = crewrift.locator("#marks").bounding_box()["width"] - 16
    crewrift.click("#marks", position={"x": 8 + span * 1115 / 3544 - 4, "y": 12})
    assert crewrift.url.endswith("#tick=1115")
    assert "blue kills cyan" in crewrift.inner_text("#timeline .now")
    crewrift.keyboard.press("ArrowRight")
    left_alone = """(key) => document.body.dispatchEvent(
        new KeyboardEvent("keydown", {key: "ArrowLeft", [key]: true, bubbles: true, cancelable: true}))"""
    assert all(crewrift.evaluate(left_alone, key) for key in ("altKey", "metaKey", "ctrlKey"))
    assert crewrift.url.endswith("#tick=1116")


def test_a_game_from_a_survey_says_why_and_shows_what_the_reason_speaks_of(visit, sample_warehouse):
    flags = ("--warehouse", sample_warehouse, "--highlight", "rookie:v1", "--out", "my survey.html")
    pick = next(pick for pick in cli_json("survey", BASE, *flags)["watch"] if pick["kind"] == "slow_kill")
    page = visit(Path("my survey.html"))
    page.locator(f"a[href*='{pick['episode_id']}'][href$='#tick={pick['tick']}']").first.click()
    assert pick["reason"] in page.inner_text("#reason")
    assert Path(pick["folder"]).name in page.inner_text(".kicker")
    assert re.fullmatch(r"crew tasks: \d+ of 48", page.inner_text("#score"))
    waited = int(re.sub(r"\D", "", pick["reason"]))
    page.locator("#scrubber").fill(str(pick["tick"] + 239))  # the tick before the kill
    (ours,) = page.locator("#seats .ours").all_inner_texts()
    assert ours.startswith("0 rookie:v1")
    assert f"kill ready for {waited - 1:,} ticks" in ours
    page.click("#moment")
    assert page.url.endswith(f"#tick={pick['tick']}")
    page.go_back()
    assert page.url.endswith("my%20survey.html")


@pytest.mark.parametrize(
    ("game", "words", "digits"),
    [("cogs-vs-clips/ab_candidate_s105", "aligns junction", 2), ("paintarena/pa02_greedy_sweep", "paints", 0)],
)
def test_the_other_games_have_numbered_players_and_a_running_score(visit, game, words, digits):
    page = visit(cli_json("view", GAMES / game)["link"])
    scores = load(GAMES / game / "results.json")["scores"]
    line = page.locator("#timeline button", has_text=words).nth(3)
    line.click()
    assert line.inner_text() == page.inner_text("#timeline .now")
    junctions = re.findall(r"junction (\d+)", line.inner_text())
    assert {*map(str, range(len(scores))), *junctions} <= written_on_the_map(page).keys()
    assert float(page.inner_text("#score b")) < scores[0]
    page.locator("#scrubber").fill(page.get_attribute("#scrubber", "max"))
    assert page.inner_text("#score b") == f"{scores[0]:.{digits}f}"


def test_paintarena_opens_with_its_players_on_the_board_and_ours_marked(visit):
    page = visit(cli_json("view", GAMES / "paintarena/pa02_greedy_sweep", "--highlight", "greedy")["link"])
    assert written_on_the_map(page).keys() == {"0", "1"}
    assert page.inner_text("#seats .ours").startswith("0 greedy:v1")


@pytest.mark.parametrize(("width", "height"), [(844, 390), (667, 331), (375, 500)])
def test_on_a_short_or_sideways_phone_the_map_and_the_timeline_are_seen_together(crewrift, width, height):
    crewrift.set_viewport_size({"width": width, "height": height})
    crewrift.evaluate("dispatchEvent(new Event('resize'))")
    scroll = "list.scrollIntoView({block: 'end'})" if width > height else "scrollTo(0, document.body.scrollHeight)"
    crewrift.locator("#timeline").evaluate(f"list => {scroll}")
    player, the_map, lines = (crewrift.locator(part).bounding_box() for part in ("#player", "#map", "#timeline"))
    assert min(the_map["y"], lines["y"]) >= 0
    assert lines["x"] >= player["x"] + player["width"] or lines["y"] >= player["y"] + player["height"]


def test_a_seats_number_is_dark_on_yellow_and_light_on_blue(crewrift):
    crewrift.locator("#scrubber").fill("1000")
    written = written_on_the_map(crewrift)
    assert (written["5"], written["1"]) == ("#000000", "#ffffff")


def test_a_game_with_events_and_no_map_has_its_timeline(visit, tmp_path):
    game = write_episode(tmp_path / "g", 0, [f"{MARKUP}:v1", "b:v1"], {"scores": [0, 1]})
    events = [{"round": 1, "kind": "argue", "seat": 0, "says": MARKUP}, {"round": 1, "kind": "object", "seat": 1}]
    (game / "events.json").write_text(json.dumps([*events, {"round": 3, "kind": MARKUP}]))
    Path("why.json").write_text(json.dumps({game.name: MARKUP}))
    cli("build", game)
    cli("survey", game, "--reasons", "why.json", "--out", "s.html")
    page = visit(next(Path("s-games").iterdir()))
    lines = page.locator("#timeline button span")
    assert lines.all_inner_texts() == [f"seat 0 argue: says {MARKUP}", "seat 1 object", MARKUP]
    assert MARKUP in page.inner_text("#reason")
    lines.first.click()
    assert (page.inner_text("#clock"), page.locator("#map").count()) == ("tick 1, shown up to 3", 0)
    assert "argue" in page.inner_text("#timeline .now")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#clock") == "tick 2, shown up to 3"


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
    page = visit(Path("s.html"))
    assert page.locator(".heat tbody tr").count() == 12
    is_seen = """end => {
        const [inner, outer] = [end, end.closest("th")].map((part) => part.getBoundingClientRect());
        return end.textContent.endsWith(":v1") && inner.right <= outer.right && inner.top >= outer.top;
    }"""
    assert [end.evaluate(is_seen) for end in page.locator(".heat .name > :last-child").all()] == [True] * 24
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
        dashboard = Dashboard(RequestsFeed(client, download, [batch.id], None, 0.1), 0.1)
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

"""The skills and the README, as an agent meets them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from coworld_bundle.cli import main
from imports import PROJECT
from support import BASE, CAND, COMMAND, ROOT, SAMPLE, cli_json, copy, load, request_body, require_program

SKILLS = sorted(ROOT.glob("skills/*/SKILL.md"))
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *SKILLS, *ROOT.glob("skills/*/references/*.md")]
each_skill = pytest.mark.parametrize("page", SKILLS, ids=lambda page: page.parent.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def follow(page, names, after=lambda words, said: None):
    """Run each command that a page shows, in order. `names` fills in its capitals."""
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    assert lines
    for line in lines:
        known = {"SKILL": page.parent} | names
        typed = shlex.split(line, comments=True)
        words = [re.sub(r"\b[A-Z_]+(?=/|$)", lambda m, known=known: str(known.get(m[0], m[0])), word) for word in typed]
        if words[:2] == ["./run", "pytest"]:
            continue  # this is it
        start = {("uv", "run"): [sys.executable], ("./run", "coworld-skills"): COMMAND}[tuple(words[:2])]
        with subprocess.Popen([*start, *words[2:]], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            if words[-1] == "sandbox" or "dashboard" in words[2]:  # these serve until they are stopped
                said = run.stdout.readline()
                run.kill()
                assert "http://127.0.0.1:" in said, line
                continue
            said, errors = run.communicate()
        assert run.returncode == 0, f"{line}\n{said}{errors}"
        after(words, said)
        # The command that is suggested next is spelled as the skill spells it.
        for script in re.findall(r"uv run (\S+\.py)", said):
            assert Path(script).exists()
            assert "bundle" not in Path(script).parts or not words[2].startswith(f"{page.parent}/scripts")


def skill(name):
    return ROOT / "skills" / name / "SKILL.md"


def handle():
    Path("mine.json").write_text(json.dumps(request_body()))
    return cli_json("request", "create", "mine.json")["handle"]


@pytest.fixture
def painter(monkeypatch):
    """The example as the user's repository, with a second version of its player."""
    require_program("coworld", "run the tests with `--group sdk`")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(ROOT / "examples/painter", Path(), dirs_exist_ok=True)
    with Path("play.toml").open("a") as file:
        file.write('[players.other]\nrun = "python rivals.py"\nenv = { STYLE = "sweeper" }')
    return {"PLAYER": "painter", "OLD_PLAYER": "painter", "NEW_PLAYER": "other"}


@pytest.mark.slow
def test_the_readme(serve, docker):
    serve()
    follow(ROOT / "README.md", {})
    assert Path("../my-player/.claude/skills/ab/SKILL.md").exists()


@pytest.mark.slow
def test_experience_requests(serve, docker):
    serve(pace=0.2)
    names = {}
    follow(
        skill("experience-requests"),
        names,
        lambda _, said: names.update(("HANDLE", h) for h in re.findall(r"batch_\w+", said)),
    )
    assert load(Path("body.json"))["num_episodes"] == 14


def test_episode_artifacts(serve, docker):
    serve()
    follow(skill("episode-artifacts"), {"HANDLE": handle(), "EPISODE": BASE / "ab_base-001"})
    assert len(list(Path("episodes").glob("*/results.json"))) == 10


@pytest.mark.slow
def test_event_warehouse(serve):
    serve()
    names = {"EPISODES": SAMPLE, "EPISODE": BASE / "ab_base-001", "HANDLE": handle()}

    def remember(words, said):
        for folder in Path().glob(".coworld-skills/warehouses/*"):
            names.setdefault("WAREHOUSE", folder)

    follow(skill("event-warehouse"), names, remember)


@pytest.mark.slow
def test_survey(serve, painter):
    serve()
    follow(skill("survey"), {"EPISODES": BASE, "EPISODE": BASE / "ab_base-001", "HANDLE": handle()} | painter)


@pytest.mark.slow
def test_ab(serve, painter):
    serve()
    Path("finding.md").write_text("It hunts at once.")
    names = {"EARLIER_GAMES": BASE, "BASE_DIR": BASE, "CAND_DIR": CAND} | painter
    follow(skill("ab"), names, lambda *_: names.update(("RUN_FOLDER", f.parent) for f in Path().rglob("ledger.json")))
    assert "It hunts at once." in (names["RUN_FOLDER"] / "report.html").read_text()


@pytest.mark.slow
def test_tune(serve, painter):
    serve()
    Path("tune.toml").write_text('upload = "false"\n' + Path("tune.toml").read_text())
    heard = []
    follow(skill("tune"), {"LEAGUE": "Crewrift", "BEST_VERSION": "rookie:v1"}, lambda _, said: heard.append(said))
    assert [said.split()[:2] for said in heard[1:]] == [["A", "local"], ["Would", "tune"]]


@pytest.mark.slow
def test_experiment():
    heard = []

    def fill_in_the_blanks(words, said):
        heard.append(said)
        if "new" in words:
            path, answers = Path("slow-kill.json"), iter(range(99))
            text = re.sub('""', lambda _: f'"Answer {next(answers)}."', path.read_text())
            path.write_text(re.sub(r'"predictions": \{.*\}', blocks(skill("experiment"), "json")[0].strip(), text))

    follow(skill("experiment"), {"EPISODES": SAMPLE}, fill_in_the_blanks)
    assert heard[-1].startswith("CONFIRMED")


@pytest.mark.slow
def test_refit(tmp_path):
    require_program("nim", "install Nim")
    copy(SAMPLE, Path("episodes"))
    for folder in ("player", "engine"):
        Path(folder).mkdir()
    Path("refit.toml").write_text(blocks(skill("refit"), "toml")[0] + "min_games = 40")
    Path("check.py").write_text("open('player/suspicion_weights.json').read()")
    Path("probe.nim").write_text("echo 24")
    vendored = []
    follow(skill("refit"), {"ENGINE_CHECKOUT": "engine"}, lambda *_: vendored.append(any(Path("player").iterdir())))
    assert vendored == [False, False, True, False, False]  # status, dry run, vendor, rollback, probe


@each_skill
def test_a_skill_announces_itself_shares_the_agreement_and_hands_over(page):
    text, name = page.read_text(), page.parent.name
    about = yaml.safe_load(text.split("---")[1])
    assert about["name"] == name
    assert re.search(r'Coworld.*Use when .*"', about["description"])
    assert f'Say first: "Using the {name} skill' in text
    block = (ROOT / "bundle/coworld_bundle/vendoring/agents_block.md.j2").read_text()
    assert re.search(r"\*\*Working agreement.*?\n\n", block, re.DOTALL)[0] in text
    assert any(f"**{other.parent.name}**" in text for other in SKILLS if other != page)
    assert len(text.splitlines()) <= 140


def test_the_plugin_is_this_version():
    plugin = load(ROOT / ".claude-plugin" / "plugin.json")
    assert [plugin[key] for key in ("name", "version")] == [PROJECT["project"][key] for key in ("name", "version")]
    assert load(ROOT / ".claude-plugin" / "marketplace.json")["plugins"][0]["name"] == plugin["name"]


def flags_of(command):
    own = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere_and_every_flag_exists(page):
    text = page.read_text()
    for path, _, anchor in (link.partition("#") for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"]+)', text)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    of_other_programs = {
        "--help",
        "--group",
        "--concurrency",
        "--format",
        "--with",
        "--platform",
        "--name",
        "--force",
        "--cached",
    }
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text)) <= flags_of(main) | of_other_programs

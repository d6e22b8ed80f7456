import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from coworld_bundle.vendoring import install
from support import ROOT, cli, cli_json, contents, error_of, spawn

HOME = Path("tools/coworld-skills")
SKILLS = sorted(path.parent.name for path in ROOT.glob("skills/*/SKILL.md"))
RULE = "skills/ab/coworld_ab/rules/planned.py"


def upgrade_to(monkeypatch, changes):
    files = {name: content for name, content in (install.bundle_files() | changes).items() if content is not None}
    monkeypatch.setattr(install, "bundle_files", lambda: files)


def test_a_new_project_gets_the_bundle_the_links_and_its_documents(serve):
    serve()
    assert cli_json("vendor", ".", "--dry-run")["written"]
    assert [path.name for path in Path().iterdir()] == [".git"]
    cli("vendor", ".", "--league", "crewrift")
    files = contents(HOME)
    assert sum(map(len, files.values())) < 3_000_000
    assert not [name for name in files if re.search(r"tests/|__pycache__|replay\.z|trace-|episode\.json", name)]
    for folder in (".claude/skills", ".agents/skills"):
        links = {path.name: str(path.readlink()) for path in Path(folder).iterdir()}
        assert links == {skill: f"../../{HOME}/skills/{skill}" for skill in SKILLS}
    assert Path("user_preferences.md").read_bytes() == (ROOT / "user_preferences.md").read_bytes()
    assert "Entering a league is their call alone." in Path("AGENTS.md").read_text()
    for words in ("## Strategy now", "League: Crewrift", "`platform-hosted`", "coworld upload-policy IMAGE", "logs/"):
        assert words in Path("README.md").read_text()
    before = contents(Path())
    assert "is up to date" in cli("vendor", ".").stdout
    assert contents(Path()) == before


def test_an_upgrade_replaces_what_is_ours_and_keeps_every_edit(monkeypatch):
    cli("vendor", ".")
    theirs = [
        "README.md",
        "user_preferences.md",
        HOME / "LICENSE",
        HOME / RULE,
        HOME / "docs/sandbox.md",
        HOME / "notes.txt",
    ]
    for path in map(Path, theirs):
        path.write_text("mine")
    (HOME / "run").write_bytes((HOME / "run").read_bytes().replace(b"\n", b"\r\n"))  # git's doing, and no edit
    upgrade_to(monkeypatch, {RULE: b"new", "run": b"#!new", "docs/sandbox.md": None, "docs/formats.md": None})
    result = cli_json("vendor", ".")
    assert {Path(path).read_text() for path in theirs} == {"mine"}
    assert (result["written"], result["removed"]) == (
        [f"{HOME}/run", f"{HOME}/{RULE}.new"],
        [f"{HOME}/docs/formats.md"],
    )
    assert sorted(result["kept"]) == [f"{HOME}/{name}" for name in ("LICENSE", "docs/sandbox.md", RULE)]
    upgrade_to(monkeypatch, {RULE: b"newer"})
    cli("vendor", ".")
    assert ((HOME / RULE).read_text(), (HOME / f"{RULE}.new").read_text()) == ("mine", "newer")


def test_an_upgrade_that_is_cut_short_is_not_mistaken_for_edits(monkeypatch):
    cli("vendor", ".")
    upgrade_to(monkeypatch, {RULE: b"2", "LICENSE": b"2", "docs/formats.md": None})
    with monkeypatch.context() as patch:
        patch.setattr(install.os, "removedirs", interrupt)
        cli("vendor", ".", code=1)
    upgrade_to(monkeypatch, {RULE: b"3", "LICENSE": b"3"})
    assert cli_json("vendor", ".")["kept"] == {}
    assert (HOME / RULE).read_text() == "3"


def interrupt(path):
    raise KeyboardInterrupt


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_only_our_block_of_agents_md_is_ever_changed(monkeypatch, encoding):
    Path("CLAUDE.md").write_bytes(mine := "# Règles\r\nBe kind.".encode(encoding))
    (agents := Path("AGENTS.md")).symlink_to("CLAUDE.md")
    cli("vendor", ".")
    assert agents.is_symlink()
    assert agents.read_bytes().startswith(mine)
    agents.write_bytes((agents.read_bytes().decode(encoding) + "Après.\r\n").encode(encoding))
    upgrade_to(monkeypatch, {"skills/zebra/SKILL.md": b""})
    cli("vendor", ".")
    text = agents.read_bytes().decode(encoding)
    assert re.fullmatch(r"# Règles\r\nBe kind\.\r\n\r\n<!--.*zebra.*end -->\r\nAprès\.\r\n", text, re.DOTALL)
    assert (text.count("begin -->"), text.count("\n")) == (1, text.count("\r\n"))
    agents.write_bytes(edited := text.replace("zebra", "my words").encode(encoding))
    assert "AGENTS.md" in cli_json("vendor", ".")["kept"]
    assert agents.read_bytes() == edited


def test_someone_elses_skill_or_folder_is_never_replaced(tmp_path):
    Path(".claude/skills/survey").mkdir(parents=True)
    Path(".claude/skills/survey/SKILL.md").write_text("theirs")
    Path(".claude/skills/ab").symlink_to("gone")
    Path(".agents").symlink_to(tmp_path / "home")
    Path("Readme.rst").write_text("theirs")
    assert sorted(cli_json("vendor", ".")["kept"]) == [".agents/skills", ".claude/skills/ab", ".claude/skills/survey"]
    assert contents(Path(".claude/skills/survey")) == {"SKILL.md": b"theirs"}
    assert not list((tmp_path / "home").iterdir())
    assert not Path("README.md").exists()
    (tmp_path / "other" / HOME / "src").mkdir(parents=True)
    assert "`vendor` did not make it" in error_of("vendor", tmp_path / "other", code=2)
    assert "within coworld-skills itself" in error_of("vendor", ROOT, "--dry-run", code=2)


def test_without_links_the_skills_are_copied_and_still_find_the_bundle(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(Path, "symlink_to", refuse)
        cli("vendor", ".")
    assert cli_json("vendor", ".")["written"] == []
    pages = list(Path(".claude/skills").rglob("*.md"))
    paths = [
        (page, path) for page in pages for path in re.findall(r"(?:\]\(|SKILL/)((?!http)[\w./-]+)", page.read_text())
    ]
    assert len(paths) > 50
    assert [(page, path) for page, path in paths if not (page.parent / path).exists()] == []
    where = "import runpy, sys; runpy.run_path(sys.argv[1]); print(sys.modules['coworld_ab'].__file__)"
    found = subprocess.check_output([sys.executable, "-c", where, ".agents/skills/ab/scripts/ab.py"], text=True)
    assert Path(found.strip()).is_relative_to(HOME.absolute())


def test_copy_replaces_our_links_and_the_stubs_that_git_leaves_of_them():
    cli("vendor", ".")
    stub, bundle = Path(".claude/skills/ab"), contents(HOME / "skills")
    target = str(stub.readlink())
    stub.unlink()
    stub.write_text(target)
    assert cli_json("vendor", ".", "--copy")["kept"] == {}
    assert [path.is_dir() and not path.is_symlink() for path in Path().glob(".*/skills/*")] == [True] * 16
    assert contents(HOME / "skills") == bundle


@pytest.mark.slow
def test_the_vendored_copy_runs_the_demo_and_cannot_launder_an_edit_by_vendoring_itself():
    cli("vendor", ".")
    launcher = [sys.executable, HOME / "bundle/scripts/coworld_skills.py"]
    said = subprocess.check_output([*launcher, "demo"], text=True)
    assert "IMPROVED: rookie:v2 is better than rookie:v1 on kills, which went from 0.96 to 1.96." in said
    (HOME / "LICENSE").write_text("mine")
    Path(".claude/skills/ab").unlink()
    subprocess.run([*launcher, "vendor", "."], check=True)
    assert Path(".claude/skills/ab/SKILL.md").exists()
    assert list(cli_json("vendor", ".")["kept"]) == [f"{HOME}/LICENSE"]


def test_two_runs_at_once_both_succeed_and_one_does_the_work():
    runs = [spawn("vendor", "player", "--json") for _ in range(2)]
    answers = [run.communicate() for run in runs]
    assert [run.returncode for run in runs] == [0, 0], answers
    assert sorted(bool(json.loads(out)["written"]) for out, _ in answers) == [False, True]

"""Writing the bundle into a repository, again and again, without ever overwriting what somebody else wrote.

A receipt holds the digest of everything that we wrote. What still matches it is ours to replace; the rest is theirs.
"""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from coworld_bundle.runtime import Runtime
from coworld_bundle.vendoring.contents import ROOT, Files, bundle_files, copied_skill, relative, skill_names
from coworld_shared.errors import InputError
from coworld_shared.files import PREFERENCES_FILE, data_dir, locked, replacing
from coworld_shared.pages import render
from coworld_shared.records import Format
from coworld_shared.terminal import shown

HOME = "tools/coworld-skills"
AGENT_FOLDERS = (".claude/skills", ".agents/skills")

_RECEIPT_FILE = f"{HOME}/.vendored.json"
_BEGIN, _END, _BLOCK_KEY = "<!-- coworld-skills:begin -->", "<!-- coworld-skills:end -->", "AGENTS.md#coworld-skills"
_TEMPLATES = Path(__file__).parent


@dataclass(frozen=True)
class Receipt:
    files: dict[str, list[str]]
    """For each file, the digests that are ours."""


_RECEIPT = Format("vendor", Receipt)


@dataclass
class Changes:
    """Paths are relative to the repository."""

    repo: Path
    write: Files = field(default_factory=dict)
    link: dict[str, str] = field(default_factory=dict)
    unlink: list[str] = field(default_factory=list)
    """Our own links, or what git leaves of them on Windows, that make way for something else."""
    remove: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    """What was left alone, and why."""
    before: dict[str, list[str]] = field(default_factory=dict)
    after: dict[str, list[str]] = field(default_factory=dict)
    """The receipt's `files`."""


def install(repo: Path, runtime: Runtime | None, *, copy: bool, dry_run: bool) -> Changes:
    """A second run waits for the first, and only then looks at what is left to do."""
    repo = repo.resolve()
    files = bundle_files()
    if repo == ROOT or any(repo.is_relative_to(ROOT / name.partition("/")[0]) for name in files):
        raise InputError(f"{shown(repo)} is within coworld-skills itself. Give the root of your player's repository.")
    if dry_run:
        return _changes_for(repo, files, runtime, copy=copy)
    with locked(data_dir("vendor", project=repo)):
        made = _changes_for(repo, files, runtime, copy=copy)
        _carry_out(made)
    return made


def _changes_for(repo: Path, files: Files, runtime: Runtime | None, *, copy: bool) -> Changes:
    home = repo / HOME
    receipt = repo / _RECEIPT_FILE
    is_source = home.resolve() == ROOT
    if (
        not (is_source or receipt.exists())
        and home.exists()
        and any(not _is_scratch(entry) for entry in home.iterdir())
    ):
        raise InputError(f"{shown(home)} exists, and `vendor` did not make it. Move it away, or run its own `vendor`.")
    earlier = _RECEIPT.load(receipt)
    made = Changes(repo, before=earlier.files if earlier else {})
    if is_source:  # the copy cannot upgrade itself, and its edits must not be taken for ours
        made.after = {name: digests for name, digests in made.before.items() if name.startswith(f"{HOME}/")}
    wanted = {} if is_source else {f"{HOME}/{name}": content for name, content in files.items()}
    wanted |= _skills(made, files, copy=copy or not _can_link(repo))
    for name, content in wanted.items():
        _plan_file(made, name, content)
    _plan_agents(made, files)
    for name in sorted(made.before.keys() - made.after.keys() - {_BLOCK_KEY}):
        is_linked = name.startswith(AGENT_FOLDERS) and (repo / name).resolve().is_relative_to(home)
        is_ours = name.startswith((f"{HOME}/", *AGENT_FOLDERS)) and ".." not in Path(name).parts and not is_linked
        if is_ours and (repo / name).is_file():
            if _digest((repo / name).read_bytes()) in made.before[name]:
                made.remove.append(name)
            else:
                made.kept[name] = "you edited it, and this version no longer has it"
    if not os.path.lexists(repo / PREFERENCES_FILE):
        made.write[PREFERENCES_FILE] = files[PREFERENCES_FILE]
    if not any(entry.name.lower().startswith("readme") for entry in (repo.iterdir() if repo.exists() else ())):
        made.write["README.md"] = _text("player_readme.md.j2", name=repo.name, runtime=runtime).encode()
    return made


def _carry_out(made: Changes) -> None:
    """The receipt first accepts both the old and the new, so that after a kill neither looks like an edit."""
    receipt = made.repo / _RECEIPT_FILE
    if made.write or made.remove:
        both = {
            name: sorted({*made.before.get(name, ()), *made.after.get(name, ())}) for name in made.before | made.after
        }
        _RECEIPT.save(receipt, Receipt(both))
    for name in made.unlink:
        (made.repo / name).unlink()
    for name, content in made.write.items():
        path = (made.repo / name).resolve()  # AGENTS.md is often a link
        with replacing(path) as scratch:
            scratch.write_bytes(content)
            if content.startswith(b"#!"):
                scratch.chmod(0o755)
            elif path.exists():
                shutil.copymode(path, scratch)
    for name in made.remove:
        (made.repo / name).unlink()
        with contextlib.suppress(OSError):
            os.removedirs((made.repo / name).parent)
    for name, target in made.link.items():
        (made.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (made.repo / name).symlink_to(target, target_is_directory=True)
    if made.write or made.remove or made.before != made.after:
        _RECEIPT.save(receipt, Receipt(dict(sorted(made.after.items()))))


def _skills(made: Changes, files: Files, *, copy: bool) -> Files:
    """Plan the links, and return the copies."""
    copies, home = Files(), made.repo / HOME
    # One of the two folders may be a link to the other.
    for real, folder in {(made.repo / folder).resolve(): folder for folder in AGENT_FOLDERS}.items():
        if not real.is_relative_to(made.repo) or any(path.is_file() for path in (real, real.parent)):
            made.kept[folder] = "it is not a folder of this repository, so no skill was put there"
            continue
        for skill in skill_names(files):
            name, path, target = f"{folder}/{skill}", real / skill, home / "skills" / skill
            was_copied = f"{name}/SKILL.md" in made.before and not path.is_symlink()
            is_stub = path.is_file() and path.read_bytes() == relative(target, real).encode()
            if gives_way := is_stub or (copy and path.is_symlink() and path.resolve() == target.resolve()):
                made.unlink.append(name)
            is_free = gives_way or not os.path.lexists(path)
            if (was_copied and not gives_way) or (copy and is_free):
                copies |= {f"{name}/{inside}": text for inside, text in copied_skill(files, skill, path, home).items()}
            elif is_free:
                made.link[relative(path, made.repo)] = relative(target, real)
            elif path.resolve() != target.resolve():
                made.kept[name] = f"another skill has that name; ours is in {HOME}/skills/{skill}"
    return copies


def _plan_file(made: Changes, name: str, content: bytes) -> None:
    path, ours, new = made.repo / name, made.before.get(name, []), _digest(content)
    is_there = path.exists() and not name.startswith(tuple(f"{link}/" for link in made.unlink))
    now = _digest(path.read_bytes()) if is_there else None
    made.after[name] = [new]
    if now is None or (now != new and now in ours):
        made.write[name] = content
    elif now != new:
        made.kept[name] = "you edited it"
        if new not in ours:
            made.kept[name] += f", and this version changes it too; merge {path.name}.new, or delete yours and rerun"
            beside = made.repo / f"{name}.new"
            if not beside.exists() or _digest(beside.read_bytes()) in ours:
                made.write[f"{name}.new"] = content


def _plan_agents(made: Changes, files: Files) -> None:
    """Only the marked block is ours. The rest keeps its bytes, whatever its encoding and line ends."""
    path = made.repo / "AGENTS.md"
    data = path.read_bytes() if path.exists() else b""
    # Latin-1 keeps every byte of any encoding but UTF-16, and our block is ASCII.
    detected = chardet.detect(
        data,
        include_encodings=["utf-16-le", "utf-16-be", "latin-1"],
        empty_input_encoding="latin-1",
        no_match_encoding="latin-1",
    )
    encoding = detected["encoding"] or "latin-1"
    text = data.decode(encoding, errors="surrogatepass")
    newline = "\r\n" if "\r\n" in text else "\n"
    block = f"{_BEGIN}\n{_text('agents_block.md.j2', home=HOME, skills=skill_names(files))}{_END}"
    made.after[_BLOCK_KEY] = [_digest(block.encode())]
    found = re.search(f"{_BEGIN}.*?{_END}", text, re.DOTALL)
    if _BEGIN not in text and _END not in text:
        gap = "" if not text.strip("\ufeff") else newline if text.endswith("\n") else newline * 2
        updated = f"{text}{gap}{block.replace(chr(10), newline)}{newline}"
    elif found and _digest(found[0].encode()) in (*made.before.get(_BLOCK_KEY, ()), *made.after[_BLOCK_KEY]):
        updated = text[: found.start()] + block.replace("\n", newline) + text[found.end() :]
    else:
        made.kept["AGENTS.md"] = "you edited our block; delete it, with both markers, to get this version's"
        return
    if updated != text:
        made.write["AGENTS.md"] = updated.encode(encoding, errors="surrogatepass")


def _text(template: str, **context: object) -> str:
    return render(_TEMPLATES / template, **context).rstrip() + "\n"


def _digest(content: bytes) -> str:
    """Git may change line ends on checkout, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _is_scratch(entry: Path) -> bool:
    return entry.name.startswith(".") and entry.name.endswith(".part")


def _can_link(repo: Path) -> bool:
    """Windows without developer mode cannot, nor can some mounted drives."""
    try:
        with tempfile.TemporaryDirectory(dir=next(path for path in (repo, *repo.parents) if path.exists())) as scratch:
            Path(scratch, "link").symlink_to(".", target_is_directory=True)
    except OSError:
        return False
    return True

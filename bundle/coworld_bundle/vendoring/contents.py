"""The files of a vendored bundle, the same whether this code runs from a checkout, a wheel or a vendored copy."""

import importlib
import io
import os
import re
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from coworld_bundle.sample import SAMPLE, SCORES

Files = dict[str, bytes]
"""By path, with forward slashes."""

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE.parents[1] if (_PACKAGE.parent / "scripts" / "coworld_skills.py").exists() else _PACKAGE / "tree"
"""Holds all that is not Python packages. pyproject.toml lists it once, for the wheel and for us."""


def bundle_files() -> Files:
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hatch"]["build"]["targets"][
        "wheel"
    ]
    sources = {name: ROOT / name for name in wheel["force-include"]}
    sources |= {
        name: Path(importlib.import_module(Path(name).name).__path__[0]).resolve() for name in wheel["packages"]
    }
    files = {
        (name / file.relative_to(source)).as_posix(): file.read_bytes()
        for name, source in ((Path(name), source) for name, source in sources.items())
        for file in _walk(source)
    }
    sample = f"bundle/{_PACKAGE.name}/{SAMPLE.name}"
    return files | {f"{sample}/README.md": (SAMPLE / "README.md").read_bytes(), f"{sample}/{SCORES.name}": _scores()}


def skill_names(files: Files) -> list[str]:
    return sorted(PurePosixPath(name).parent.name for name in files if name.endswith("/SKILL.md"))


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        is_litter = entry.name.startswith(".") or entry.name == "__pycache__" or entry.name.endswith((".new", "~"))
        if not is_litter and entry not in (SAMPLE.resolve(), _PACKAGE / "tree"):
            yield from _walk(entry)


def _scores() -> bytes:
    """The sample games' rows and results, which keep `demo` and `sandbox` working at a sliver of the size."""
    if SCORES.exists():
        return SCORES.read_bytes()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file in sorted(SAMPLE.glob("*/*/*.json")):
            # With no date, an upgrade sees the same bytes.
            archive.writestr(
                zipfile.ZipInfo(file.relative_to(SAMPLE).as_posix()), file.read_bytes(), zipfile.ZIP_DEFLATED
            )
    return packed.getvalue()


def copied_skill(files: Files, skill: str, folder: Path, home: Path) -> Files:
    """A skill's text and launchers for `folder`, where a link cannot go, pointing back at the bundle in `home`."""
    copies, original = {}, home / "skills" / skill
    for name, content in files.items():
        found = re.fullmatch(rf"skills/{re.escape(skill)}/(SKILL\.md|references/.+|scripts/.+)", name)
        if not found:
            continue
        inside, text = found[1], content.decode()
        here = (folder / inside).parent
        if inside.endswith(".py"):
            text = text.replace(
                "Path(__file__).resolve().parents[3]",
                f'(Path(__file__).resolve().parent / "{relative(home, here)}").resolve()',
            )
        else:
            text = re.sub(r"SKILL/(\.\./[\w./-]+\w)", lambda m: f"SKILL/{relative(original / m[1], folder)}", text)
            for link in set(re.findall(r"\]\((\.\./[^)#]+)", text)):
                text = text.replace(f"]({link}", f"]({relative((original / inside).parent / link, here)}")
        copies[inside] = text.encode()
    return copies


def relative(target: Path, start: Path) -> str:
    return Path(os.path.relpath(target, start)).as_posix()

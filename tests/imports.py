"""Which third-party packages a module can reach, read from the source."""

import ast
import sys
import tomllib
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = {Path(path).name: ROOT / path for path in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]}
DISTRIBUTIONS = {
    "yaml": "pyyaml",
    "referencing": "jsonschema",
    "markupsafe": "jinja2",
    "markdown_it": "markdown-it-py",
    "sklearn": "scikit-learn",
}


@cache
def source_of(module):
    top, *rest = module.split(".")
    base = PACKAGES[top].joinpath(*rest)
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.exists()), None)


@cache
def names_imported_by(path):
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def requirements_of(script):
    """The project's requirement lines that running `script` can need."""
    todo, seen, outside = [script], set(), set()
    while todo:
        path = todo.pop()
        if path is None or path in seen:
            continue
        seen.add(path)
        for name in names_imported_by(path):
            top = name.partition(".")[0]
            if top in PACKAGES:
                todo.append(source_of(name))
            elif top not in sys.stdlib_module_names:
                outside.add(DISTRIBUTIONS.get(top, top))
    return [line for line in PROJECT["project"]["dependencies"] if line.partition(">")[0] in outside]

"""`surface.txt` declares what programs may call. Words are added to it, and never taken out.

A positional argument is known by its place: `ARG` is required, `[ARG]` is not, and `...` takes several.
"""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import click

from support import commands

LINES = Path(__file__).with_name("surface.txt").read_text().splitlines()
DECLARED = {name: words.split() for name, _, words in (line.partition(" =") for line in LINES)}


def place_of(argument):
    word = "ARG..." if argument.nargs == -1 else ",".join(["ARG"] * argument.nargs)
    return word if argument.required else f"[{word}]"


def words_of(command):
    arguments = [place_of(param) for param in command.params if isinstance(param, click.Argument)]
    spellings = (word for param in command.params for word in param.opts + param.secondary_opts)
    return arguments + sorted(word for word in spellings if word.startswith("-"))


def test_the_commands_have_exactly_the_declared_arguments_and_flags():
    found = {" ".join(("coworld-skills", *path)): words_of(command) for path, command in commands().items()}
    assert found == {name: words for name, words in DECLARED.items() if name.startswith("coworld-skills")}


def test_the_python_names_have_exactly_the_declared_parameters():
    declared = {name: words for name, words in DECLARED.items() if ":" in name}
    assert {name: list(inspect.signature(resolve_name(name)).parameters) for name in declared} == declared

"""The repository and commit that a league's game was built from. An expander has to be made from the same."""

import re

from coworld_bundle.doctor.checks import OK, SKIP, WARN, Check
from coworld_bundle.runtime import Runtime

_IN_A_REPOSITORY = re.compile(r"(?P<repository>.+?)/(?:-/)?(?:tree|blob|commit)/(?P<ref>[^/?#]+).*")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


def check_source(runtime: Runtime) -> Check:
    source = runtime.source
    game = f"{runtime.coworld}, of {runtime.league},"
    if not source:
        return Check("source", SKIP, f"{game} has no game.runnable.source_url in its manifest.")
    found = _IN_A_REPOSITORY.fullmatch(source)
    if found and _COMMIT.fullmatch(found["ref"]):
        return Check("source", OK, f"{game} was built from {found['repository']} at commit {found['ref']}.")
    return Check("source", WARN, f"{game} was built from {source}, which names no commit and may have moved on.")


def unchecked(why: str) -> Check:
    detail = f"The commit that the league's game was built from could not be read. {why}"
    return Check("source", SKIP, detail, "Run this again with --league NAME, once the server and the login work.")

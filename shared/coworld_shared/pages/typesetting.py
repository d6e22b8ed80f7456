"""Setting the code in a page's sentences as code.

Our sentences are written once, for the terminal and the page alike, and some are stored. So they carry no markup. They
quote a name in backticks, name a flag bare, and put a whole command after a colon, at the end of its line. This finds
all three in a page that has already been escaped, and adds only tags of its own.
"""

import re

from coworld_shared.terminal import SCRIPTS

_TAG = re.compile(r"(<script\b.*?</script>|<style\b.*?</style>|<[^>]*>)", re.DOTALL)
_OPENS_CODE = re.compile(r"<(?:code|pre)\b")
_CLOSES_CODE = ("</code>", "</pre>")
_TAKES_NO_TAGS = re.compile(r"<(?:title|text)\b")
_TOOLTIP = re.compile(r' title="[^"]*"')
_WORD_TAG = '<span class="word">'

_QUOTED = re.compile(r"`([^`\n]+)`")
_RUNNER = r"(?:\S*/\S+ |&#39;[^\n&]*&#39; )?"
_SUBCOMMAND = "|".join([*SCRIPTS, "status", "game", "doctor"])
_PROGRAM = rf"(?:{_RUNNER}coworld-skills (?:{_SUBCOMMAND})|uv run|coworld (?:submit|upload-policy))\b"
_CODE = re.compile(
    r"`(?P<quoted>[^`\n]+)`"
    rf"|(?<=: )(?P<command>{_PROGRAM}.*?)(?=  \(|$)"  # a remark in brackets may follow, after two spaces
    r"|(?<![^\s(])(?P<flag>(?:--[a-z][a-z-]*|-n)(?: [A-Z]{2,})*)(?![\w-])",  # with any placeholders in capitals
    re.MULTILINE,
)


def typeset(page: str) -> str:
    """`page` is HTML in which every `<` and `>` belongs to a tag. Doing this twice changes nothing more."""
    pieces = _TAG.split(page)
    done = [_in_prose(pieces[0])]
    depth_in_code = 0
    for tag, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if _OPENS_CODE.match(tag):
            depth_in_code += 1
        elif tag in _CLOSES_CODE:
            depth_in_code -= 1
        if _TAKES_NO_TAGS.match(tag):
            text = _unquoted(text)
        elif not depth_in_code:
            text = _in_prose(text)
        elif tag != _WORD_TAG:
            text = _in_whole_words(text)
        done += [_with_a_plain_tooltip(tag), text]
    return "".join(done)


def _in_prose(text: str) -> str:
    return _CODE.sub(_as_code, text) if text.strip() else text


def _as_code(found: re.Match[str]) -> str:
    if found["command"]:
        return f'<code class="command">{_in_whole_words(found["command"])}</code>'
    return f"<code>{_in_whole_words(found['quoted'] or found['flag'])}</code>"


def _in_whole_words(code: str) -> str:
    """A browser would break a line after any hyphen. The theme keeps each of these words together, if it fits."""
    words = re.split(r"(\s+)", code)
    return "".join(f"{_WORD_TAG}{word}</span>" if "-" in word else word for word in words)


def _unquoted(text: str) -> str:
    return _QUOTED.sub(r"\1", text)


def _with_a_plain_tooltip(tag: str) -> str:
    if "`" not in tag or tag.startswith(("<script", "<style")):
        return tag
    return _TOOLTIP.sub(lambda found: _unquoted(found[0]), tag)

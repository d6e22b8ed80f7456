"""Code in the sentences of a page."""

import html
import re
from pathlib import Path

import pytest

from coworld_shared.pages import render
from coworld_shared.pages.typesetting import typeset

COMMAND = "coworld-skills ab run --baseline 'my bot:v1' --until-decided --out .coworld-skills/ab/confirming-1 --dry-run"


def page_of(sentence):
    Path("page.html.j2").write_text(
        '{% extends "base.html.j2" %}{% block title %}{{ said }}{% endblock %}'
        '{% block content %}<p title="{{ said }}">{{ said }}</p>{% endblock %}'
    )
    return render(Path("page.html.j2").absolute(), said=sentence)


def code_in(page):
    return [html.unescape(re.sub("<[^>]*>", "", code)) for code in re.findall("<code[^>]*>(.*?)</code>", page)]


@pytest.mark.parametrize(
    ("sentence", "code"),
    [
        ("Run `game --init`, or pass a higher --budget.", ["game --init", "--budget"]),
        ("Give --clip LOW HIGH, or a larger -n.", ["--clip LOW HIGH", "-n"]),
        (f"Cost: 9 credits. Confirm it: {COMMAND}\nThen rest.", [COMMAND]),
        (f"Next: ./run {COMMAND}", [f"./run {COMMAND}"]),
        ("Next: uv run skills/ab/scripts/ab.py run", ["uv run skills/ab/scripts/ab.py run"]),
        ("For it: coworld submit p:v2  (`request resolve` lists ids)", ["coworld submit p:v2", "request resolve"]),
        ("Note: coworld-skills is well-known -- by some. It went from -3 to +4.", []),
    ],
)
def test_names_flags_and_commands_are_code_and_nothing_else_is(sentence, code):
    page = page_of(sentence)
    assert code_in(page) == code
    assert "`" not in page
    assert typeset(page) == page


def test_text_stays_text_and_a_script_or_a_log_stays_as_it_is():
    assert code_in(page_of("`<img src=x>` is a name")) == ["<img src=x>"]
    assert "<img" not in page_of('`<img src=x>` "><img>')
    untouched = '<script>const a = `${1 < 2}` > " --b";</script><pre>unknown field `x`</pre><a href="`a`">b</a>'
    assert typeset(untouched) == untouched


def test_no_flag_is_broken_at_any_width_and_a_command_is_copied_whole(browser):
    page = browser.new_page()
    page.set_content(page_of(f"Confirm it: {COMMAND}"))
    lines_of_each_flag = """command => {
        const walker = document.createTreeWalker(command, NodeFilter.SHOW_TEXT), lines = [];
        while (walker.nextNode()) for (const flag of walker.currentNode.data.matchAll(/--\\S+/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, flag.index);
            range.setEnd(walker.currentNode, flag.index + flag[0].length);
            lines.push(range.getClientRects().length);
        }
        return lines;
    }"""
    for width in range(280, 420, 14):
        page.set_viewport_size({"width": width, "height": 600})
        assert page.locator("code").evaluate(lines_of_each_flag) == [1, 1, 1, 1]
        assert page.evaluate("document.documentElement.scrollWidth") == width
    copied = "command => (getSelection().selectAllChildren(command), getSelection().toString())"
    assert page.locator("code").evaluate(copied).strip() == COMMAND
    page.close()

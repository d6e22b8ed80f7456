from pathlib import Path

import pytest

from coworld_shared.errors import InputError
from coworld_shared.preferences import Preferences
from support import ROOT


def read(text):
    Path("user_preferences.md").write_text(text)
    return Preferences().values


@pytest.mark.parametrize("fence", ["```", "~~~", "````"])
def test_a_bare_fence_is_honoured(fence):
    text = f"```sh\nls\n```\n\n{fence}\nbudget = 5\nprivate = true\n{fence}\n\n```\nab run --budget=9\n```\n"
    assert read(text) == {"budget": 5, "private": True}


@pytest.mark.parametrize(
    "text",
    [
        "\nbudget = 5",
        "\n    private = true",
        "```ini\nbudget=5\n```",
        "```yaml\nbudget: 5\n```",
        "```\nprivate: yes\n```",
        '```json\n{"league": "x", "budget": 5}\n```',
        "\n- budget = 5",
        "\n- budget 5",
        "\n1. **Budget:** 5 for each run",
        "\n- 2026-10-06 **Keep `private = true`.** Rivals watch.",
        "\n| budget | 5 |",
        "\n# Budget: 5 credits",
        '\nleague = "Crewrift"',
        "\nbudget = 5\n```toml\nbudget = 50\n```",
        "\nbudget = 50\n```toml\nbudget = 5\n```",
    ],
)
def test_a_setting_anywhere_else_is_refused_with_its_line_and_the_fix(text):
    with pytest.raises(InputError, match=r"line 2: `\w+` is set outside a ```toml block.*written like"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        (ROOT / "user_preferences.md").read_text(),
        "## Budget\n\nKeep the budget small, and keep games private: no rival should see them.",
        "- **Stay within the budget:** 2 runs a day is plenty.\n- Private: only when I say so.",
        "<!--\nbudget = 5\n```\nprivate = true\n```\n-->",
        "```\n# budget = 5\n```",
        "Pass `--budget=5` or `--budget 5`.\n```python\nepisodes = read_episodes('x')\n```",
    ],
    ids=range(6),
)
def test_prose_and_comments_are_left_alone(text):
    assert read(text) == {}


def test_prose_may_repeat_what_the_block_says():
    assert read("- I chose `budget = 5`, to be safe.\n```toml\nbudget = 5\n```") == {"budget": 5}

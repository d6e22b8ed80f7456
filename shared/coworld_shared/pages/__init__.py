"""The look of every page: one base template, one set of chart macros, and everything escaped."""

import base64
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import jinja2
from markupsafe import Markup

from coworld_shared.accounting import explain
from coworld_shared.pages.typesetting import typeset
from coworld_shared.words import count, listing


@dataclass(frozen=True)
class Scale:
    """Maps values to percentages of a chart's width or height. Charts are laid out in percent, so they fit a phone."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None], pad: float = 0.06) -> Self:
        known = [value for value in values if value is not None and math.isfinite(value)] or [0.0]
        span = max(known) - min(known) or abs(known[0]) or 1.0
        return cls(min(known) - pad * span, max(known) + pad * span)

    @classmethod
    def spanning(cls, estimates: Iterable[Any], *also: float, centre: str = "value") -> Self:
        """Around each one's `centre`, `low` and `high`."""
        return cls.around([*also, *(getattr(each, name) for each in estimates for name in (centre, "low", "high"))])

    def __call__(self, value: float) -> float:
        return round(100 * min(1.0, max(0.0, (value - self.low) / (self.high - self.low))), 2)

    def ticks(self, most: int = 5) -> list[float]:
        """Round values to label."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return [round(n * step, 12) for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def render(template: Path, /, **context: Any) -> str:
    """A key that the context lacks is a LookupError, as it is outside a template."""
    try:
        text = _environment(template.parent).get_template(template.name).render(context)
    except jinja2.UndefinedError as error:
        raise LookupError(error.message) from error
    return typeset(text) if _is_html(template.name) else text


def _is_html(name: str | None) -> bool:
    return not str(name).endswith(".md.j2")


def _markdown(text: str) -> Markup:
    """A user's Markdown, with raw HTML and images off."""
    from markdown_it import MarkdownIt

    return Markup(MarkdownIt("commonmark", {"html": False}).enable("table").disable("image").render(text))


def _script_hash(script: str) -> str:
    """Names a page's one script in its content security policy, so that no other can run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=_is_html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        Scale=Scale, count=count, explain=explain, listing=listing, script_hash=_script_hash, markdown=_markdown
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment

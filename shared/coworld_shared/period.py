"""A stretch of time, as `--since` and `--until` give it. Dates are in UTC, as the platform's are."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Self

from coworld_shared.errors import InputError

_AGO = re.compile(r"(\d{1,4}(?:\.\d+)?)\s*(h|hours?|d|days?|w|weeks?)(?: ago)?", re.IGNORECASE)
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}


@dataclass(frozen=True)
class Period:
    since: datetime | None = None
    until: datetime | None = None
    typed: str = ""
    """Empty for all time."""

    @classmethod
    def from_flags(cls, since: str | None, until: str | None) -> Self:
        """A date as `until` includes that day."""
        start = None if since is None else _moment(since, "--since", timedelta(0))
        end = None if until is None else _moment(until, "--until", timedelta(days=1, microseconds=-1))
        if start and end and start > end:
            raise InputError(f"--since {since} is later than --until {until}. Swap them.")
        words = [f"{word} {typed.strip()}" for word, typed in (("since", since), ("until", until)) if typed]
        return cls(start, end, " and ".join(words))

    def holds(self, moment: datetime | None) -> bool:
        """What has no date is in no period but all time."""
        if moment is None:
            return not self.typed
        return not (self.began_after(moment) or self.ended_before(moment))

    def ended_before(self, moment: datetime | None) -> bool:
        return bool(self.until and moment and moment > self.until)

    def began_after(self, moment: datetime | None) -> bool:
        return bool(self.since and moment and moment < self.since)


def _moment(typed: str, flag: str, into_the_day: timedelta) -> datetime:
    text = typed.strip()
    ago = _AGO.fullmatch(text)
    if ago:
        return datetime.now(UTC) - float(ago[1]) * _UNITS[ago[2][0].lower()]
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC) + into_the_day
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} takes a date such as 2026-10-01, or an age such as 3d, 12h or 2w, not {typed!r}."
        ) from None
    return zoned(moment)


def zoned(moment: datetime) -> datetime:
    """A time without a zone is taken to be in UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)

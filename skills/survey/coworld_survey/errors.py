"""The errors in a policy's own logs, grouped by signature."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from coworld_shared.blobs import Blob
from coworld_shared.episodes.log_errors import END_BYTES, last_lines, read_log
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.episodes.stops import Fate, SeatError, errors_of, logs_of, watched_seats
from coworld_shared.errors import InputError
from coworld_shared.failures import Redactor
from coworld_shared.terminal import printable, shown
from coworld_shared.words import count

_READ_WHOLE_BYTES = 128 << 20
"""Of one policy's logs together. Beyond this, only the end of each is read."""
_WIDEST_LINE = 200
_MOST_KINDS = 50
_KINDS_IN_TEXT = 3
_LINES_IN_TEXT = 3
_GRAVEST_FIRST: tuple[Fate, ...] = ("stopped", "unclear", "carried_on")


@dataclass(frozen=True)
class ErrorKind:
    signature: str
    games: int
    stopped: int
    """The games in which it stopped a seat. Only these count in `ops_fail_rate`."""
    unclear: int
    """Those in which nothing shows whether the seat played to the end."""
    episode_id: str
    path: str
    last_lines: list[str]
    """These three are of one example."""

    @property
    def words(self) -> str:
        carried_on = self.games - self.stopped - self.unclear
        parts = {
            "the seat stopped playing": self.stopped,
            "nothing shows whether the seat played to the end": self.unclear,
            "the policy carried on": carried_on,
        }
        fates = [fate if games == self.games else f"in {games:,} {fate}" for fate, games in parts.items() if games]
        return f"{count(self.games, 'game')}: {'; '.join(fates)}"

    @property
    def short_path(self) -> str:
        return shown(Path(self.path))


@dataclass(frozen=True)
class Errors:
    policy: str
    games: int
    """Those that it played, dead ones included."""
    games_with_logs: int
    seats: int
    seats_with_logs: int
    """A log that cannot be read, or that only says that there is none, does not count."""
    games_read_in_part: int
    games_stopped: int
    kinds: list[ErrorKind]
    """The gravest first."""
    more_kinds: int = 0

    @property
    def summary(self) -> str:
        unread = self.seats - self.seats_with_logs
        blind = "a crash that the game outlived would go unseen"
        if not self.games_with_logs and not self.kinds:
            return f"No logs of {self.policy} are here, so {blind}."
        found = count(len(self.kinds) + self.more_kinds, "kind") + " of error" if self.kinds else "no errors"
        sentences = [f"Logs of {self.policy}: {found} in {count(self.games_with_logs, 'game')} read."]
        if self.games_stopped:
            sentences.append(
                f"A seat stopped playing in {self.games_stopped:,} of {count(self.games, 'game')}; "
                "ops_fail_rate counts each such seat."
            )
        if unread:
            sentences.append(f"No log could be read for {unread:,} of its {count(self.seats, 'seat')}, where {blind}.")
        if self.games_read_in_part:
            sentences.append(
                f"In {count(self.games_read_in_part, 'game')} a long log was read only in part; "
                "a warehouse's `logs` table has all that was downloaded."
            )
        return " ".join(sentences)

    def text(self) -> list[str]:
        lines = [self.summary]
        for kind in self.kinds[:_KINDS_IN_TEXT]:
            lines.append(f"  {kind.signature}, in {kind.words}.")
            lines += [f"    | {line}" for line in kind.last_lines[-_LINES_IN_TEXT:]]
            lines.append(f"    {kind.short_path}")
        hidden = len(self.kinds) - _KINDS_IN_TEXT
        if hidden > 0:
            beyond = f" {self.more_kinds:,} rarer still are left out." if self.more_kinds else ""
            lines.append(f"  ... and {hidden} more, on the page and in --json.{beyond}")
        return lines

    @property
    def gravest(self) -> str:
        """A sentence to end an error message with, or nothing."""
        if not self.kinds:
            return ""
        kind = self.kinds[0]
        return f" The logs of {self.policy} show {kind.signature}, in {count(kind.games, 'game')}: {kind.short_path}."


def errors_in(episodes: Sequence[Episode], policy: str) -> Errors:
    played = [episode for episode in episodes if episode.was_played and episode.seats_of(policy)]
    logs = {e.id: [logs_of(e, seat.slot) for seat in e.seats_of(policy)] for e in played if e.seat_files}
    size = _size(log for seats in logs.values() for own in seats for log in own)
    last_bytes = None if size <= _READ_WHOLE_BYTES else END_BYTES
    with_logs = 0
    seats_with_logs = 0
    in_part = 0
    for seats in logs.values():
        readings = [[read_log(log, last_bytes) for log in own] for own in seats]
        with_logs += any(map(any, readings))
        seats_with_logs += sum(map(any, readings))
        in_part += any(reading and not reading.is_whole for own in readings for reading in own)
    found: dict[str, dict[str, SeatError]] = defaultdict(dict)
    for episode in played:
        own_seats = [seat for seat in watched_seats(episode) if seat.policy == policy]
        errors = [error for seat in own_seats for error in errors_of(episode, seat, last_bytes)]
        for error in sorted(errors, key=_gravity):
            found[error.signature].setdefault(episode.id, error)
    stopped = {id_ for games in found.values() for id_, error in games.items() if error.fate == "stopped"}
    ranked = sorted(found.values(), key=lambda games: (min(map(_gravity, games.values())), -len(games)))
    kinds = [_kind(games) for games in ranked[:_MOST_KINDS]]
    return Errors(
        policy,
        games=len(played),
        games_with_logs=with_logs,
        seats=sum(len(episode.seats_of(policy)) for episode in played),
        seats_with_logs=seats_with_logs,
        games_read_in_part=in_part,
        games_stopped=len(stopped),
        kinds=kinds,
        more_kinds=len(ranked) - len(kinds),
    )


def errors_of_ours(episodes: Sequence[Episode], first: str | None = None) -> list[Errors]:
    """Of each policy whose logs are here, and of the `first` even if its logs are not."""
    ours = Counter(seat.policy for episode in episodes if episode.seat_files for seat in watched_seats(episode))
    policies = dict.fromkeys([*filter(None, [first]), *(policy for policy, _ in ours.most_common())])
    return [errors_in(episodes, policy) for policy in policies]


def require_usable(episodes: EpisodeSet) -> None:
    """When every game died, the logs may say why."""
    try:
        episodes.require_usable()
    except InputError as error:
        why = "".join(errors.gravest for errors in errors_of_ours(episodes.episodes)[:2])
        raise InputError(f"{error}{why}") from None


def _gravity(error: SeatError) -> int:
    return _GRAVEST_FIRST.index(error.fate)


def _size(logs: Iterable[Blob]) -> int:
    size = 0
    for log in logs:
        with suppress(OSError):
            size += log.path.stat().st_size
    return size


def _kind(games: dict[str, SeatError]) -> ErrorKind:
    """The example is the newest of the gravest."""
    episode_id = min(reversed(games), key=lambda id_: _gravity(games[id_]))
    example = games[episode_id]
    lines = last_lines(example.file) if example.lines is None else example.lines
    fates = Counter(error.fate for error in games.values())
    redactor = Redactor()

    def fit(line: str) -> str:
        line = printable(redactor.redact(line[: 50 * _WIDEST_LINE]))
        return line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + "…"

    path = str(Blob(example.file.path.absolute(), example.file.member))
    return ErrorKind(
        fit(example.signature), len(games), fates["stopped"], fates["unclear"], episode_id, path, list(map(fit, lines))
    )

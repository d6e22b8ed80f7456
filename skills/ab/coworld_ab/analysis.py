"""From two sets of episodes to a comparison, finding the metrics and a warehouse on the way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from coworld_ab.arms import Arm, make_arms, subject_of
from coworld_ab.compare import Terms, compare
from coworld_ab.comparison import Comparison
from coworld_shared.episodes.model import EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.games.game import Game
from coworld_shared.metric import Metric
from coworld_shared.progress import note, progress
from coworld_warehouse.build import Built, build
from coworld_warehouse.metrics import FIRED, behaviour_metrics, definition, load_metrics, logged_events
from coworld_warehouse.query import Warehouse
from coworld_warehouse.settings import Settings
from coworld_warehouse.store import default_folder, usual_warehouse
from coworld_warehouse.workers import Workers


def compare_episodes(
    base: EpisodeSet,
    cand: EpisodeSet,
    terms: Terms | None = None,
    *,
    baseline: str | None = None,
    candidate: str | None = None,
    warehouse: Path | None = None,
) -> Comparison:
    """Compare two sets of episodes that are already on disk. A target measured from events needs the `warehouse`."""
    subjects = subject_of(baseline, base, cand, "--baseline"), subject_of(candidate, cand, base, "--candidate")
    arms = make_arms(base, cand, *subjects)
    for arm in arms:
        arm.episodes.require_usable()
    result = compare_arms(*arms, one_game(base, cand), terms or Terms(), warehouse)
    require_measured(result)
    return result


def compare_arms(base: Arm, cand: Arm, game: Game, terms: Terms, warehouse: Path | None) -> Comparison:
    """The arms may still be empty."""
    target, cautions = definition(terms.target, game), list[str]()
    if warehouse is None and not isinstance(target, Metric) and not (base.played() or cand.played()):
        metrics = {target.name: target.measured([])}
    else:
        extra = [terms.target, *(f"{FIRED}{event}" for event in logged_events(warehouse))]
        metrics = load_metrics(
            game, warehouse, extra, covering=(base.episodes + cand.episodes).usable, cautions=cautions
        )
    result = compare(base, cand, metrics, replace(terms, target=target.name))
    return replace(result, cautions=[*result.cautions, *cautions])


def require_measured(result: Comparison) -> None:
    """A verdict from no measurements is an error, not `inconclusive`."""
    if result.main is None:
        metric = result.metrics[result.target]
        hint = f" It applies only as {' or '.join(metric.roles)}." if metric.roles else ""
        if min(counted.usable for counted in result.episodes.values()) < 2:
            hint = ""
        elif result.target == "win_rate":
            hint = " Where every seat shares one score, nobody wins: use --target score."
        raise InputError(
            f"{result.target} was measured in fewer than two games of an arm, so there is nothing to compare.{hint} "
            f"Baseline: {result.episodes['baseline']}. Candidate: {result.episodes['candidate']}."
        )


def _in_results(wanted: Sequence[str], game: Game) -> bool:
    return all(isinstance(definition(name, game), Metric) for name in wanted)


def unmeasurable(wanted: Sequence[str], game: Game, built: Built | None) -> str | None:
    """One of the `wanted` metrics that needs events, until some game has given any."""
    if built and any(record.event_count for record in built.records):
        return None
    for metric in (definition(name, game) for name in wanted):
        if isinstance(metric, Metric) or metric.name.startswith(FIRED):
            continue
        if built is None or metric in behaviour_metrics(game):
            return metric.name
        with Warehouse(built.folder) as opened:  # a user's SQL may need the results alone
            if not any(row[2] is not None and row[3] for row in opened.seat_rows(metric.sql, metric.source)):
                return metric.name
    return None


def warehouse_for(
    episodes: EpisodeSet, sources: list[Path], wanted: Sequence[str], expanders: Sequence[str]
) -> Path | None:
    """The usual warehouse of these folders. It is built, or brought up to date, if a `wanted` metric needs events."""
    usual, game = usual_warehouse(sources), one_game(episodes)
    kept_by_a_run = usual is not None and usual.parent == sources[0].resolve().parent and not expanders
    if kept_by_a_run or not episodes.usable or _in_results(wanted, game):
        return usual
    folder = usual or default_folder(sources)
    settings = Settings.finding(expanders, top_up=True)
    with progress("Episodes built") as advance:
        built = build(episodes, folder, settings, workers=Workers(), advance=advance)
    if name := unmeasurable(wanted, game, built):
        why = " ".join(built.warnings) or f"Episodes: {built.accounting}."
        raise InputError(f"{name} is measured from events, and these games gave none. {why}")
    for warning in built.warnings:
        note(f"Warning: {warning}")
    return folder


def metrics_for(
    episodes: EpisodeSet, sources: list[Path], wanted: Sequence[str], expanders: Sequence[str]
) -> tuple[dict[str, Metric], Metric, list[str]]:
    """Every metric that these episodes can give, the first of those `wanted`, and cautions on what those leave out."""
    game, cautions = one_game(episodes), list[str]()
    covering = () if _in_results(wanted, game) else episodes.usable
    warehouse = warehouse_for(episodes, sources, wanted, expanders)
    metrics = load_metrics(game, warehouse, wanted, covering=covering, cautions=cautions)
    return metrics, metrics[definition(wanted[0], game).name], cautions

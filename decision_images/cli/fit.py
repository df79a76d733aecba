"""The `fit` command: psychometric functions for any table of trials or counts."""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from decision_images.cli.console import show_summary
from decision_images.cli.options import SeedOption, WhereOption
from lab_common.notices import say, working
from lab_common.psychometric.options import DEFAULTS

_TABLE, _FUNCTION, _INTERVALS = "The table", "The function", "The intervals"


def _column(help: str, metavar: str = "COLUMN") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=_TABLE)


def _shape(help: str, *flags: str) -> Any:
    return Option(*flags, help=help, rich_help_panel=_FUNCTION)


def _interval(help: str, *flags: str) -> Any:
    return Option(*flags, help=help, rich_help_panel=_INTERVALS)


def fit(
    context: Context,
    tables: Annotated[
        list[Path],
        Argument(metavar="TABLE...", help="Counts (level, n_correct, n_trials), or single trials."),
    ],
    by: Annotated[
        str | None,
        _column("Fit each group of these columns. By default observers and conditions.", "A,B"),
    ] = None,
    reference: Annotated[
        str | None, _column("Compare the other groups with this one.", "COLUMN=VALUE")
    ] = None,
    effects: Annotated[
        str | None, _column("Give the main effects and interactions of these columns.", "A,B")
    ] = None,
    level: Annotated[str, _column("The stimulus levels.")] = "level",
    correct: Annotated[
        str | None,
        _column("Scores, counts or percentages. By default n_correct, NAME.corr or correct."),
    ] = None,
    trials: Annotated[str | None, _column("Each row's trials. By default n_trials.")] = None,
    incorrect: Annotated[str | None, _column("Each row's errors, in place of its trials.")] = None,
    response: Annotated[str | None, _column("Each trial's answer, to score by --target.")] = None,
    target: Annotated[
        str | None, _column("The right answer. With --yes-no, it may be the answer to count.")
    ] = None,
    block: Annotated[str | None, _column("Which rows were run together. By default block.")] = None,
    where: WhereOption = None,
    sigmoid: Annotated[str, _shape("weibull, logistic or normal.")] = DEFAULTS.sigmoid,
    scale: Annotated[
        str | None, _shape("log or linear levels. By default log for weibull, else linear.")
    ] = None,
    direction: Annotated[str, _shape("rising or falling with level.")] = DEFAULTS.direction,
    alternatives: Annotated[int, _shape("The number of possible answers.")] = DEFAULTS.alternatives,
    yes_no: Annotated[
        bool, _shape("Rise from the lapse rate, as for a point of subjective equality.", "--yes-no")
    ] = False,
    guess: Annotated[float | None, _shape("Fix the lower asymptote.")] = None,
    lapse: Annotated[float | None, _shape("Fix the lapse rate.")] = None,
    max_lapse: Annotated[
        float | None,
        _shape("Bound the lapse rate. By default, data may raise it from 0.05 to 0.2."),
    ] = None,
    criteria: Annotated[
        str | None, _shape("Where thresholds are read. By default 0.75,0.9; for yes/no 0.5,0.75.")
    ] = None,
    method: Annotated[str, _interval("robust, paper or bayes.")] = DEFAULTS.method,
    confidence: Annotated[float, _interval("Their coverage.")] = DEFAULTS.confidence,
    equivalence: Annotated[
        float, _interval("Test for effects under this ratio or, on linear levels, difference.")
    ] = DEFAULTS.equivalence,
    bootstrap: Annotated[int, _interval("Resamples for each function.")] = DEFAULTS.bootstrap,
    sensitivity: Annotated[
        bool, _interval("Add worst-case intervals from eight more bootstraps.", "--sensitivity")
    ] = False,
    seed: SeedOption = DEFAULTS.seed,
    plots: Annotated[
        int | None,
        Option(
            min=0,
            help="Plot this many functions, worst first. By default all, if at most 32.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="CSV", dir_okay=False, help="By default NAME_fits.csv in this folder."),
    ] = None,
) -> None:
    """Fit psychometric functions to any forced-choice or yes/no table."""
    _collect_garbage_seldom(context)
    with working("Loading"):
        from decision_images import fitting

    out = out or Path(f"{tables[0].stem}_fits.csv")
    given: dict[str, Any] = context.params | {"out": out}
    for name in ("sigmoid", "scale", "direction", "method"):
        given[name] = given[name] and given[name].casefold()
    found = fitting.fit(given.pop("tables"), **given)
    show_summary(found.summary())
    say(f"Wrote {out}, and other files named after it.")
    total = len(found.thresholds) // len(found.options.criteria)
    if plots is None and not found.groups:
        say(f"{total} functions are too many to plot. To see the 8 worst, add --plots 8.")
    elif found.groups:
        rest = "" if len(found.groups) == total else " (the worst; see --plots)"
        say(f"Plotted {len(found.groups)} of {total} functions{rest}, in {out.stem}_plots.")


def _collect_garbage_seldom(context: Context) -> None:
    """Make Python's garbage collector run rarely during this command, and at exit.

    Otherwise, scanning the imported libraries' objects would take a quarter of a short run.
    """

    def restore() -> None:
        # Go back to the usual rate of garbage collection. So many new objects have piled up that
        # this would start a collection at once. Freezing and unfreezing first prevents that, by
        # moving them all among the old objects, which Python seldom scans.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(*usual)

    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    context.call_on_close(restore)
    atexit.register(gc.freeze)

"""The `fit` command: psychometric functions for any forced-choice table."""

from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from decision_images.cli.options import SeedOption
from lab_common.errors import InputError
from lab_common.files import versions, write_json
from lab_common.notices import SIMULATED, say, track, working

PLOT_ALL_UP_TO = 32
PLOTS_OF_MANY = 8


def fit(
    table: Annotated[
        Path, Argument(help="Counts (level, n_correct, n_trials), or one row per trial.")
    ],
    by: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Fit each group of these columns. By default: subject, participant, observer, "
            "classifier and condition, where they vary.",
        ),
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="COLUMN=VALUE", help="Give elevations relative to this group.")
    ] = None,
    level: Annotated[str, Option(metavar="COLUMN", help="The stimulus levels.")] = "level",
    correct: Annotated[
        str | None,
        Option(metavar="COLUMN", help="By default n_correct, PsychoPy's NAME.corr, or correct."),
    ] = None,
    block: Annotated[
        str | None, Option(metavar="COLUMN", help="Which rows were run together. By default block.")
    ] = None,
    sigmoid: Annotated[str, Option(help="weibull, logistic or normal.")] = "weibull",
    scale: Annotated[
        str | None, Option(help="log or linear levels. By default log for weibull, else linear.")
    ] = None,
    alternatives: Annotated[int, Option(help="The number of possible answers.")] = 2,
    direction: Annotated[str, Option(help="Accuracy is rising or falling with level.")] = "rising",
    criteria: Annotated[str, Option(help="Proportions correct of the thresholds.")] = "0.75,0.9",
    max_lapse: Annotated[float, Option(help="The upper bound of the lapse rate.")] = 0.05,
    method: Annotated[str, Option(help="Intervals: robust, paper or bayes.")] = "robust",
    confidence: Annotated[float, Option(help="The coverage of the intervals.")] = 0.68,
    bootstrap: Annotated[int, Option(help="Resamples for each function.")] = 1999,
    seed: SeedOption = 0,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Add worst-case intervals from eight more bootstraps.")
    ] = False,
    plots: Annotated[
        int | None,
        Option(
            min=0,
            help=f"Plot this many functions, worst first. By default all, or {PLOTS_OF_MANY} "
            f"if there are over {PLOT_ALL_UP_TO}.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="CSV", dir_okay=False, help="By default NAME_fits.csv in this folder."),
    ] = None,
) -> None:
    """Fit psychometric functions to any forced-choice table."""
    with working("Reading"):
        from analysis.psychometric import Options, fit_groups, tabulate
        from analysis.psychometric.reading import read_counts
        from decision_images.cli.fit_output import WorstFits, show_tables
        from lab_common.tables import column_name, write_table

        words = {"sigmoid": sigmoid, "scale": scale, "direction": direction, "method": method}
        options = Options(
            **{name: word and word.casefold() for name, word in words.items()},  # type: ignore[arg-type]
            alternatives=alternatives,
            criteria=_proportions(criteria),
            max_lapse=max_lapse,
            confidence=confidence,
            bootstrap=bootstrap,
            seed=seed,
        )
        column, _, standard = (reference or "").partition("=")
        compared = column_name(column) or None
        if reference is not None and not (compared and standard):
            raise InputError("Write --reference as COLUMN=VALUE, such as classifier=svm.")
        reading = read_counts(
            table,
            by=None if by is None else [column_name(c) for c in by.split(",") if c.strip()],
            compared=compared,
            level=column_name(level),
            correct=correct and column_name(correct),
            block=block and column_name(block),
            log_levels=options.scale == "log",
        )
    out = out or Path(f"{table.stem}_fits.csv")
    pooled, record, folder = (
        out.with_name(out.stem + end) for end in ("_pooled.csv", "_settings.json", "_plots")
    )
    if any(path.exists() and path.samefile(table) for path in (out, pooled, record)):
        raise InputError(f"The results would overwrite {table}. Choose another --out.")

    counts, columns = reading.counts, reading.by
    total = len(counts.drop_duplicates(columns)) if columns else 1
    usual = total if total <= PLOT_ALL_UP_TO else PLOTS_OF_MANY
    worst = WorstFits(min(usual if plots is None else plots, total))
    groups = fit_groups(
        counts, columns, options, (compared, standard.strip()) if compared else None
    )
    with working("Preparing the fitter, which takes a few seconds the first time"):
        first = next(groups)
    watched = worst.watch(track(chain([first], groups), "Fitting", total))
    tables = tabulate(watched, compared, worst_case=sensitivity)

    mark = {"simulated": True} if reading.simulated else {}
    write_table(tables.thresholds.assign(**mark), out)
    if compared:
        write_table(tables.pooled.assign(**mark), pooled)
    settings = {"table": table.name, "by": columns, "reference": reference, "notes": reading.notes}
    write_json(record, settings | mark | asdict(options) | {"versions": versions()})

    for note in [SIMULATED] * reading.simulated + reading.notes:
        say(note)
    say(
        f"{counts['n_trials'].sum():,} trials with {alternatives} alternatives; "
        f"{options.sigmoid} on {options.scale} levels; method {options.method}."
    )
    show_tables(tables, columns, confidence)
    worst.draw(folder, simulated=reading.simulated)
    say(f"Wrote {out}" + (f" and {pooled}." if compared else "."))
    if worst.limit:
        rest = "" if worst.limit == total else " (the worst; see --plots)"
        say(f"Plotted {worst.limit} of {total} functions in {folder}{rest}.")


def _proportions(text: str) -> tuple[float, ...]:
    try:
        return tuple(dict.fromkeys(float(word) for word in text.split(",")))
    except ValueError:
        raise InputError("Write --criteria as proportions, such as 0.75,0.9.") from None

"""A study's results as files."""

from pathlib import Path

from analysis.figures.people_and_machines import people_and_machines
from analysis.results import Results
from analysis.tasks import search as own_axes
from lab_common.files import atomic_writes, remove, versions, write_json
from lab_common.notices import working
from lab_common.plotting import save_figure
from lab_common.tables import write_table

_TABLES = ("thresholds", "pooled", "contrasts", "exclusions", "people_and_machines")
_FIGURES = ("figure3", "people_and_machines")
_RECORD = "analysis.json"


def write_results(results: Results, folder: Path) -> None:
    """All at once, in place of every file of an earlier analysis."""
    settings, simulated = results.settings, results.simulated
    tables, figures = {"exclusions": results.exclusions}, {}
    with working("Drawing the figures"), atomic_writes():
        if found := results.discriminations:
            tables |= {name: getattr(found, name) for name in ("thresholds", "pooled", "contrasts")}
            figures["figure3"] = results.figure3()
        if (correlations := results.correlations) is not None:
            tables["people_and_machines"] = correlations
            figures["people_and_machines"] = people_and_machines(correlations, settings.confidence)
        remove_results(folder)
        for name, table in tables.items():
            write_table(table.assign(simulated=int(simulated)), folder / f"{name}.csv")
        for name, figure in figures.items():
            save_figure(figure, folder / name, simulated=simulated)
        if results.own_axes:
            own_axes.write_own_axes(results.own_axes, folder)
        record = {"subjects": [subject.id for subject in results.subjects], "simulated": simulated}
        record |= {"settings": settings.model_dump(mode="json"), "versions": versions()}
        write_json(folder / _RECORD, record)


def remove_results(folder: Path) -> None:
    """Nothing of an earlier analysis may pass for part of a later one."""
    names = [_RECORD, "report.html", *own_axes.FILES, *(f"{table}.csv" for table in _TABLES)]
    names += [f"{figure}.{suffix}" for figure in _FIGURES for suffix in ("png", "pdf")]
    for name in names:
        remove(folder / name)

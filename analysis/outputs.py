"""A study's results as files."""

from pathlib import Path

from analysis.results import Results
from analysis.tasks import analyses
from analysis.tasks.base import with_simulation_columns
from lab_common.files import atomic_writes, remove, versions, write_json
from lab_common.notices import working
from lab_common.tables import write_table


def write_results(results: Results, folder: Path) -> None:
    """Replace the files of any earlier analysis by these results, in one atomic step."""
    with working("Drawing the figures"), atomic_writes():
        remove_results(folder)
        for findings in results.findings.values():
            findings.write(folder)
        exclusions = with_simulation_columns(results.exclusions, results.subjects[0])
        write_table(exclusions, folder / "exclusions.csv")
        record = {
            "subjects": [subject.id for subject in results.subjects],
            "simulated": results.simulated,
            "model": results.model,
            "settings": results.settings.model_dump(mode="json"),
            "versions": versions(),
        }
        write_json(folder / "analysis.json", record)


def remove_results(folder: Path) -> None:
    """Delete an earlier analysis's files, so that none is mistaken for part of a later one."""
    names = ["analysis.json", "exclusions.csv", "report.html"]
    names += [name for analysis in analyses().values() for name in analysis.files]
    remove(*(folder / name for name in names))

"""A task that is added as the manual says runs, and brings its own analysis."""

import subprocess
import sys

TASK = """
from experiment.tasks.classification import Classification

class Naming(Classification):
    name, suffix = "naming", "_naming"

TASK = Naming
"""
ANALYSIS = """
from dataclasses import dataclass
import pandas as pd
from analysis.tasks.base import Findings
from lab_common.tables import write_table

@dataclass
class Speeds(Findings):
    files = ("speeds.csv",)
    table: pd.DataFrame

    @classmethod
    def of(cls, study, subjects):
        return cls(pd.DataFrame({"rt": [s.counted("naming").rt.median() for s in subjects]}))

    def write(self, folder):
        write_table(self.table, folder / "speeds.csv")

    def sentences(self):
        return [f"Naming speeds were measured in {len(self.table)} observers."]

FINDINGS = Speeds
"""
PROGRAM = """
import experiment.tasks
experiment.tasks.TASKS += ("naming",)
experiment.tasks.__path__.append("task")
import analysis.tasks
analysis.tasks.__path__.append("its_analysis")

from decision_images import Study
study = Study("study")
study.simulate(2, task="naming")
print(study.status())
results = study.analyse()
print(results)
"""


def test_a_new_task_is_run_listed_and_analysed(study):
    for folder, text in ("task", TASK), ("its_analysis", ANALYSIS):
        (study.parent / folder).mkdir()
        (study.parent / folder / "naming.py").write_text(text)
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=study.parent, capture_output=True, text=True
    )
    assert "sim02 naming" in run.stdout and "Naming speeds" in run.stdout, run.stderr
    assert len((study / "results" / "speeds.csv").read_text().splitlines()) == 3

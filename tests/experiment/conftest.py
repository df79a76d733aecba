from dataclasses import dataclass, field
from pathlib import Path

import pytest

from experiment.preparation import load_task
from experiment.records.subjects import read_subject
from experiment.sessions.loop import Request, Session
from experiment.study_folder import open_study
from experiment.trials import Answer, SessionStopped
from stimuli.stimulus_set import load_stimulus_set


@dataclass
class Scripted:
    """Stands in for a person: right above level 0.3, else 'left', and Escape after `patience`."""

    patience: float
    seen: list = field(default_factory=list)
    texts: list = field(default_factory=list)

    def _see(self, trial):
        if len(self.seen) >= self.patience:
            raise SessionStopped
        self.seen.append(trial)

    def discriminate(self, trial):
        self._see(trial)
        return Answer(trial.male_side if trial.level > 0.3 else "left", 0.7, 2.0, 0)

    def classify(self, trial):
        self._see(trial)
        return Answer(trial.male_side, 0.7, 2.0, 0, confidence=2)

    def read(self, text, progress=None):
        self.texts.append(text)


@dataclass
class Lab:
    folder: Path

    def sit(self, patience=1e9, *, subject="S01", task="discrimination", blocks=1, phase=None):
        study = open_study(self.folder)
        job = load_task(study, task, load_stimulus_set(study.stimulus_folder))
        request = Request(blocks, phase, seed=7)
        person = Scripted(patience)
        Session(study.settings, read_subject(study, subject), job, request).run(person, {})
        return person

    def subject(self, name="S01"):
        return read_subject(open_study(self.folder), name)

    def log(self, name="S01"):
        return self.subject(name).logs["discrimination"]

    def file(self, session=1):
        return self.folder / "subjects" / "S01" / f"S01_{session:03d}_trials.csv"

    def configure(self, text):
        (self.folder / "study.toml").write_text(text, encoding="utf-8")

    def shorten(self):
        rows = [f"{name},{level},2" for name in ("svm", "fld") for level in (0.1, 1)]
        (self.folder / "conditions.csv").write_text(
            "\n".join(["classifier,level,repetitions", *rows])
        )


@pytest.fixture
def lab(study):
    return Lab(study)

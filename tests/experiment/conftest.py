from dataclasses import dataclass, field
from pathlib import Path

import pytest

from experiment.records.subjects import read_subject
from experiment.sessions.loop import Request, Session
from experiment.study.folder import open_study
from experiment.tasks.person import Answer, SessionStopped

DISPLAY = {
    "calibration": {"summary": "Made up"},
    "screen": {"computer": "booth", "screen": 0},
    "refresh_hz": 60,
    "vsync": True,
    "background_grey": 170,
    "mean_luminance_cd_m2": 50,
    "viewing_distance_cm": 60,
    "width_deg": 8,
    "separation_deg": 10,
}


def able(trial):
    return trial.male_side if getattr(trial, "level", 1) > 0.3 else "left"


@dataclass
class Scripted:
    """Stands in for a person, who answers by `rule`, and presses Escape after `patience` trials."""

    patience: float
    rule: object
    record: dict
    seen: list = field(default_factory=list)
    shown: list = field(default_factory=list)
    texts: list = field(default_factory=list)

    def watch(self, task):
        show = task.show

        def watched(trial, person):
            if len(self.seen) >= self.patience:
                raise SessionStopped
            self.seen.append(trial)
            return show(trial, person)

        task.show = watched

    def check(self, name, image, single=False):
        assert 0 <= image.min() <= image.max() <= 1

    def choose_side(self, images, plateau_s=None):
        self.shown = [images, plateau_s]
        return Answer(self.rule(self.seen[-1]), 0.7, 2.0, 0)

    def choose_label(self, image, labels):
        self.shown = [image, labels]
        return Answer(self.rule(self.seen[-1]), 0.7, 2.0, 0)

    def rate_confidence(self):
        return 2

    def read(self, text, progress=None):
        self.texts.append(text)

    feedback = read


@dataclass
class Lab:
    folder: Path

    def sit(self, patience=1e9, *, subject="S01", blocks=1, seed=7, rule=able, shown=(), **asked):
        session = Session(open_study(self.folder), Request(subject, blocks, seed=seed, **asked))
        person = Scripted(patience, rule, DISPLAY | dict(shown))
        person.watch(session.task)
        session.run(person)
        return person

    @property
    def store(self):
        return open_study(self.folder).store

    def subject(self, name="S01"):
        return read_subject(open_study(self.folder), name)

    def log(self, name="S01"):
        return self.subject(name).logs["discrimination"]

    def file(self, session=1, ending="trials.csv"):
        return self.folder / "subjects" / "S01" / f"S01_{session:03d}_{ending}"

    def crash(self, session=1):
        """Leave the session's record as a kill would have."""
        record = self.subject().records[session].model_copy(update={"seal": None})
        self.file(session, "session.json").write_bytes(record.to_bytes())

    def configure(self, text="", training="practice_rounds = 0"):
        (self.folder / "study.toml").write_text(f"{text}\n[training]\n{training}", "utf-8")

    def conditions(self, *lines):
        (self.folder / "conditions.csv").write_text("\n".join(lines))

    def shorten(self):
        rows = [f"{name},{level},2" for name in ("svm", "fld") for level in (0.1, 1)]
        self.conditions("classifier,level,repetitions", *rows)


@pytest.fixture
def lab(study):
    """A study with no practice, so that a first trial is one of a block."""
    made = Lab(study)
    made.configure()
    return made

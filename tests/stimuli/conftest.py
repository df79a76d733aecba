from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stimuli.build import Training, build_stimuli
from stimuli.faces.face_set import FaceSet
from stimuli.faces.synthetic import synthetic_faces
from stimuli.judgements.responses import Judgements
from stimuli.learners.training_data import SubjectAnswers
from stimuli.settings import StimulusSettings


@pytest.fixture(scope="session")
def patterns():
    """Makes small random images whose two classes differ along one direction."""

    def make(count=40, seed=0, side=12, separation=1.5):
        rng = np.random.default_rng(seed)
        labels = np.where(np.arange(count) % 5 < 2, -1, 1)
        pixels = rng.normal(size=(count, side**2)) / np.sqrt(1 + np.arange(side**2) / 4)
        pixels[:, 3:7] += separation * labels[:, None] / 2
        pixels = 0.5 + 0.05 * (pixels - pixels.mean(axis=1, keepdims=True))
        ids = tuple(f"{i:03d}" for i in range(count))
        return FaceSet(ids, pixels.reshape(-1, side, side).astype(np.float32), labels, "patterns")

    return make


@pytest.fixture(scope="session")
def faces():
    return synthetic_faces(40, 1)


@pytest.fixture(scope="session")
def build():
    """`subjects` is a row of labels for each, with 0 for a face that was not judged."""

    def make(faces, subjects=None, raters=None, **settings):
        answers = None
        if subjects is not None:
            pairs = (zip(faces.ids, row, strict=True) for row in subjects)
            rows = ({face: [int(y)] for face, y in row if y} for row in pairs)
            answers = SubjectAnswers({f"S{n}": row for n, row in enumerate(rows, 1)}, True)
        if raters is not None:
            responses, names = np.array(raters, float), tuple(f"R{n}" for n in range(len(raters)))
            kind, classes = "ratings", ("not kind", "kind")
            if set(np.unique(abs(responses[np.isfinite(responses)]))) == {1}:
                kind, classes = "binary", faces.classes
            table = Judgements(names, responses, np.isfinite(responses) * 1, kind, classes, "t.csv")
            faces, settings["judgements"] = replace(faces, judgements=table), "t.csv"
        return build_stimuli(Training(faces, answers), StimulusSettings(**{"folds": 3} | settings))

    return make


@pytest.fixture(scope="session")
def everything(faces, build):
    """Every learner, on both datasets. The one simulated subject gets three faces wrong."""
    labels = faces.labels * np.where(np.arange(40) % 13 == 5, -1, 1)
    return build(faces, [labels], classifiers=["all"])


@pytest.fixture
def hold_open(monkeypatch):
    """Makes a file behave as on Windows while Excel has it open."""
    held, replace = set(), Path.replace

    def refusing(source, target):
        if held & {source, target}:
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr("lab_common.files.sleep", lambda _: None)
    return held.add

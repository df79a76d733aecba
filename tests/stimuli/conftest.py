from pathlib import Path

import numpy as np
import pytest

from stimuli.build import SubjectAnswers, build_stimuli
from stimuli.faces.face_set import FaceSet
from stimuli.faces.synthetic import synthetic_faces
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
def everything(faces):
    """Every learner, on both datasets. The one simulated subject gets three faces wrong."""
    labels = faces.labels * np.where(np.arange(40) % 13 == 5, -1, 1)
    given = dict(zip(faces.ids, labels.tolist(), strict=True))
    answers = SubjectAnswers({"sim01": given}, given, simulated=True)
    return build_stimuli(faces, StimulusSettings(classifiers=["all"], folds=3), answers)


@pytest.fixture
def hold_open(monkeypatch):
    """Makes a file behave as on Windows while Excel has it open."""
    held, replace = set(), Path.replace

    def refusing(source, target):
        if held & {source, target}:
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    return held.add

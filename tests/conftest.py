import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from decision_images.cli.app import main
from decision_images.cli.console import Terminal
from experiment.study.folder import create_study
from lab_common.files import write_json
from lab_common.notices import notices_sent_to
from stimuli.settings import StimulusSettings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"
SLOW = """
    test_null_claims test_released test_install analysis/test_analyse analysis/test_demo
    analysis/test_factorial_study analysis/test_publishing display/test_kill
    display/test_search_kill experiment/test_damage experiment/test_stimulus_building
    experiment/test_withdrawal models/test_added_axes models/test_model_participant
    psychometric/test_effects reverse_correlation/test_online_study reverse_correlation/test_rcicr
    search/test_study
"""
"""The modules that run whole studies or long simulations. `check.py --slow` includes them."""


def pytest_collection_modifyitems(items):
    slow = {Path(__file__).parent / f"{name}.py" for name in SLOW.split()}
    for item in items:
        if item.path in slow:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return SHARED


@pytest.fixture(autouse=True)
def terminal():
    """Notices go where a command would send them, so that `capsys` has them."""
    with notices_sent_to(Terminal()):
        yield


@pytest.fixture
def cli(capsys):
    """Run `decision-images ...` in this process, check its exit code and return all it printed."""

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert stop.value.code == code, printed
        return printed

    return run


@pytest.fixture
def study(tmp_path):
    return grating_study(tmp_path / "study")


def grating_study(folder):
    """A study whose stimulus set is made of smooth patterns, so that it needs no training."""
    create_study(folder)
    rng = np.random.default_rng(0)
    wave = [np.tile(np.cos(np.arange(256) * np.pi * k / 128), (256, 1)) for k in range(1, 7)]
    wave = [w / np.linalg.norm(w) for w in wave]
    cosines = {"svm": 1, "rvm": 0.8, "prot": 0.6, "fld": 0.4}
    axes = {
        name: cosine * wave[0] + np.sqrt(1 - cosine**2) * wave[i + 1]
        for i, (name, cosine) in enumerate(cosines.items())
    }
    labels = np.tile([-1, 1], 10)
    images = [0.5 + (2 * label + rng.normal()) * wave[0] for label in labels]
    stimulus_set = folder / "stimulus_set"
    provenance = {
        "format": 1,
        "source": "gratings",
        "faces": 20,
        "credit": "",
        "left_out": [],
        "cross_validation": "none",
        "dataset": "true",
        "simulated": False,
    }
    provenance["settings"] = StimulusSettings().model_dump(mode="json")
    write_json(stimulus_set / "provenance.json", provenance)
    np.savez(stimulus_set / "decision_images.npz", mean_face=np.full((256, 256), 0.5), **axes)
    ids = [f"{i:03d}" for i in range(20)]
    np.savez(stimulus_set / "faces.npz", ids=ids, images=np.float32(images), labels=labels)
    return folder

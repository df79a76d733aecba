import shutil

import pytest

from decision_images import Study
from stimuli.stimulus_set import load_stimulus_set
from tests.analysis.test_publishing import built, figures_as_checksums  # noqa: F401
from tests.experiment.conftest import Lab


@pytest.fixture
def lab(built, tmp_path):  # noqa: F811
    """Sixteen faces from photographs, with the SVM and Prot."""
    return Lab(shutil.copytree(built, tmp_path / "study"))


@pytest.fixture
def opened(lab):
    return Study(lab.folder)


@pytest.fixture
def stored(lab):
    return lambda: load_stimulus_set(lab.folder / "stimulus_set")

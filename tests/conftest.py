from pathlib import Path

import pytest
from hypothesis import settings

import run_experiment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared are absent")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run `decision-images ...` in this process, check its exit code and return all it printed."""

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            run_experiment.main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert stop.value.code == code, printed
        return printed

    return run

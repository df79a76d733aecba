import pandas as pd
import pytest


@pytest.fixture
def simulate(study, cli):
    """Add simulated subjects to `study`, with no training unless the settings ask for it."""

    def run(subjects, *options, settings=""):
        if "[training]" not in settings:
            settings += "\n[training]\nmin_blocks = 0\nmax_blocks = 0"
        (study / "study.toml").write_text(settings, encoding="utf-8")
        cli("simulate", "--subjects", subjects, "--study", study, *options)

    return run


@pytest.fixture
def result(study):
    return lambda name: pd.read_csv(study / "results" / f"{name}.csv")

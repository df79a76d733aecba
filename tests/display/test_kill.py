"""Real sessions, killed at random moments, watched only through the X server."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from threading import Timer

import numpy as np
import pandas as pd
import pytest

from experiment.calibration.store import save_calibration
from experiment.study.conditions import Condition, Row
from experiment.tasks.discrimination.task import pair_block
from tests.display.rig import GEOMETRY, QUICK, grab, modelled_calibration, modelled_cd_m2, tap

LAUNCHER = Path(__file__).parents[2] / "run_experiment.py"
KILLS = int(os.environ.get("KILLS", 4))
LEVELS = np.linspace(2, 80, 10 * KILLS).round(3)  # no two alike, so that pixels name the trial
FACES = {"left": (267, 300), "right": (533, 300)}
CONTINUE = 400, 552
WIDTH_PX = 213


def trial_on_screen():
    """The level and male side of the gratings that are up, if any are."""
    row = modelled_cd_m2(grab()[300, 160 : 160 + WIDTH_PX])  # one row cannot span two frames
    grating = np.cos((np.arange(WIDTH_PX) + 0.5) * 2 * np.pi / WIDTH_PX - np.pi / 256)
    contrast = row / row.mean() - 1
    amplitude = 2 * np.mean(contrast * grating)
    level = amplitude * 256 / np.sqrt(2) / 2
    if abs(level) < 1 or np.std(contrast - amplitude * grating) > 0.02:
        return None
    return LEVELS[np.argmin(abs(LEVELS - abs(level)))], "left" if level > 0 else "right"


def sit(study, side, kill_after_s):
    """Tap one side until the session ends, or is killed this long after its first stimulus."""
    command = [sys.executable, LAUNCHER, "--subject", "S01", "--blocks", "1", "--study", study]
    seen, deadline = [], time.monotonic() + 240
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        killer = Timer(kill_after_s or 240, process.kill)
        while process.poll() is None:
            if time.monotonic() > deadline:
                process.kill()
            if (trial := trial_on_screen()) and trial not in seen[-1:]:
                if not seen:
                    killer.start()
                seen.append(trial)
            tap(FACES[side], CONTINUE)
            time.sleep(0.02)
        killer.cancel()
    return seen, process.returncode


def logged(study):
    files = sorted(study.glob("subjects/S01/*_trials.csv"))
    return [row for file in files for row in pd.read_csv(file, na_filter=False).itertuples()]


@pytest.fixture
def study(study, display, monkeypatch):
    """A calibrated study of short trials, on the virtual screen."""
    monkeypatch.setenv("DISPLAY", display)
    settings = QUICK | GEOMETRY | {"rise_s": 0, "plateau_s": 0.12}
    lines = [f"{name} = {value}" for name, value in settings.items()]
    (study / "study.toml").write_text(
        "\n".join(["[display]", *lines, "[training]", "practice_rounds = 0"])
    )
    rows = [f"svm,{level},1" for level in LEVELS]
    (study / "conditions.csv").write_text("\n".join(["classifier,level,repetitions", *rows]))
    save_calibration(modelled_calibration(), study / "calibration")
    return study


def test_no_answered_trial_is_lost_or_repeated(study):
    watched = 0
    for launch, delay_s in enumerate([*np.random.default_rng(0).uniform(0.1, 1.1, KILLS), None]):
        side, before = ("left", "right")[launch % 2], logged(study)
        seen, code = sit(study, side, delay_s)
        assert code == (0 if delay_s is None else -9)
        after = logged(study)
        new = [(row.level, row.male_side) for row in after[len(before) :]]
        # A trial is answered for certain once the next has been seen.
        assert set(seen[:-1]) <= set(new)
        assert not set(seen) & {(row.level, row.male_side) for row in before}
        assert after[: len(before)] == before
        assert all(row.response_side == side for row in after[len(before) :])
        watched += len(seen[:-1])
    assert watched > 0

    seed = json.loads(min(study.glob("subjects/S01/*_session.json")).read_text())["seed"]
    conditions = [Row(Condition("svm"), level, 1) for level in LEVELS]
    planned = pair_block(conditions, seed, "training", 1)
    assert [row.trial for row in after] == list(range(1, len(LEVELS) + 1))
    assert [row.level for row in after] == pytest.approx([trial.level for trial in planned])
    assert [row.male_side for row in after] == [trial.male_side for trial in planned]
    assert all(row.duration_s > 0 and row.dropped_frames >= 0 for row in after)
    print(f"{KILLS} kills, {len(after)} trials logged, {watched} of them seen to be answered")


def test_a_real_sessions_record_reaches_the_report_but_its_computer_is_not_exported(study, cli):
    with (study / "study.toml").open("a") as file:
        file.write("\nmin_blocks = 0\nmax_blocks = 0")
    assert sit(study, "left", None)[1] == 0
    cli("report", "--study", study)
    page = (study / "results" / "report.html").read_text("utf-8")
    assert f"of {len(LEVELS)} test trials dropped a frame" in page
    assert "cd/m²" in page
    assert "no vsync" in page
    assert "simulated" not in page.split("</style>")[1].lower()
    cli("export", study / "bids", "--study", study)
    sidecar = next(study.glob("bids/sub-01/*/beh/*.json")).read_text("utf-8")
    assert "refresh_hz" in sidecar
    assert "computer" not in sidecar

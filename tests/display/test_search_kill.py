"""A block of the search in the real window, killed part way, and watched through the X server."""

import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from experiment.calibration.store import save_calibration
from experiment.records.subjects import read_subject
from experiment.study.folder import open_study
from experiment.tasks.search.probes import ProbeChooser
from experiment.tasks.search.stored import searched
from experiment.tasks.search.task import search_block
from tests.display.rig import GEOMETRY, grab, modelled_calibration, modelled_cd_m2, tap
from tests.display.test_kill import CONTINUE, FACES, LAUNCHER, WIDTH_PX
from tests.search.faces import give_faces

BRIEF = {"fixation_s": 0, "rise_s": 0, "plateau_s": 0.03, "double_tap_s": 0}


def coarse(image):
    small = np.asarray(
        Image.fromarray(np.float32(image)).resize((32, 32), Image.Resampling.BICUBIC)
    )
    return small.ravel() / small.mean()


def sit(study, side, kill_after=None):
    """Tap one side until the end, or until this many rows are logged. Gives the left faces seen."""
    command = [sys.executable, LAUNCHER, "--subject", "S01", "--task", "search", "--blocks", "1"]
    log, seen, deadline = study / "subjects/S01/S01_001_search.csv", [], time.monotonic() + 400
    with subprocess.Popen([*command, "--study", study], stdin=subprocess.DEVNULL) as process:
        while process.poll() is None:
            is_due = kill_after and log.exists() and log.read_text().count("\n") > kill_after
            if is_due or time.monotonic() > deadline:
                process.kill()
                break  # its last frame stays up for as long as it takes to die
            seen.append(coarse(modelled_cd_m2(grab()[194:, 160:][:WIDTH_PX, :WIDTH_PX])))
            tap(FACES[side], CONTINUE)
    return seen, process.returncode


def test_a_search_block_resumes_after_a_kill(study, display, monkeypatch):
    monkeypatch.setenv("DISPLAY", display)
    lines = [f"{name} = {value}" for name, value in (BRIEF | GEOMETRY).items()]
    (give_faces(study) / "study.toml").write_text("\n".join(["[display]", *lines]))
    save_calibration(modelled_calibration(), study / "calibration")
    before, code = sit(study, "left", kill_after=60)
    assert code == -9
    after, code = sit(study, "right")
    assert code == 0

    subject = read_subject(open_study(study), "S01")
    log, (space, choices) = subject.logs["search"], searched(subject)
    assert log.trial.tolist() == list(range(1, 257))
    assert 60 <= (log.session == 1).sum() < 256
    assert (log.response_side == np.where(log.session == 1, "left", "right")).all()

    # Each pair is the one that a search with no kill would have chosen, or that pair shrunk to fit.
    chooser, trials = ProbeChooser(space), search_block(subject.records[1].seed, "test", 1)
    for trial, d, chose_plus in zip(trials, choices.coordinates, choices.chose_plus, strict=True):
        wanted = chooser.choose(trial.kind, np.random.default_rng(trial.seed))
        assert d == pytest.approx(wanted * (d @ wanted) / (wanted @ wanted), abs=2)
        chooser.update(trial.kind, d, chose_plus)

    # What was on the left of the screen is what the log says, and never the other of its pair.
    mean_face = coarse(space.mean_face)
    signs = np.where(choices.plus_on_right, -1, 1)[:, None]
    left = np.array([coarse(space.pair(d)[0]) - mean_face for d in signs * choices.coordinates])
    for session, seen in (1, before), (2, after):
        # The pair that was up at the kill is the first that the next session logs.
        logged = left[log.session.shift(fill_value=1).eq(session) | log.session.eq(session)]
        faces = np.array(seen) - mean_face
        faces = faces[np.linalg.norm(faces, axis=1) < 0.9 * np.linalg.norm(mean_face - 1)]
        errors = [np.linalg.norm(logged - f, axis=1).min() / np.linalg.norm(f) for f in faces]
        assert len(faces) > 5
        assert np.percentile(errors, 75) < 0.05  # a grab may span two frames

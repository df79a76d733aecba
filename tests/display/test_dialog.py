import json
import os
import re
import sys
import tarfile
from contextlib import contextmanager
from threading import Thread
from time import sleep
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from decision_images import launch
from decision_images.cli.run import run
from experiment.display.dialog import choose_session
from experiment.display.participant import open_participant
from experiment.display.systems import computer_name
from experiment.study.folder import open_study
from lab_common.errors import InputError
from tests.display.rig import SessionWatcher, grab, key, lopsided_stimuli, on_screen, tap, xdotool

KNOWN = (["S01", "S02"], lambda subject, task: "test block 1")


@contextmanager
def typing(keys, title="decision-images", label="Task"):
    """There is no window manager, so the dialog is given the focus by hand."""
    from PyQt6.QtWidgets import QApplication, QLabel

    shown = []

    def type_in():
        xdotool("search", "--sync", "--onlyvisible", "--name", f"^{title}$", "windowfocus")
        while QApplication.activeWindow() is None:
            sleep(0.02)
        labels = QApplication.activeWindow().findChildren(QLabel)
        shown.extend(label.text() for label in labels if label.isVisible())
        key(*keys.split())

    user = Thread(target=type_in, daemon=True)
    user.start()
    yield
    user.join()
    assert any(label in words for words in shown)
    assert not any("asterisk" in words for words in shown)


@on_screen
def test_picking_typing_and_cancelling():
    for keys, choice in (
        ("Down Down Tab Return", ("S02", "discrimination", False)),
        ("End Tab S 0 3 Tab Down Tab space Return", ("S03", "classification", True)),
        ("Tab Tab space Return", (None, "discrimination", True)),
        ("Return Escape", None),  # OK waits for a choice
        ("End Return Escape", None),
    ):
        with typing(keys):
            assert choose_session(*KNOWN, "discrimination") == choice
    with typing("End Tab S 0 1 Return"), pytest.raises(InputError, match="S01 is taken"):
        choose_session(*KNOWN, "discrimination")


@on_screen
def test_a_new_participants_row_is_asked_for_once_and_joins_the_users_table(study):
    path, rows = study / "participants.csv", "Cohort;;\nAge;Subject;<b>Group\n31;S01;Zürich\n"
    path.write_bytes(rows.encode("cp1252"))
    (study / "study.toml").write_text('[analysis]\nbetween = "<b>group"')
    opened, form = open_study(study), ("decision-images: participant", "&lt;b&gt;Group")
    with typing("Escape", *form):
        assert not launch.ask_about(opened, "S02", by_dialog=True)
    with typing("2 5 Tab Down Return", *form):
        assert launch.ask_about(opened, "S02", by_dialog=True)
    assert path.read_text("cp1252") == rows + "25;S02;Zürich\n"
    assert launch.ask_about(opened, "S02", by_dialog=True)  # with no dialog


def test_no_trouble_with_that_table_holds_up_a_launch(study, capsys):
    for rows, told in ("subject,age\nS01,31", "no row for S02"), ("who,age", "no column 'subject'"):
        (study / "participants.csv").write_text(rows)
        assert launch.ask_about(open_study(study), "S02", by_dialog=False)
        assert told in capsys.readouterr().err


def sit(study, keys, trials):
    """Launch with no subject, type into the dialog, and answer some trials. Returns each's look."""
    shots = []

    @contextmanager
    def watched(*arguments, **options):
        with open_participant(*arguments, **options) as participant:
            watch = SessionWatcher(participant)
            watch.when(watch.buttons, lambda: key("space"))
            for _ in range(trials):
                watch.when(watch.stimulus, lambda: shots.append(grab(watch.layout.face("left"))))
                watch.when(watch.blank, lambda: tap(watch.left))
            watch.when(lambda: not watch.blank(), lambda: key("Escape"))
            yield participant

    with typing(keys), patch.object(launch, "open_participant", watched):
        run(study=study)
    return shots


@on_screen
def test_from_the_dialog_to_a_nameless_pilot_whose_inverted_faces_are_inverted(study):
    stimuli, rows = lopsided_stimuli(), "svm,5,2,upright\nsvm,5,2,inverted"
    arrays = {"mean_face": stimuli.mean_face, "svm": stimuli.axis("svm")}
    np.savez(study / "stimulus_set" / "decision_images.npz", **arrays)
    (study / "conditions.csv").write_text(f"classifier,level,repetitions,orientation\n{rows}")
    brief = "fixation_s = 0\nrise_s = 0\nplateau_s = 0.02\ndouble_tap_s = 0"
    (study / "study.toml").write_text(f"[display]\n{brief}")
    shots = sit(study, "Tab Tab Tab space Return", 4)
    log = pd.read_csv(next(study.glob("subjects/pilot/*_trials.csv")))
    assert sorted(log.orientation) == ["inverted", "inverted", "upright", "upright"]
    assert set(log.phase) == {"pilot"}
    for trial, shot in zip(log.itertuples(), shots, strict=True):
        wanted = stimuli.stimulus("svm", 5 if trial.male_side == "left" else -5)
        if trial.orientation == "inverted":
            wanted = wanted[::-1, ::-1]
        light = Image.fromarray(np.float32(shot / 255) ** 2.2).resize((256, 256))
        assert abs(light - wanted).max() < 0.03


@on_screen
def test_from_the_dialog_to_the_released_studys_next_trials(shared, tmp_path):
    with tarfile.open(shared / "released" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = tmp_path / "format-1" / "study"
    for path in study.rglob("*.json"):
        text = path.read_text("utf-8").replace('"vm"', json.dumps(computer_name()))
        path.write_text(re.sub(r"1280,\s*720", "800, 600", text), "utf-8")
    sit(study, "Down Return", 2)
    columns = ["classifier", "level", "male_side"]
    logged = pd.read_csv(study / "subjects" / "K01" / "K01_002_trials.csv")[columns]
    assert logged.equals(pd.read_csv(study.parent / "K01_next_trials.csv")[columns].head(2))


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can the screen be taken away")
def test_no_screen_is_a_plain_error():
    no_screen = patch.dict(os.environ, DISPLAY="", QT_QPA_PLATFORM="xcb")
    with no_screen, pytest.raises(InputError, match="--subject"):
        choose_session(*KNOWN, "discrimination")

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from lab_common.errors import InputError
from stimuli.build import build_stimuli, draw_stimuli, save_stimuli
from stimuli.figures.paper import figure1, pairs
from stimuli.learners.registry import LEARNERS
from stimuli.settings import StimulusSettings
from stimuli.stimulus_set import load_provenance, load_stimulus_set, load_stored_faces

CLASSES = ("female", "male")


def is_marked_simulated(path):
    with Image.open(path) as picture:
        return (np.asarray(picture.convert("RGB"))[:50] == (0xD5, 0x5E, 0)).all(axis=-1).any()


def test_a_saved_set_loads_back(faces, everything, tmp_path, capsys):
    save_stimuli(everything, tmp_path)
    printed = capsys.readouterr().out
    assert "HyperBF" in printed and "SIMULATED" in printed

    loaded, stored = load_stimulus_set(tmp_path), load_stored_faces(tmp_path)
    assert list(loaded.decision_images) == [name for name in LEARNERS if name != "hyperbf"]
    for name in loaded.decision_images:
        assert_array_equal(loaded.axis(name), everything.stimulus_set.axis(name))
    assert_array_equal(loaded.mean_face, everything.stimulus_set.mean_face)
    assert stored.ids == faces.ids
    assert_array_equal(stored.images, faces.images)
    expected = {"faces": 40, "dataset": "true", "subjects": ["sim01"], "simulated": True}
    assert expected.items() <= load_provenance(tmp_path).items()

    accuracies = pd.read_csv(tmp_path / "classifiers.csv")
    assert list(accuracies)[:3] == ["classifier", "training_accuracy", "cv_accuracy"]
    distances = pd.read_csv(tmp_path / "distances.csv", dtype={"face": str})
    assert len(distances) == 2 * len(LEARNERS) * 40
    true = distances.query("dataset == 'true'")
    right = (true["distance"] * true["label"] > 0).groupby(true["classifier"], sort=False).mean()
    assert right.tolist() == pytest.approx(accuracies["cv_accuracy"].tolist())
    assert set(zip(true["face"], true["label"], strict=True)) == set(
        zip(faces.ids, faces.labels, strict=True)
    )


@pytest.mark.parametrize(
    "load, name",
    [
        (load_stimulus_set, "decision_images.npz"),
        (load_stored_faces, "faces.npz"),
        (load_provenance, "provenance.json"),
    ],
)
def test_a_missing_or_damaged_file_has_a_remedy(patterns, tmp_path, load, name):
    with pytest.raises(InputError, match=r"There is no.*decision-images stimuli"):
        load(tmp_path)
    save_stimuli(build_stimuli(patterns(), StimulusSettings(classifiers=["prot"])), tmp_path)
    whole = (tmp_path / name).read_bytes()
    spoilt = whole[:500] + b"\xff" * 20 + whole[520:]
    for content in (b"", b"[]", b'{"format": 2}', whole[: len(whole) // 2], spoilt):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=r"damaged.*decision-images stimuli"):
            load(tmp_path)


def test_figures_are_drawn_marked_and_cleared(faces, everything, tmp_path, capsys):
    draw_stimuli(everything, {"svm": [0.5, 2.5], "absent": [1]}, tmp_path)
    marked = {path.stem: is_marked_simulated(path) for path in tmp_path.glob("*.png")}
    assert marked == dict.fromkeys(["figure1", "figure2", "axes", "synthesis"], True) | (
        dict.fromkeys(["pairs", "faces", "hyperbf"], False)
    )
    axes = pd.read_csv(tmp_path / "axes.csv").set_index(["dataset", "classifier"])
    images = everything.decision_images["subject"]
    between = np.sum(images["svm"] * images["fld"])
    assert axes.loc[("subject", "svm"), "cosine_fld"] == pytest.approx(between)

    capsys.readouterr()
    settings = StimulusSettings(classifiers=["prot", "fld"], fld_shrinkage=1)
    draw_stimuli(build_stimuli(faces, settings), {}, tmp_path)
    assert "Prot and FLD (1.000)" in capsys.readouterr().err
    assert {path.stem for path in tmp_path.iterdir()} == {"figure1", "figure2", "axes", "faces"}
    assert not is_marked_simulated(tmp_path / "figure1.png")


def test_the_contact_sheet_shows_every_pair_upright_and_unscaled(everything):
    stimuli, levels = everything.stimulus_set, [*np.geomspace(0.05, 2.5, 8), 99]
    rows = pairs(stimuli, {"svm": levels[::-1]}, CLASSES).axes
    assert len(rows) == 4 and rows[2].texts[-1].get_text() == "λ = 99 clips"
    for row, sign in zip(rows, (-1, 1), strict=False):
        shown = row.images[0]
        assert shown.get_clim() == (0, 1) and shown.origin == "upper"
        expected = np.float32(stimuli.stimulus("svm", sign * 2.5))
        assert_array_equal(shown.get_array()[3:-3, -259:-3], expected)


def test_an_image_that_one_dataset_lacks_leaves_a_gap(everything):
    true = everything.decision_images["true"]
    row = figure1({"true": true, "subject": {"rvm": true["rvm"]}}, CLASSES).axes[1]
    cells = np.split(row.images[0].get_array(), len(true), axis=1)
    assert [cell.min() < 1 for cell in cells] == [name == "rvm" for name in true]

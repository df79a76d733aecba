"""The stored set, its tables and its figures."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.stats import spearmanr

from lab_common.errors import InputError
from lab_common.plotting import save_figure
from stimuli.build import Training, build_stimuli
from stimuli.evidence import tables
from stimuli.figures.paper import Pairs, figure1, pairs
from stimuli.figures.results import write_results
from stimuli.figures.stored_results import result_files
from stimuli.learners.registry import LEARNERS
from stimuli.stimulus_set import load_stimulus_set
from stimuli.store.builds import contents_of, stored_face_set
from stimuli.store.migration import migrated_provenance
from stimuli.store.store import Store
from stimuli.store.views import write_views

CLASSES = ("female", "male")


def is_marked_simulated(path):
    with Image.open(path) as picture:
        return (np.asarray(picture.convert("RGB"))[:50] == (0xD5, 0x5E, 0)).all(axis=-1).any()


def svm_pairs(build, levels):
    return [Pairs("SVM", partial(build.stimulus_set.stimulus, "svm"), levels, 5)]


def save_stimuli(build, folder):
    files, record = contents_of(build, {})
    Store(folder).add(files, record)
    write_views(Store(folder), record)
    return record


def stored_training(folder):
    return Training(stored_face_set(Store(folder), Store(folder).current))


def test_a_saved_set_loads_back(faces, everything, tmp_path):
    record = save_stimuli(everything, tmp_path)
    made = record.provenance
    loaded, stored = load_stimulus_set(tmp_path), Store(tmp_path).faces(record.faces)
    assert list(loaded.decision_images) == [name for name in LEARNERS if name != "hyperbf"]
    assert loaded.axes.keys() == everything.axes.keys()
    for axis, image in everything.axes.items():
        assert_array_equal(loaded.axis(*axis), image)
    assert_array_equal(loaded.mean_face, everything.stimulus_set.mean_face)
    assert stored.ids == faces.ids
    assert_array_equal(stored.images, faces.images)
    assert record == Store(tmp_path).current and made.simulated and record.group == ("S1",)
    with np.load(tmp_path / "other_axes.npz") as view:
        assert_array_equal(view["svm/own/S1"], loaded.axis("svm", "own", "S1"))
    with np.load(tmp_path / "axes" / f"{record.fingerprints['svm/subject']}.npz") as file:
        about = json.loads(file["about"].item())
    assert (about["classifier"], about["dataset"]) == ("svm", "subject")
    assert about["learnt_from"] == "the answers of one simulated observer"
    assert made.datasets["subject"].description == "the answers of one simulated observer"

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


def test_a_set_holds_the_faces_and_ratings_that_it_was_learnt_from(build, patterns, tmp_path):
    faces = patterns()
    ratings = faces.labels + np.random.default_rng(0).normal(size=(5, 40))
    first = build(faces, [faces.labels], ratings, classifiers=["ridge"])
    record = save_stimuli(first, tmp_path)
    made = record.provenance
    assert made.datasets["subject"].description == "the ratings of 5 raters"
    assert not made.simulated and made.datasets["own"].simulated and not record.group
    again = build_stimuli(
        replace(stored_training(tmp_path), answers=first.training.answers), made.settings
    )
    assert save_stimuli(again, tmp_path) == record and len(list(Store(tmp_path).builds())) == 1


def test_raters_times_are_set_against_distance_as_scipy_would(build, patterns, tmp_path):
    faces, rng = patterns(), np.random.default_rng(0)
    faces = replace(faces, ids=faces.ids[::-1])
    ratings, times = faces.labels + rng.normal(size=(5, 40)), rng.random((5, 40))
    ratings[0], times[:, 3] = 4, np.nan  # one who never varies, and a face with no time
    first = build(faces, raters=ratings, classifiers=["ridge"])
    timed = replace(first.training.faces.judgements, measures={"rt": times})
    save_stimuli(replace(first, training=Training(replace(faces, judgements=timed))), tmp_path)
    stored = replace(first, training=stored_training(tmp_path))
    far = abs(first.results["subject", "ridge"].cv_distances)[::-1]
    expected = spearmanr(far, np.median(times[1:], axis=0), nan_policy="omit").statistic
    assert tables.predictions(stored).rho_rt.item() == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["axes", "mean_faces", "faces", "annotations"])
def test_a_damaged_file_is_named_and_the_same_build_mends_it(build, patterns, tmp_path, kind):
    def load():
        return load_stimulus_set(tmp_path), stored_training(tmp_path)

    with pytest.raises(InputError, match=r"There is no.*decision-images stimuli"):
        load()
    save_stimuli(build(patterns(seed=1), classifiers=["prot"]), tmp_path / "other")
    save_stimuli(made := build(patterns(41), classifiers=["prot"]), tmp_path)
    (path,), (another,) = (folder.glob(f"{kind}/*") for folder in (tmp_path, tmp_path / "other"))
    whole = path.read_bytes()
    spoilt = whole[:100] + b"\xff" * 20 + whole[120:]
    for content in (b"", b"[]", whole[: len(whole) // 2], spoilt, another.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"npz is missing or damaged.*decision-images stimuli"):
            load()
        save_stimuli(made, tmp_path)
        load()


def test_a_newer_releases_store_is_refused(build, patterns, tmp_path):
    save_stimuli(build(patterns(), classifiers=["prot"]), tmp_path)
    (path,) = tmp_path.glob("builds/*")
    path.write_text(path.read_text().replace('"format": 3', '"format": 4'))
    with pytest.raises(InputError, match="newer"):
        load_stimulus_set(tmp_path)


def test_format_1_provenance_keeps_what_it_was_made_with():
    old = {"format": 1, "source": "s", "faces": 20, "dataset": "true", "cross_validation": ""}
    old |= {"settings": {"svm_c": 3}, "subjects": ["A", "B"], "simulated": True}
    made = migrated_provenance(old)
    assert (made.settings.contrast, made.settings.svm_c) == (0.2, 3)
    assert made.datasets["subject"].description == "the answers of 2 simulated observers"
    assert migrated_provenance(made.model_dump()) == made


def test_figures_are_drawn_marked_and_known_by_name(everything, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "stimuli.figures.results.save_figure", partial(save_figure, formats=["png"])
    )
    monkeypatch.setattr("stimuli.evidence.tables.SPLITS", 1)
    write_results(everything, tmp_path)
    assert set(tmp_path.iterdir()) <= set(result_files(tmp_path))
    marked = {path.stem for path in tmp_path.glob("*.png") if is_marked_simulated(path)}
    assert marked == {"figure1", "figure2", "axes", "synthesis", "prediction", "significance"}
    assert all((tmp_path / f"{name}.png").exists() for name in ("faces", "hyperbf"))
    axes = pd.read_csv(tmp_path / "axes.csv").set_index(["dataset", "classifier"])
    between = np.vdot(*(everything.images("subject")[name] for name in ("svm", "fld")))
    assert axes.loc[("subject", "svm"), "cosine_fld"] == pytest.approx(between)


def test_coinciding_axes_are_named(build, patterns):
    made = build(patterns(), classifiers=["prot", "fld", "lsq"], fld_shrinkage=1)
    assert tables.coinciding(made.images("true")) == ["Prot and FLD (1.000)"]


def test_the_contact_sheet_shows_every_pair_upright_as_a_monitor_would(everything):
    rows = pairs(svm_pairs(everything, [99, *np.geomspace(2.5, 0.05, 8)]), CLASSES).axes
    assert len(rows) == 4 and rows[2].texts[-1].get_text() == "λ = 99 clips"
    for row, sign in zip(rows, (-1, 1), strict=False):
        shown = row.images[0]
        assert shown.get_clim() == (0, 1) and shown.origin == "upper"
        emitted = ((shown.get_array()[3:-3, -259:-3] + 0.055) / 1.055) ** 2.4
        assert_allclose(emitted, everything.stimulus_set.stimulus("svm", sign * 2.5), atol=1e-6)


def test_figure_1_leaves_a_gap_for_a_missing_image_and_marks_chance(everything):
    true = everything.images("true")
    images = {"true": true, "subject": {"rvm": true["rvm"]}}
    first, second = figure1(images, CLASSES, [("subject", "rvm")]).axes
    cells = np.split(second.images[0].get_array(), len(true), axis=1)
    assert [cell.min() < 1 for cell in cells] == [name == "rvm" for name in true]
    assert [t.get_text() for t in (*first.texts, *second.texts) if "†" in t.get_text()] == ["RVM †"]

"""Axes from users' images, estimators and functions."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from decision_images import InputError, Study
from stimuli.added.given import read_axis
from stimuli.added.probing import probe
from stimuli.learners.pca import FaceSpace
from tests.analysis.test_publishing import FACES, QUICK, STIMULI, methods_of, observer, page_of

BLOB = np.exp(-(np.hypot(*(np.indices((256, 256)) - [[[100]], [[140]]])) ** 2) / 1800)
SPACE = FaceSpace(FACES.images, np.arange(16))


def unit(image):
    return (image - image.mean()) / np.linalg.norm(image - image.mean())


def table(lab, name):
    return pd.read_csv(lab.folder / "results" / f"{name}.csv").set_index("classifier")


def test_an_image_is_stored_whole_and_needs_its_file_no_more(lab, cli, stored, tmp_path):
    np.save(tmp_path / "blob.npy", 5 + 3 * BLOB)
    Image.fromarray(np.uint16(60000 * BLOB)).save(tmp_path / "blob.png")
    options = [
        "--axis",
        f"Mine={tmp_path / 'blob.npy'}",
        "--axis",
        f"drawn={tmp_path / 'blob.png'}",
    ]
    assert "The axis mine was given as the file blob.npy" in cli(
        "stimuli", *options, "--study", lab.folder
    )
    assert stored().axis("mine") == pytest.approx(unit(BLOB))
    assert np.vdot(stored().axis("drawn"), unit(BLOB)) > 0.9999
    assert table(lab, "axes").cosine_svm["mine"] == pytest.approx(
        np.vdot(stored().axis("svm"), unit(BLOB))
    )

    (tmp_path / "blob.npy").unlink()
    shutil.rmtree(lab.folder / "results")
    lab.folder = lab.folder.rename(tmp_path / "elsewhere")
    rows = [f"{name},{level},8" for name in ("svm", "mine") for level in (0.1, 0.3, 0.6, 1.5)]
    lab.conditions("classifier,level,repetitions", *rows)
    Study(lab.folder).build_stimuli(classifiers="svm,mine")
    lab.sit(blocks=2, rule=observer(0))
    assert "The axis “mine” was given as the file blob.npy" in methods_of(page_of(lab.folder))
    manifest = Study(lab.folder).export_stimuli(tmp_path / "pictures")
    assert set(manifest.origin) == {"", "given as the file blob.npy"}
    Study(lab.folder).export(tmp_path / "bids")
    sidecar = json.loads(next(tmp_path.glob("bids/sub-*/*/beh/*.json")).read_text())
    assert sidecar["AddedAxes"]["mine/true"] == "given as an image"
    assert (
        str(tmp_path)
        not in next(lab.folder.glob("subjects/S01/*.json")).read_text().partition('"added"')[2]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": {"mine": BLOB[:200]}}, r"'mine' has the shape \(200, 256\)"),
        ({"axes": {"mine": 0 * BLOB + 0.1}}, "'mine' is constant"),
        ({"axes": {"mine": np.where(BLOB > 0.5, np.nan, BLOB)}}, "'mine' holds NaN"),
        ({"axes": {"mine": "absent.npy"}}, "there is no file"),
        ({"axes": {"SVM": BLOB}}, "'svm' cannot name an axis"),
        ({"axes": {"a, b": BLOB}}, "cannot name an axis"),
        ({"axes": BLOB}, "Give each of `axes` a name"),
        ({"learners": {"tree": DecisionTreeClassifier()}}, "'tree' has no slope"),
        ({"learners": {"f": np.mean}}, "A plain function goes in `models`"),
        ({"models": {"flat": lambda x: np.ones(len(x))}}, "every picture the same score"),
        ({"models": {"wide": lambda x: x[:, 0]}}, "'wide' gave an array of the shape"),
        ({"models": {"nan": lambda x: np.full(len(x), np.nan)}}, "'nan' gave NaN"),
        ({"models": {"bad": lambda x: x.missing}}, "'bad' failed with AttributeError"),
    ],
)
def test_what_cannot_be_an_axis_is_refused_by_name_and_changes_nothing(
    lab, opened, options, message
):
    before = lab.store.current
    with pytest.raises(InputError, match=message):
        opened.build_stimuli(**options)
    assert lab.store.current == before


@given(st.integers(0, 10**6), st.floats(-300, 300), st.floats(-1e3, 1e3))
def test_a_given_axis_does_not_depend_on_its_scale_or_offset(seed, log_scale, offset):
    image = np.random.default_rng(seed).normal(size=(256, 256))
    assert np.allclose(read_axis((image + offset) * 10**log_scale, "It"), unit(image))


def test_an_estimator_is_scored_as_our_own_is_and_outlives_its_code(lab, opened, stored):
    learners = {
        "plain": LinearRegression(),
        "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        "piped": make_pipeline(StandardScaler(), RidgeClassifier()),
    }
    opened.build_stimuli(classifiers="svm,lsq", learners=learners)
    first = {name: table(lab, name) for name in ("accuracy", "prediction", "axes")}
    for found in first.values():
        numbers = found.select_dtypes("number")
        assert numbers.loc["plain"].tolist() == pytest.approx(
            numbers.loc["lsq"].tolist(), nan_ok=True
        )
    assert np.vdot(stored().axis("lda"), stored().axis("svm")) > 0.5
    before = lab.store.current
    opened.build_stimuli(classifiers="svm,lsq")
    assert lab.store.current == before
    shutil.rmtree(lab.folder / "results")
    page = page_of(lab.folder)
    assert "learnt by LinearDiscriminantAnalysis(shrinkage='auto', solver='lsqr')" in page.text
    assert "learnt again" not in page.text
    pd.testing.assert_frame_equal(table(lab, "axes"), first["axes"])


def test_a_withdrawal_takes_only_the_axes_that_were_learnt_from_the_person(lab, opened, capsys):
    for seed, name in enumerate(["S01", "S02"], start=1):
        lab.sit(subject=name, seed=seed, task="classification", rule=observer(seed))
    lab.configure(STIMULI + 'dataset = "subject"', QUICK)
    opened.build_stimuli(axes={"mine": BLOB}, learners={"plain": LinearRegression()})
    assert {"plain/own/S01", "plain/subject"} <= lab.store.current.fingerprints.keys()
    opened.withdraw("S02", erase=True)
    assert "plain/subject. It was learnt from someone" in capsys.readouterr().err
    assert set(lab.store.current.provenance.added) == {"mine/subject", "plain/true"}


def test_new_faces_keep_a_given_image_and_name_what_they_cannot_keep(lab, opened, capsys):
    opened.build_stimuli(axes={"mine": BLOB}, learners={"plain": LinearRegression()})
    next(lab.folder.glob("faces/*.png")).unlink()
    opened.build_stimuli()
    assert "plain/true. It was made for other pictures" in capsys.readouterr().err
    assert set(lab.store.current.provenance.added) == {"mine/true"}


def test_two_computers_axes_are_all_there_after_a_merge(lab, opened, stored, tmp_path):
    other = shutil.copytree(lab.folder, tmp_path / "other")
    opened.build_stimuli(axes={"here": BLOB})
    Study(other).build_stimuli(learners={"there": LinearRegression()})
    shutil.copytree(other / "stimulus_set", lab.folder / "stimulus_set", dirs_exist_ok=True)
    opened.build_stimuli()
    assert {"here", "there"} <= stored().decision_images.keys()


def test_a_new_axis_joins_untouched_conditions_at_levels_that_do_not_clip(lab, opened, capsys):
    (lab.folder / "conditions.csv").unlink()
    opened.build_stimuli(classifiers="svm,rvm,prot,fld", axes={"wide": BLOB})
    opened.build_stimuli(axes={"dot": BLOB**400})
    highest = pd.read_csv(lab.folder / "conditions.csv").groupby("classifier")["level"].max()
    assert highest["dot"] < highest["wide"] == 2.5
    assert "of dot" not in capsys.readouterr().err


def test_a_functions_axis_is_its_template_and_its_agreement_is_told(opened, stored):
    template = stored().axis("prot")
    summary = opened.build_stimuli(
        models={"net": lambda x: np.tanh(np.tensordot(x - 0.5, template) / 8)}
    )
    assert np.vdot(stored().axis("net"), template) > 0.97
    assert "two runs agreed at a cosine of 0.9" in repr(summary) or "cosine of 1.00" in repr(
        summary
    )


def test_probing_finds_the_mean_slope_and_not_that_at_the_mean_face():
    """A steep ripple rules the gradient at the mean face, and cancels over faces."""
    trend, ripple = SPACE.combine(SPACE.whole.basis[[1, 3]])

    def model(images):
        centred = images - SPACE.mean_face
        return np.tensordot(centred, trend) + np.sin(20 * np.tensordot(centred, ripple))

    found = probe(model, "net", SPACE)
    assert found.agreement >= 0.9 and np.vdot(found.image, trend) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_ignores_the_faces_is_not_said_to_agree_with_itself(seed, capsys):
    rng = np.random.default_rng(seed)
    assert probe(lambda images: rng.normal(size=len(images)), "coin", SPACE).agreement < 0.9
    assert "may be largely noise" in capsys.readouterr().err


def test_a_kept_estimator_is_named_when_the_folds_change(lab, opened, capsys):
    opened.build_stimuli(learners={"plain": LinearRegression()})
    opened.build_stimuli()
    assert "give its learner again" not in " ".join(capsys.readouterr().err.split())
    path = lab.folder / "study.toml"
    path.write_text(path.read_text().replace("folds = 3", "folds = 4"))
    opened.build_stimuli()
    assert "give its learner again" in " ".join(capsys.readouterr().err.split())

"""The search as a study runs it: its files, resuming, the analysis, and the test that follows."""

import shutil

import numpy as np
import pandas as pd
import pytest

from analysis.figures.search_axes import search_axes_figure
from analysis.search_axes import find_search_axes, space_table
from analysis.tasks.search import SearchFindings
from decision_images import Study
from experiment.records.subjects import read_subject, read_subjects
from experiment.sessions.loop import Request, Session
from experiment.study.folder import open_study
from experiment.tasks.person import Answer, SessionStopped
from experiment.tasks.search.stored import searched
from lab_common.errors import InputError
from stimuli.stimulus_set import load_stimulus_set
from tests.search.faces import far_template, give_faces, small_set

LEVELS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)


class Person:
    """Sees only pixels, and picks the face that is further along a template."""

    def __init__(self, template, stop_after=None, darkest=0.0):
        self.template, self.stop_after, self.darkest, self.seen = template, stop_after, darkest, []
        self.record = {"calibration": {}, "screen": {"screen": 0, "computer": "a"}, "vsync": True}
        self.record |= dict.fromkeys(["refresh_hz", "viewing_distance_cm"], 60)
        self.record |= dict.fromkeys(["background_grey", "mean_luminance_cd_m2"], 60)
        self.record |= dict.fromkeys(["width_deg", "separation_deg"], 8)

    def check(self, name, image):
        if image.min() < self.darkest:
            raise InputError(f"{name} would clip")

    def choose_side(self, images):
        if len(self.seen) == self.stop_after:
            raise SessionStopped
        for image in images.values():
            self.check("a trial", image)
        self.seen.append({side: image[::8, ::8].copy() for side, image in images.items()})
        is_right = np.vdot(self.template, images["right"] - images["left"]) > 0
        return Answer("right" if is_right else "left", 0.5)

    def read(self, text, progress=None):
        pass


def sit(study, person, subject="S01", phase=None):
    Session(open_study(study), Request(subject, 1, "search", phase, seed=1)).run(person)
    return person


def analysed(study):
    opened = open_study(study)
    return find_search_axes(opened, read_subjects(opened))


def condition_on_own_axis(study):
    rows = [f"{name},{level},12" for name in ("svm", "search") for level in LEVELS]
    (study / "conditions.csv").write_text("\n".join(["classifier,level,repetitions", *rows]))


def own_fingerprint(study, subject="S01"):
    return Session(open_study(study), Request(subject, 1)).task.setup.stimuli["search"]


@pytest.fixture
def study(study):
    (study / "study.toml").write_text("[training]\nmin_blocks = 0\nmax_blocks = 0\n")
    return give_faces(study)


def test_resuming_is_exact_and_outlives_a_spreadsheet_a_pilot_and_a_new_classifier(study, tmp_path):
    whole = sit(shutil.copytree(study, tmp_path / "copy"), Person(far_template(), 80)).seen
    sit(study, Person(-far_template(), 20), phase="pilot")
    first = sit(study, Person(far_template(), 45)).seen
    log = study / "subjects/S01/S01_002_search.csv"
    pd.read_csv(log).to_excel(log.with_suffix(".xlsx"), index=False)
    log.unlink()
    _, mean_face, axes = small_set()
    np.savez(
        study / "stimulus_set/decision_images.npz", mean_face=mean_face, **axes, mlp=axes["svm"]
    )
    rest = sit(study, Person(far_template(), 35)).seen
    for one, other in zip(whole, first + rest, strict=True):
        assert np.array_equal(one["left"], other["left"])


@pytest.mark.parametrize("question", ["male", "female"])
def test_the_documented_recipe_gives_what_a_dim_screen_showed(study, question):
    (study / "study.toml").write_text(f'[experiment]\nquestion = "{question}"')
    darkest = 0.72 * small_set()[1].min()
    template = small_set()[2]["fld"]
    person = Person(template * (1 if question == "male" else -1), 120, darkest)
    seen, log = sit(study, person).seen, pd.read_csv(study / "subjects/S01/S01_001_search.csv")
    for shown, row in zip(seen[::10], log[::10].itertuples(), strict=True):
        with np.load(study / f"subjects/S01/{row.space}.npz") as space:
            d = np.tensordot(np.array(row.d[1:-1].split(), int), space["basis"], 1)
            plus = space["mean_face"] + d * (space["length"] / (500 * 32767))
        assert np.array_equal(shown[row.male_side], plus[::8, ::8])
    assert np.vdot(analysed(study).images["S01"], template) > 0.9


def test_a_screen_with_no_room_is_refused_before_any_trial(study):
    with pytest.raises(InputError, match="would clip"):
        sit(study, Person(far_template(), darkest=small_set()[1].min()))
    assert not list(study.glob("subjects/S01/*"))


def test_a_folder_that_is_deleted_in_a_first_search_gets_its_space_back(study):
    class Meddler(Person):
        def choose_side(self, images):
            if len(self.seen) == 2:
                shutil.rmtree(study / "subjects")
            return super().choose_side(images)

    sit(study, Meddler(far_template(), 5))
    assert len(searched(read_subject(open_study(study), "S01"))[1].kinds) == 5


def test_damage_and_other_faces_are_refused(study):
    sit(study, Person(far_template(), 5))
    log, space = study / "subjects/S01/S01_001_search.csv", next(study.glob("subjects/*/space_*"))
    for path, spoil, message in (
        (log, lambda content: content.replace(b",[", b",[1 ", 1), "changed"),
        (log, lambda content: content.replace(b",[", b",", 1), "No trial is like that"),
        (space, lambda content: content[:-2000], "missing or damaged"),
        (space, lambda content: content[:9000] + bytes(99) + content[9099:], "missing or damaged"),
    ):
        whole = path.read_bytes()
        path.write_bytes(spoil(whole))
        with pytest.raises(InputError, match=message):
            analysed(study)
        path.write_bytes(whole)
    _, mean_face, axes = small_set()
    np.savez(study / "stimulus_set/decision_images.npz", mean_face=mean_face[::-1], **axes)
    sit(study, Person(far_template(), 1))  # who keeps the faces that they began with
    with pytest.raises(InputError, match="other pictures"):
        analysed(study)


def test_a_guesser_gets_no_image_and_no_test(study, capsys):
    condition_on_own_axis(study)
    with pytest.raises(InputError, match="--task search"):
        own_fingerprint(study)
    sit(study, Person(np.zeros((256, 256))))
    sit(study, Person(-small_set()[2]["svm"], 100), "file")
    SearchFindings(analysed(study)).write(study / "results")
    said = " ".join("".join(capsys.readouterr()).split())
    for words in "S01 seems to be guessing", "S01 gets no image", "file points backwards":
        assert words in said
    with np.load(study / "results/own_axes.npz") as images:
        assert list(images) == ["file"]
    assert set(pd.read_csv(study / "results/own_axes.csv").subject) == {"file"}
    assert len(pd.read_csv(study / "results/search.csv")) == 2
    with pytest.raises(InputError, match="no axis to be tested on"):
        own_fingerprint(study)


def test_the_axis_follows_the_search_until_it_is_tested_and_never_after(study):
    condition_on_own_axis(study)
    sit(study, Person(far_template(), 160))
    early = own_fingerprint(study)
    sit(study, Person(far_template(), 20))
    tested = own_fingerprint(study)
    assert tested != early
    person = Person(far_template(), 10)
    person.choose_side = lambda images, plateau_s: Person.choose_side(person, images)
    person.feedback = person.read
    Session(open_study(study), Request("S01", 1)).run(person)
    sit(study, Person(far_template(), 20))
    assert own_fingerprint(study) == tested
    (study / "subjects/S01/own_axis.npz").unlink()
    with pytest.raises(InputError, match="has been tested on that axis"):
        own_fingerprint(study)


def test_the_shared_table_gives_each_pairs_level_along_each_axis(study):
    sit(study, Person(far_template(), 1))
    subject = read_subject(open_study(study), "S01")
    stimuli = load_stimulus_set(study / "stimulus_set")
    table, row = space_table(subject, stimuli.decision_images), subject.logs["search"].iloc[0]
    d = np.array(row.d[1:-1].split(), int)
    with np.load(subject.folder / f"{row.space}.npz") as space:
        image = np.tensordot(d, space["basis"], 1) * (space["length"] / (500 * 32767))
    assert d * table.unit @ table.fld == pytest.approx(np.vdot(image, stimuli.axis("fld")))


def test_from_search_through_test_to_an_elevation_below_one(study):
    template = 0.4 * small_set()[2]["svm"] + 0.84**0.5 * far_template()
    Study(study).simulate(3, task="search", blocks=1, template=template)
    condition_on_own_axis(study)
    Study(study).simulate(3, blocks=3)
    results = Study(study).analyse()
    found, pooled = results.findings["search"].found, results.pooled.query("classifier == 'search'")
    assert (pooled.ci_high < 0.6).all()
    assert pooled.elevation.to_numpy() == pytest.approx([0.42, 0.42], abs=0.15)

    with np.load(study / "results/own_axes.npz") as images:
        for name in "sim01", "sim02", "sim03":
            assert np.linalg.norm(images[name]) == pytest.approx(1)
            assert np.vdot(images[name], template) > 0.9
            with np.load(study / "subjects" / name / "own_axis.npz") as frozen:
                assert np.array_equal(frozen["axis"], images[name])
    assert np.vdot(np.load(study / "results/group_axis.npy"), template) > 0.96
    cosines = pd.read_csv(study / "results/own_axes.csv").query("classifier == 'svm'")
    assert cosines.cosine.to_numpy() == pytest.approx([0.4] * 3, abs=0.12)
    assert (found.observers.attention > 0.8).all()
    drawn = search_axes_figure(found).axes[-1].containers
    assert [bars.get_label() for bars in drawn] == ["sim01", "sim02", "sim03", "The group"]
    assert drawn[1][0].get_ydata()[0] == pytest.approx(cosines.cosine.iloc[1], abs=1e-4)

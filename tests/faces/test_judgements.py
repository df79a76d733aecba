import csv
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from lab_common.errors import InputError
from stimuli.faces.matching import Files
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sheet import draw_faces
from stimuli.faces.sources import load_faces
from stimuli.judgements.reading import read_judgements
from stimuli.judgements.responses import UNNAMED

NAMES = [f"{i:03}_03.jpg" for i in range(1, 9)]
RATINGS = np.array([[1, 2, 3, 4, 5, 6, 7, 7], [2, 2, 1, 5, 5, 7, 6, 3]])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("judged") / "table.csv"

    def read(header, rows, **settings):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(","), *rows])
        return read_judgements(path, Files(NAMES), FaceSettings(**settings))

    return read


def long(make):
    return [make("ab"[rater], face + 1, value) for (rater, face), value in np.ndenumerate(RATINGS)]


def wide(name):
    return ",".join(name.format(i) for i in range(1, 9))


def test_a_no_break_space_makes_no_second_rater(read):
    rows = [[f"Ann{space}Lee", face, face] for face, space in enumerate(" \xa0" * 4, start=1)]
    assert read("rater,face,rating", rows).raters == ("Ann Lee",)


@given(st.integers(0, 1000))
def test_gaps_and_repeats_in_any_order_as_pandas_averages_them(read, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "rater": rng.choice([*"abc"], 60),
            "face": rng.integers(1, 9, 60),
            "rating": np.where(rng.random(60) < 0.2, np.nan, rng.integers(-3, 4, 60)),
            "rt": rng.random(60).round(2),
            "confidence": rng.integers(1, 4, 60),
        }
    )
    found = read(",".join(rows), rows.to_numpy().tolist())
    by_cell = rows.dropna().groupby(["rater", "face"])
    for ours, theirs in [
        (found.responses, by_cell.rating.mean()),
        (found.measures["rt"], by_cell.rt.mean()),
        (found.measures["confidence"], by_cell.confidence.mean()),
        (np.where(found.counts, found.counts, np.nan), by_cell.size()),
    ]:
        np.testing.assert_allclose(ours, theirs.unstack().reindex(columns=range(1, 9)))


@pytest.mark.parametrize(
    ("header", "rows", "settings"),
    [
        ("id,trial,face,age,rating", long(lambda r, f, v: (r, 9 - f, f, 9 - f, v)), {}),
        ("Subject ID,url,Response", long(lambda r, f, v: (r, f"http://x/{NAMES[f - 1]}", v)), {}),
        ("pid,stimulus,response", long(lambda r, f, v: (r, f"<img src='i/{f}.png'>", v)), {}),
        ("participant,image,slider.response", long(lambda r, f, v: (r, f, f"{v} - so so")), {}),
        (
            "participant,face,slider_response,person",
            long(lambda r, f, v: (r, f, v, f)),
            {"response_column": "slider_response"},
        ),
        ("participant,face,key_press", long(lambda *row: row), {}),
        ("rater,face,liking,rater_age", long(lambda r, f, v: (r, f, v, 30 + f)), {}),
        (
            "rater,face,dominance,trustworthiness",
            long(lambda r, f, v: (r, f, 8 - v, v)),
            {"trait": "trustworthy"},
        ),
        (
            "rater,face,trait,rating",
            long(lambda r, f, v: (r, f, "Dominance", v)) + long(lambda r, f, v: (r, f, "age", 30)),
            {"trait": "dominant"},
        ),
        (
            "p,q,r",
            long(lambda r, f, v: (r, f, "tuvwxyz"[v - 1])),
            {"rater_column": "p", "face_column": "q", "answers": tuple("tuvwxyz")},
        ),
        (f"age,{wide('X{:03}')}", [*([20, *r] for r in RATINGS), ["Total", *RATINGS.sum(0)]], {}),
        (f"rater,{wide('{:03}_03.jpg')}", [["b", *RATINGS[1]], ["a", *RATINGS[0]]], {}),
        (f"id,{wide('{}')}", [[1, *RATINGS[0]], [2, *RATINGS[1]], ["Mean", *RATINGS.mean(0)]], {}),
        (
            f"{wide('trust_{}')},{wide('like_{}')}",
            np.hstack([8 - RATINGS, RATINGS]),
            {"response_column": "like_*"},
        ),
        ("face,r1,r2", np.c_[1:9, RATINGS.T], {"response_column": "r*"}),
    ],
)
def test_every_shape_gives_the_same_ratings(read, header, rows, settings):
    found = read(header, rows, **settings)
    assert found.kind == "ratings" and len(found.raters) == 2
    assert (found.responses == RATINGS).all() and (found.counts == 1).all()


def test_means_are_one_raters(read):
    found = read("id,file,mean,sd", [(8 - i, name, 2.5 + i, 1.1) for i, name in enumerate(NAMES)])
    assert found.raters == ("all",) and found.means.tolist() == [2.5 + i for i in range(8)]
    assert found.classes == UNNAMED


@pytest.mark.parametrize(
    ("low", "high", "settings", "classes"),
    [
        ("F", "male", {}, ("female", "male")),
        ("man", "w", {"trait": "female"}, ("male", "female")),
        ("cat", "Dog", {}, ("cat", "dog")),
        ("sad", "happy", {"trait": "happy"}, ("sad", "happy")),
        ("No", "YES", {"trait": "kind"}, ("not kind", "kind")),
        ("0.0", "1", {"trait": "kind", "answers": [0, 1]}, ("not kind", "kind")),
        ("-1", "+1", {}, UNNAMED),
        ("2", "1", {"trait": "kind", "answers": [2, 1]}, ("not kind", "kind")),
        ("j", "f", {"trait": "kind", "answers": ["j", "f"]}, ("not kind", "kind")),
    ],
)
def test_two_classes_keep_their_proportions(read, low, high, settings, classes):
    rows = [("a", 1, high)] * 3 + [("a", 1, low), ("a", 2, low), ("a", 3, "NA")]
    found = read("rater,face,response", rows, **settings)
    assert (found.kind, found.classes) == ("binary", classes)
    assert found.responses[0, :2].tolist() == [0.5, -1]
    assert found.counts[0, :3].tolist() == [4, 1, 0]


@pytest.mark.parametrize(
    ("responses", "settings", "message"),
    [
        ("1 2 1 2", {}, "either could mean yes"),
        ("0 1 0 1", {}, "either could mean yes"),
        ("f j f j", {"trait": "kind"}, "could mean kind"),
        ("f m f m", {"trait": "feminine"}, "could mean feminine"),
        ("yes no late no", {}, "late, no, yes"),
        ("1 4 7 x", {}, "row 5: response is 'x'"),
        ("1 4 7 99", {}, "row 5.*code for no answer"),
        ("0 40 100 -99", {}, "row 5.*code for no answer"),
        ("4 4 4 4", {}, "do not vary"),
        ("1 4 7 3", {"answers": ["no", "yes"]}, "under two of the `answers`"),
    ],
)
def test_responses_of_doubtful_meaning_are_refused(read, responses, settings, message):
    with pytest.raises(InputError, match=message):
        read("face,response", enumerate(responses.split(), 1), **settings)


@pytest.mark.parametrize(
    ("header", "rows", "setting"),
    [
        ("rater,face,rating,response", long(lambda r, f, v: (r, f, v, v)), "response_column"),
        ("rater,face,a,b", long(lambda r, f, v: (r, f, v, v)), "response_column"),
        ("rater,face,age", long(lambda r, f, v: (r, f, v)), "response_column"),
        ("rater,subject,face,rating", long(lambda r, f, v: (r, f, f, v)), "rater_column"),
        ("rater,item,face,rating", long(lambda r, f, v: (r, 9 - f, f, v)), "face_column"),
        ("rater,trial,rating", long(lambda r, f, v: (r, f, v)), "face_column"),
        ("rater,face,trait,rating", long(lambda r, f, v: (r, f, r, v)), "--trait"),
        (wide("Q{}"), RATINGS, "rating_"),
        ("id,1,2,3,4,5,6", np.c_[1:9, RATINGS.T, RATINGS.T, RATINGS.T], "face_column"),
    ],
)
def test_doubtful_columns_need_a_setting(read, header, rows, setting):
    with pytest.raises(InputError, match=setting):
        read(header, rows)


def test_a_column_like_the_trait_does_not_displace_the_ratings(read):
    with pytest.raises(InputError, match="confidence, rating"):
        read("rater,face,rating,confidence", long(lambda *row: (*row, 3)), trait="confident")


def test_whatever_is_not_used_is_named(read, capsys):
    rows = [*long(lambda *row: row), ("a", "cat.jpg", 3), ("c", 1, ""), ("a", 1, 99)]
    found = read("rater,face,rating", rows, answers=[*range(1, 8)])
    assert (found.responses == RATINGS).all()
    read(f"{wide('{}')},X009", np.c_[RATINGS, [1, 1]])
    printed = " ".join(capsys.readouterr().err.split())
    for words in ("no picture: cat.jpg", "no response: c", "`answers`: 99", "no picture: x009"):
        assert words in printed


@pytest.mark.parametrize("settings", [{"trait": "attractiveness"}, {"answers": ["y", "Y"]}])
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        FaceSettings(**settings)


def test_a_folder_needs_no_labels_and_keeps_only_judged_faces(lab, tmp_path):
    rows = [f"r{i % 2},secret,{i},{i % 5}" for i in range(16, 1, -1)]
    (lab.folder / "judged.csv").write_text("\n".join(["rater,sex,face,rating", *rows]))
    (lab.folder / "005.png").write_bytes(b"damaged")
    faces = load_faces(FaceSettings(faces="photos", judgements="photos/judged.csv"), tmp_path)
    assert faces.judgements.means.tolist() == [int(face) % 5 for face in faces.ids]
    assert list(dict(faces.left_out)) == ["001.png", "005"]
    assert not faces.labels.any() and b"secret" not in pickle.dumps(faces)
    draw_faces(faces, tmp_path / "sheet")
    partly = lab.load(lab.rows[:4], judgements="photos/judged.csv")
    assert partly.labels.tolist() == [1, -1, 1] + [0] * 11


def test_the_london_ratings_as_pandas_reads_them(london, shared):
    path = shared / "judgements/london_faces_ratings.csv"
    found = read_judgements(path, Files(london.ids), FaceSettings(trait="attractive"))
    assert (found.responses == pd.read_csv(path)[[f"X{i}" for i in london.ids]]).all(axis=None)
    assert found.classes == ("not attractive", "attractive")
    with pytest.raises(InputError, match="--faces"):
        load_faces(FaceSettings(judgements=str(path)), shared)

import numpy as np
import pytest

from lab_common.errors import InputError
from stimuli.faces.labels import label_files
from stimuli.faces.matching import Files
from stimuli.faces.settings import FaceSettings


@pytest.fixture
def read(tmp_path):
    def read(files, rows, header="id,gender", **settings):
        table = tmp_path / "labels.csv"
        table.write_text("\n".join([header, *rows]), encoding="utf-8-sig")
        entries, faults, unused = label_files(Files(files), table, FaceSettings(**settings))
        labelled = [entry for entry in entries.values() if entry.label]
        return sorted(labelled, key=lambda entry: entry.id), dict([*faults.values(), *unused])

    return read


@pytest.mark.parametrize(
    ("words", "classes"),
    [
        (("F", "m"), ("female", "male")),
        (("Woman", "MALE"), ("female", "male")),
        (("-1", "1"), ("female", "male")),
        (("−1.0", "1.0"), ("female", "male")),
        (("F", "+1"), ("female", "male")),
        (("F", "M"), ("women", "men")),
        (("1", "-1"), ("male", "female")),
        (("Cat", "dog"), ("cat", "dog")),
        (("-1", "1"), ("cat", "dog")),
        (("1", "0"), ("1", "0")),
        (("2", "1.0"), ("2", "1")),
    ],
)
def test_labels_as_people_write_them(read, words, classes):
    entries, _ = read(["a.png", "b.png"], [f"b,{words[1]}", f"a,{words[0]}"], classes=classes)
    assert [(entry.id, entry.label) for entry in entries] == [("a", -1), ("b", 1)]


@pytest.mark.parametrize("other", ["0", "2"])
def test_codes_that_could_mean_either_class_are_refused(read, other):
    with pytest.raises(InputError, match=r"row 3.*either class"):
        read(["a.png", "b.png"], [f"a,{other}", "b,1"])


@pytest.mark.parametrize(
    ("written", "file", "face_id"),
    [
        ("003", "003_01.jpg", "003"),
        ("3", "003_01.jpg", "003"),
        ("3.0", "003_01.jpg", "003"),
        ("003_01.JPG", "003_01.jpg", "003_01"),
        ("C:\\faces\\003_01.jpg", "003_01.jpg", "003_01"),
        ("af3", "AF03NES.jpg", "AF03"),
        ("3", "women/003.jpg", "003"),
        ("women/003.jpg", "women/003.jpg", "women/003"),
        ("Zoé", "Zoe\u0301.png", "Zoé"),
        ("0", "000.png", "000"),
        ("QF-001", "QF-001/LAB-QF-001-40-N.png", "QF-001"),
        ("QF-001", "LAB-QF-001-40-N.png", "QF-001"),
        ("ann", "2020/ann/front.png", "ann"),
        ("17", "mary_jane_van_der_berg_017.png", "017"),
        ("https://lab.org/stimuli/women/003.jpg", "women/003.jpg", "women/003"),
    ],
)
def test_an_id_finds_its_file_and_no_other(read, written, file, face_id):
    others = ["001_03.jpg", "030_01.jpg", "33.jpg"]
    (entry,), left_out = read([*others, file], [f"{written},F"])
    assert (entry.id, entry.file) == (face_id, 3)
    assert sorted(left_out) == others


def test_the_closest_spelling_wins(read):
    files = ["1.png", "01.png", "12_03.png", "12b_03.png", "7.png", "7 copy.png"]
    entries, left_out = read(files, ["1,F", "01,M", "12,F", "12b,M", "7,F"])
    found = {files[entry.file][:-4]: entry.label for entry in entries}
    assert found == {"1": -1, "01": 1, "12_03": -1, "12b_03": 1, "7": -1}
    assert list(left_out) == ["7 copy.png"]


@pytest.mark.parametrize(
    "files", [("1_03.png", "1_08.png"), ("1.jpg", "1.png"), ("01.png", "001.png")]
)
def test_an_id_that_fits_two_files_is_refused(read, files):
    with pytest.raises(InputError, match=f"fits both {files[0]} and {files[1]}"):
        read(files, ["1,F"])


def test_every_unused_row_and_file_is_named(read):
    files = [f"{i:03}.png" for i in range(1, 7)]
    rows = ["001,F", "002,", "003,nonbinary", "004,F", "4,M", "005,M", "005,male", "009,F", ",F"]
    entries, left_out = read(files, rows)
    assert [entry.id for entry in entries] == ["001", "005"]
    assert left_out == {
        "002": "it has no label",
        "003": "its label 'nonbinary' is neither female nor male",
        "004": "rows 5, 6 disagree about it; keep one",
        "a duplicate of 005": "it is in rows 7, 8; used once",
        "006.png": "it has no row in labels.csv",
        "009": "no image has this ID",
        "row 10": "no image has this ID",
    }


def test_numeric_columns_become_attributes_despite_a_bad_cell(read, capsys):
    rows = ["1,F,24,x", "2,M,NA,3", "3,M,30s,y", "4,F,41,z"]
    entries, _ = read([f"{i}.png" for i in range(1, 5)], rows, "face_id,sex,face_age,note")
    assert entries[0].attributes == {"age": 24}
    assert np.isnan([entry.attributes["age"] for entry in entries]).tolist() == [0, 1, 1, 0]
    assert "'30s' in row 4" in capsys.readouterr().err


def test_a_stray_id_does_not_claim_a_file_by_another_part_of_its_name(read):
    entries, left_out = read(["001_03.png", "002_03.png", "009_03.png"], ["1,F", "2,M", "3,F"])
    assert [entry.id for entry in entries] == ["001", "002"]
    assert set(left_out) == {"3", "009_03.png"}


def test_an_id_that_fits_two_parts_of_the_names_is_refused(read):
    with pytest.raises(InputError, match="fits both"):
        read(["img_1_2.png", "img_2_1.png"], ["1,F", "2,M"])


@pytest.mark.parametrize(("column", "written"), [("shot", "{}.png"), ("face", "{}")])
def test_a_running_number_does_not_beat_the_files_names(read, column, written):
    rows = [f"{4 - i},{written.format(i)},{'FFM'[i - 1]}" for i in (3, 2, 1)]
    entries, _ = read(["1.png", "2.png", "3.png"], rows, f"id,{column},gender")
    assert [entry.label for entry in entries] == [-1, -1, 1]


def test_two_id_columns_that_conflict_need_a_choice(read):
    arguments = ["1.png", "2.png"], ["1,2,M", "2,1,F"], "id,code,gender"
    with pytest.raises(InputError, match=r"'id' and 'code' both fit.*id_column"):
        read(*arguments)
    assert [entry.label for entry in read(*arguments, id_column="Code")[0]] == [-1, 1]


def test_judgements_given_as_labels_are_refused(read):
    with pytest.raises(InputError, match="--judgements"):
        read(["1.png"], ["1,F", "1,M", "1,F"])


def test_two_label_columns_need_a_choice(read):
    arguments = ["1.png"], ["1,F,M"], "id,sex,gender"
    with pytest.raises(InputError, match="label_column"):
        read(*arguments)
    assert read(*arguments, label_column="Gender")[0][0].label == 1


def test_eye_coordinates_come_in_fours(read):
    header = "id,sex,left_eye_x,left_eye_y,right_eye_x,right_eye_y"
    with pytest.raises(InputError, match="row 2: right_eye_y is empty"):
        read(["1.png"], ["1,F,10,20,30,"], header)

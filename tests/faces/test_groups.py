import numpy as np
import pytest
from PIL import Image, ImageOps

from lab_common.errors import InputError
from stimuli.faces.groups import near_copies
from stimuli.faces.photographs import read_face
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces


@pytest.fixture
def load(tmp_path):
    """Twelve persons with two unrelated pictures each, so that only the clue can join them."""

    def load(file, header, row, **settings):
        rng, rows = np.random.default_rng(0), {}
        for person in range(12):
            for shot in "ab":
                name = file.format(person=person, shot=shot, serial=rng.integers(10**9))
                (tmp_path / name).parent.mkdir(exist_ok=True)
                Image.fromarray(rng.integers(0, 256, (32, 32), np.uint8)).save(tmp_path / name)
                rows[row.format(person=person, name=name) + "," + "FM"[person % 2]] = person
        (tmp_path / "labels.csv").write_text("\n".join([f"{header},gender", *rows]))
        return load_faces(FaceSettings(faces=".", alignment="none", **settings), tmp_path)

    return load


@pytest.mark.parametrize(
    ("file", "header", "row", "settings"),
    [
        ("{serial}.png", "file,person", "{name},P{person}", {}),
        ("{serial}.png", "file,id", "{name},P{person}", {}),
        ("{serial}.png", "file,who", "{name},P{person}", {"persons": "Who"}),
        ("P{person}/{serial}.png", "file", "{name}", {}),
        ("P{person}/{serial}.png", "file", "{name}", {"persons": "folder"}),
        ("P{person}/{shot}.png", "id", "P{person}", {}),
        ("P{person}_{shot}.png", "file", "{name}", {}),
        ("{shot}-5{person}.png", "file", "{name}", {}),
        ("{serial}_{shot}_{person}.png", "file", "{name}", {}),
        ("P{person}_{shot}.png", "id", "P{person}", {"persons": "id"}),
    ],
)
def test_a_persons_pictures_form_a_group(load, file, header, row, settings):
    faces = load(file, header, row, **settings)
    assert len(set(faces.ids)) == 24
    assert np.bincount(faces.groups).tolist() == [2] * 12
    assert len(set(zip(faces.groups, faces.labels, strict=True))) == 12


def test_grouping_can_be_turned_off(load):
    assert load("P{person}/{serial}.png", "file", "{name}", persons="none").groups is None


def test_folders_that_are_not_persons_join_nobody(load):
    assert load("{shot}/{serial}.png", "file", "{name}").groups is None


@pytest.mark.parametrize(("persons", "fault"), [("folder", "no subfolders"), ("who", "no column")])
def test_persons_that_cannot_be_found_are_refused(load, persons, fault):
    with pytest.raises(InputError, match=fault):
        load("{serial}.png", "file", "{name}", persons=persons)


def test_a_recompressed_copy_joins_its_original(lab, capsys):
    lab.pictures[2].save(lab.folder / "017.jpg", quality=60)
    lab.write_template("017.tem", [(96, 108), (160, 108), (128, 178)])
    groups = lab.load([*lab.rows, "017,F"]).groups
    assert groups[2] == groups[16] and len(set(groups)) == 16
    assert "003 and 017" in capsys.readouterr().err


def test_only_copies_of_real_photographs_are_near(london, shared, tmp_path):
    copies = []
    for face, change in enumerate((ImageOps.mirror, lambda p: ImageOps.crop(p, 150))):
        with Image.open(shared / f"faces/london/{london.ids[face]}_03.jpg") as photograph:
            change(photograph).resize((500, 500)).save(tmp_path / "copy.jpg", quality=40)
        copies.append(read_face(tmp_path / "copy.jpg", None, by_eyes=True).image)
    assert near_copies(np.concatenate([london.images, copies])) == [(0, 102), (1, 103)]


def test_faces_that_are_all_alike_are_not_joined_into_one(synthetic):
    assert not near_copies(synthetic.images)


def test_poses_and_twins_are_joined_by_their_pixels_whatever_their_names(london):
    rng, faces = np.random.default_rng(0), london.images[:40]
    assert near_copies(faces) == []
    marks = rng.normal(0, 0.05, (120, 64, 64)).repeat(4, axis=1).repeat(4, axis=2)
    poses = 0.5 + np.tile(marks[:40], (2, 1, 1)) + marks[40:]
    twins = faces[0] + np.concatenate([marks[:40], -marks[:40]])
    for images in poses, twins:
        assert near_copies(images) == [(face, face + 40) for face in range(40)]

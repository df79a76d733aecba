import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from lab_common.errors import InputError
from stimuli.faces import folder, photographs
from stimuli.faces.photographs import read_face
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sheet import draw_faces
from stimuli.faces.sources import load_faces
from stimuli.faces.tones import to_srgb

PUPILS = np.array([[96.0, 108], [160, 108]])
EYES = "id,gender,left_eye_x,left_eye_y,right_eye_x,right_eye_y"


def difference(first, second):
    """Relative to the contrast of a face."""
    return np.linalg.norm(first - second) / np.linalg.norm(first - 0.5)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *[("jpg", mode) for mode in ("L", "RGB", "CMYK")],
        *[("png", mode) for mode in ("RGB", "RGBA", "LA", "P", "I;16")],
        *[("tif", mode) for mode in ("L", "RGB", "I;16", "I;16B", "F")],
        *[("pgm", mode) for mode in ("L", "I;16")],
    ],
)
def test_every_format_gives_the_same_face(lab, suffix, mode):
    picture, path = lab.pictures[0], lab.folder / f"other.{suffix}"
    if deep := {"I;16": "<u2", "I;16B": ">u2", "F": "f4"}.get(mode):
        Image.fromarray((np.asarray(picture, dtype=int) * 257).astype(deep)).save(path)
    else:
        picture.convert(mode).save(path, **({"quality": 98} if suffix == "jpg" else {}))
    plain, other = (read_face(p, PUPILS, by_eyes=True) for p in (lab.folder / "001.png", path))
    assert difference(plain.image, other.image) < (0.05 if suffix == "jpg" else 1e-4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("orientation", "turn_deg"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation_and_size_are_undone(lab, suffix, orientation, turn_deg):
    large = lab.pictures[0].crop((0, 0, 230, 256)).resize((690, 768), Image.Resampling.LANCZOS)
    exif = Image.Exif()
    exif[0x0112] = orientation
    large.rotate(turn_deg, expand=True).save(lab.folder / f"turned.{suffix}", exif=exif)
    turned = read_face(lab.folder / f"turned.{suffix}", 3 * PUPILS, by_eyes=True)
    plain = read_face(lab.folder / "001.png", PUPILS, by_eyes=True)
    assert difference(plain.image, turned.image) < 0.1


@pytest.mark.parametrize("by_eyes", [True, False])
def test_transparent_pixels_become_background(lab, by_eyes):
    faces = []
    for hidden in (0, 255):
        pixels = np.array(lab.pictures[0].convert("LA"))
        pixels[:, :80] = hidden, 0
        Image.fromarray(pixels).save(lab.folder / "cut.png")
        faces.append(read_face(lab.folder / "cut.png", PUPILS, by_eyes=by_eyes).image)
    assert (faces[0] == faces[1]).all()
    assert (faces[0][:, :80] == 0.5).all()


def test_neither_order_of_eyes_or_rows_matters(lab):
    expected = lab.load()
    assert expected.ids == tuple(f"{i:03}" for i in range(1, 17))
    assert expected.labels.tolist() == [-1, 1] * 8
    assert expected.source == "photos"
    lab.write_template("001.tem", [(160, 108), (96, 108), (128, 178)])
    lab.pictures[1].rotate(180).save(lab.folder / "002.png")
    lab.write_template("002.tem", [(160, 148), (96, 148), (128, 78)])
    for name in ("003.tem", "004.tem"):
        (lab.folder / name).unlink()
    lab.rows[2] += ",96,108,160,108"
    lab.rows[3] += ",160,108,96,108"
    faces = lab.load(lab.rows[::-1], EYES)
    assert faces.ids == expected.ids
    assert abs(faces.images - expected.images).max() < 1e-5


def test_no_face_depends_on_another(lab):
    assert (lab.load(lab.rows[:12]).images == lab.load().images[:12]).all()


@pytest.mark.parametrize(
    ("points", "fault"),
    [
        ([(48, 54), (80, 54)], "does not line up"),
        ([(384, 432), (640, 432)], "outside the picture; was it resized"),
        ([(0.4, 0.4), (0.6, 0.4)], "under 16 pixels apart"),
        ([(108, 96), (108, 160)], "one above the other"),
        ([(2, 8), (66, 8)], "over a quarter"),
        ([(60, 100), (61, 120), (128, 220), (190, 100)], "not the pupils"),
        ([(96, "x"), (160, 108)], "003.tem is not a count"),
        ([(96, "nan"), (160, 108)], "003.tem is not a count"),
    ],
)
def test_a_failed_alignment_is_named(lab, capsys, points, fault):
    whole = lab.load()
    lab.write_template("003.tem", points)
    faces = lab.load()
    ((name, reason),) = faces.left_out
    assert name == "003" and fault in reason
    assert f"003: {reason}" in capsys.readouterr().err
    assert (faces.images == np.delete(whole.images, 2, axis=0)).all()
    assert (faces.labels == np.delete(whole.labels, 2)).all()


def test_a_set_that_does_not_line_up_draws_a_warning(lab, capsys):
    for i in range(16):
        x, y = 70 + 14 * (i % 4), 70 + 22 * (i // 4)
        lab.write_template(f"{i + 1:03}.tem", [(x, y), (x + 50, y)])
    lab.load()
    assert "do not line up" in capsys.readouterr().err


def test_unreadable_and_faceless_images_are_named(lab):
    (lab.folder / "001.png").write_bytes((lab.folder / "001.png").read_bytes()[:2000])
    (lab.folder / "002.tem").unlink()
    Image.linear_gradient("L").save(lab.folder / "002.png")
    (lab.folder / "._003.png").write_bytes(b"left by macOS")
    left_out = dict(lab.load().left_out)
    assert list(left_out) == ["001", "002"]
    assert "cannot be read" in left_out["001"] and "no face" in left_out["002"]


def test_copies_are_named(lab):
    lab.pictures[0].save(lab.folder / "019.tif")
    shutil.copy(lab.folder / "002.png", lab.folder / "020.png")
    faces = lab.load([*lab.rows, "019,F,96,108,160,108", "020,F,97,108,160,108"], EYES)
    assert dict(faces.left_out) == {
        "019": "it is the same image as 001",
        "002": "it is the same image as 020, but the labels differ",
        "020": "it is the same image as 002, but the labels differ",
    }


def test_aligned_images_of_any_two_classes_are_only_equalised(lab, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (16, 256, 200), dtype=np.uint8)
    for i, pixels in enumerate(noise):
        Image.fromarray(pixels).save(lab.folder / f"{i + 1:03}.png")
    rows = [row.replace("F", "cat").replace("M", "dog") for row in lab.rows]
    faces = lab.load(rows, "file,class", classes=("cat", "dog"), alignment="none", contrast=0.2)
    expected = 0.5 + 0.1 * (noise[5] - noise[5].mean()) / noise[5].std()
    assert abs(faces.images[5, :, 28:228] - expected).max() < 1e-6
    assert (faces.images[:, :, :28] == 0.5).all()
    assert faces.classes == ("cat", "dog") and faces.landmarks is None
    draw_faces(faces, tmp_path / "sheet")
    with Image.open(tmp_path / "sheet.png") as sheet:
        first_tile = np.asarray(sheet)[52:180, 12:140] / 255
    assert (
        abs(first_tile - to_srgb(faces.images[0]).reshape(128, 2, 128, 2).mean((1, 3))).max()
        < 0.005
    )


def test_memory_stays_near_the_data_matrix(lab, synthetic):
    for i, image in enumerate(synthetic.images):
        Image.fromarray(np.uint8(255 * image)).save(lab.folder / f"n{i}.pgm")
    tracemalloc.start()
    faces = lab.load([f"n{i},{'FM'[i % 2]}" for i in range(200)], alignment="none")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(faces.ids) == 200
    assert peak < 1.5 * faces.images.nbytes


def test_limits(lab, monkeypatch):
    with pytest.raises(InputError, match=r"6 female and 5 male.*at least 6"):
        lab.load(lab.rows[:11])
    monkeypatch.setattr(photographs, "MAX_PIXELS", 256 * 256)
    lab.pictures[0].resize((256, 257)).save(lab.folder / "001.png")
    assert "megapixels" in dict(lab.load().left_out)["001"]
    monkeypatch.setattr(folder, "MAX_IMAGES", 7)
    with pytest.raises(InputError, match="limit of 7 images"):
        lab.load()


def test_the_folder_and_its_table_must_be_clear(lab, tmp_path):
    (tmp_path / "empty").mkdir()
    for settings, message in [
        ({"faces": "nowhere"}, "no folder of faces at 'nowhere'"),
        ({"faces": "empty"}, "no JPEG"),
        ({"faces": "photos"}, "no table"),
        ({"labels": "mine.csv"}, "synthetic faces have their own labels"),
    ]:
        with pytest.raises(InputError, match=message):
            load_faces(FaceSettings(**settings), tmp_path)
    (lab.folder / "ratings.csv").touch()
    with pytest.raises(InputError, match=r"several tables \(labels.csv, ratings.csv\)"):
        lab.load()
    assert len(lab.load(labels="photos/labels.csv").ids) == 16

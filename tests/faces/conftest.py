from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces
from stimuli.faces.synthetic import synthetic_faces


@pytest.fixture(scope="session")
def synthetic():
    return synthetic_faces()


@pytest.fixture(scope="session")
def london(shared):
    return load_faces(FaceSettings(faces="faces/london"), shared)


@pytest.fixture(scope="session")
def portraits():
    return synthetic_faces(16, contrast=0.2).images


@pytest.fixture
def lab(tmp_path, portraits):
    """A folder of portraits, 001.png to 016.png, female and male in turn."""
    folder = tmp_path / "photos"
    folder.mkdir()
    pictures = [Image.fromarray(np.uint8(255 * image)) for image in portraits]
    for i, picture in enumerate(pictures):
        picture.save(folder / f"{i + 1:03}.png", compress_level=0)
    rows = [f"{i + 1:03},{'FM'[i % 2]}" for i in range(16)]

    def write_template(name, points):
        lines = [str(len(points)), *(f"{x}\t{y}" for x, y in points), "44", "0"]
        (folder / name).write_text("\n".join(lines))

    def load(rows=rows, header="id,gender", **settings):
        (folder / "labels.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return load_faces(FaceSettings(faces="photos", **settings), tmp_path)

    for i in range(16):
        write_template(f"{i + 1:03}.tem", [(96, 108), (160, 108), (128, 178)])
    return SimpleNamespace(
        folder=folder, pictures=pictures, rows=rows, load=load, write_template=write_template
    )

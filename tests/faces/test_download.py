import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from lab_common.errors import InputError
from stimuli.faces import london
from stimuli.faces.settings import FaceSettings
from stimuli.faces.sources import load_faces


@pytest.fixture
def record(lab, tmp_path, monkeypatch):
    """A local stand-in for the authors' record, with synthetic faces in it."""
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        for path in lab.folder.iterdir():
            archive.write(path, f"neutral_front/{path.stem}_03{path.suffix}")
            archive.writestr(f"__MACOSX/neutral_front/._{path.stem}_03{path.suffix}", "fork")
    (tmp_path / "info.csv").write_text("\n".join(["face_id,face_gender", *lab.rows]))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    digest = hashlib.md5((tmp_path / "images.zip").read_bytes()).hexdigest()
    monkeypatch.setattr(london, "IMAGES_URL", f"{address}/images.zip")
    monkeypatch.setattr(london, "IMAGES_HASH", f"md5:{digest}")
    monkeypatch.setattr(london, "LABELS_URL", f"{address}/info.csv")
    monkeypatch.setenv(london.CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def stop():
        server.shutdown()
        server.server_close()

    yield stop
    stop()


def load(base):
    return load_faces(FaceSettings(faces="london"), base)


def test_the_set_is_fetched_once_and_credited(record, tmp_path, capsys):
    faces = load(tmp_path)
    assert len(faces.ids) == 16 and not faces.left_out
    assert "DeBruine" in faces.credit
    printed = capsys.readouterr().out
    assert "CC BY 4.0" in printed and "consented" in printed
    record()
    next((tmp_path / "cache").rglob("001_03.png")).unlink()
    assert (load(tmp_path).images == faces.images).all()


@pytest.mark.parametrize("name", ["images.zip", "info.csv"])
def test_a_wrong_file_is_refused_and_not_cached(record, tmp_path, name):
    right = (tmp_path / name).read_bytes()
    (tmp_path / name).write_text("<html>Sign in to this network</html>")
    with pytest.raises(InputError, match="not the published file"):
        load(tmp_path)
    (tmp_path / name).write_bytes(right)
    assert len(load(tmp_path).ids) == 16


def test_without_a_network_a_folder_is_suggested(record, tmp_path):
    record()
    with pytest.raises(InputError, match=r"no connection.*--faces FOLDER"):
        load(tmp_path)

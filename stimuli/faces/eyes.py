"""Finding the pupils with OpenCV: the face, an eye in each half, then its iris."""

from functools import lru_cache
from pathlib import Path
from threading import get_ident

import cv2
import numpy as np
from PIL import Image

from lab_common.arrays import Floats
from stimuli.faces.face_set import Unusable

_SEARCH_PX = 240
_BORDER_PX = 24  # lets the cascade find a face that fills the picture
_FACE_PX = 200
_MIN_EYE_VOTES = 3
_REMEDY = "give its eye coordinates in the table, or a .tem file"
# The cascade's eye centres lie outside and below the pupils, by these fractions of their distance
# (medians over the London Set).
_BIAS = complex(0.037, 0.014)


def detect_pupils(grey: Image.Image) -> Floats:
    """(2, 2) x and y of the pupils of the one upright face, the picture's left one first."""
    x, y, side = _face(grey)
    scale = side / _FACE_PX
    face = _bytes(grey.crop((x, y, x + side, y + side)), (_FACE_PX, _FACE_PX))
    # The cascade sees both eyes as left eyes, so that its errors are symmetric.
    left, mirrored = _eye(face), _eye(face[:, ::-1])
    right = complex(_FACE_PX - mirrored.real, mirrored.imag)
    across = right - left
    if not 0.28 < abs(across) / _FACE_PX < 0.52 or abs(np.angle(across, deg=True)) > 20:
        raise Unusable(f"the eyes that were found do not fit its face; {_REMEDY}")
    left, right = left + across * _BIAS.conjugate(), right - across * _BIAS
    eyes = (complex(x, y) + scale * eye for eye in (left, right))
    pupils = np.array([_iris(grey, eye, scale * abs(right - left)) for eye in eyes])
    return np.column_stack([pupils.real, pupils.imag])


@lru_cache(maxsize=16)
def _cascade(name: str, thread: int) -> cv2.CascadeClassifier:
    """One for each thread, as a cascade keeps the picture that it is searching."""
    xml = (Path(cv2.__file__).parent / "data" / f"haarcascade_{name}.xml").read_text("utf-8")
    # Read here, as OpenCV cannot open a Windows path with accents.
    storage = cv2.FileStorage(xml, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def _bytes(grey: Image.Image, size: tuple[int, int]) -> np.ndarray:
    values = np.asarray(grey.resize(size, Image.Resampling.BILINEAR))
    return np.rint(np.interp(values, (values.min(), values.max()), (0, 255))).astype(np.uint8)


def _face(grey: Image.Image) -> tuple[int, int, int]:
    """Left, top and side of the face's square."""
    scale = max(grey.size) / _SEARCH_PX
    size = (max(1, round(grey.width / scale)), max(1, round(grey.height / scale)))
    small = np.pad(_bytes(grey, size), _BORDER_PX, mode="edge")
    found = _cascade("frontalface_alt2", get_ident()).detectMultiScale(
        small, scaleFactor=1.1, minNeighbors=3, minSize=(30, 30)
    )
    boxes = sorted(map(tuple, found), key=lambda box: (-box[2], box))
    if not boxes:
        raise Unusable(f"no upright face was found in it; {_REMEDY}")
    if len(boxes) > 1 and boxes[1][2] > 0.7 * boxes[0][2]:
        raise Unusable(f"more than one face was found in it; {_REMEDY}")
    x, y, side, _ = boxes[0]
    return round((x - _BORDER_PX) * scale), round((y - _BORDER_PX) * scale), round(side * scale)


def _eye(face: np.ndarray) -> complex:
    """x + iy of the eye in the left half: the middle of all the windows that vote for it."""
    top, bottom, left, right = 35, 125, 15, 110
    votes = _cascade("eye", get_ident()).detectMultiScale(
        np.ascontiguousarray(face[top:bottom, left:right]),
        scaleFactor=1.06,
        minNeighbors=0,
        minSize=(26, 26),
        maxSize=(64, 64),
    )
    windows = np.reshape(votes, (-1, 4))
    # OpenCV's threads return the votes in any order, which must not break a tie.
    centres = np.sort((windows[:, :2] + windows[:, 2:] / 2) @ (1, 1j))
    agree = abs(centres - centres[:, None]) < 0.035 * _FACE_PX
    if agree.sum(axis=1).max(initial=0) < _MIN_EYE_VOTES:
        raise Unusable(f"its eyes were not found; {_REMEDY}")
    return complex(left, top) + centres[agree[agree.sum(axis=1).argmax()]].mean()


def _iris(grey: Image.Image, eye: complex, distance_px: float) -> complex:
    """The centre of the dark disc near `eye`, by Daugman's operator on the arcs that lids spare."""
    half = max(1, round(0.25 * distance_px))
    x, y = round(eye.real) - half, round(eye.imag) - half
    # 100 pixels to half a pupil distance, where an adult's iris has a radius of about 18.
    patch = _bytes(grey.crop((x, y, x + 2 * half, y + 2 * half)), (100, 100))
    down, across = np.gradient(cv2.GaussianBlur(np.sqrt(patch, dtype=np.float32), (0, 0), 1.5))
    slope = across + 1j * down
    slope /= abs(slope) + np.median(abs(slope)) + 1e-9  # lashes' strong edges must not outvote
    shifts = np.arange(-12, 13)
    centres = (50 + 50j + shifts + 1j * shifts[:, None]).ravel()
    arc = np.exp(1j * np.radians(np.linspace(-15, 65, 17)))
    outwards = np.concatenate([arc, -arc.conj()])
    rims = centres[:, None, None] + np.arange(15, 21)[:, None] * outwards
    met = slope[np.rint(rims.imag).astype(int), np.rint(rims.real).astype(int)]
    best = centres[(met * outwards.conj()).real.mean(axis=2).max(axis=1).argmax()]
    return complex(x, y) + (best + 0.5 + 0.5j) * half / 50

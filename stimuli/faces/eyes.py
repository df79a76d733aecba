"""Finding the pupils with OpenCV: the face, an eye in each half, then its iris."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from threading import get_ident
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lab_common.arrays import Floats
from stimuli.faces.face_set import Unusable
from stimuli.faces.prepare import align

_SEARCH_PX = 240
_BORDER_PX = 24  # lets the cascade find a face that fills the picture
_FACE_PX = 200
_TURNS_DEG = (0, -15, 15, -30, 30, 180, 90, -90)  # the cascades bear a tilt of about 10°
_EYE_CASCADES = ("eye", "eye_tree_eyeglasses")
_MIN_EYE_VOTES = 3
_SURE_VOTES = 10  # a true face typically has 30, and a false one under 7
_REMEDY = "give its eye coordinates in the table, or a .tem file"
# The cascade's eye centres lie outside and below the pupils, by these fractions of their distance
# (medians over the London Set).
_BIAS = complex(0.037, 0.014)


class _Find(NamedTuple):
    pupils: Floats
    side_px: int
    votes: int


def detect_pupils(grey: Image.Image) -> Floats:
    """(2, 2) x and y of the one face's pupils, first the one on the left when it is upright.

    The picture is turned until it shows a sure face. A doubtful one counts only if there is none,
    and if it needed no turn, as the cascades also find eyes in an overturned face.
    """
    doubtful = None
    for turn_deg in _TURNS_DEG:
        finds = [find for find in _finds(grey, turn_deg) if find.votes >= 0]
        if not finds:
            continue
        best = max(finds, key=lambda find: find.votes)
        if any(np.linalg.norm(find.pupils - best.pupils) > best.side_px / 2 for find in finds):
            raise Unusable(f"more than one face was found in it; {_REMEDY}")
        if best.votes >= _SURE_VOTES:
            return best.pupils
        if turn_deg == 0:
            doubtful = best.pupils
    if doubtful is None:
        raise Unusable(f"no face with two eyes was found in it; {_REMEDY}")
    return doubtful


def _finds(grey: Image.Image, turn_deg: int) -> Iterator[_Find]:
    """Whatever looks like a face with two eyes in the turned picture, but not in its background."""
    turned = grey.rotate(turn_deg, Image.Resampling.BILINEAR, expand=True)
    boxes = _face_boxes(turned)
    for x, y, side in boxes:
        if side > 0.7 * boxes[0][2] and (eyes := _eyes(turned, x, y, side)) is not None:
            eyes = (eyes - complex(*turned.size) / 2) * np.exp(1j * np.radians(turn_deg))
            eyes += complex(*grey.size) / 2
            pupils = np.column_stack([eyes.real, eyes.imag])
            yield _Find(pupils, side, _votes(grey, pupils))


def _votes(grey: Image.Image, pupils: Floats) -> int:
    """How many more windows see a face once it is aligned by these pupils than upside down."""
    aligned = _bytes(Image.fromarray(align(grey, pupils)), (64, 64))
    cascade = _cascade("frontalface_alt2", get_ident())
    upright, overturned = (
        cascade.detectMultiScale(view, 1.1, minNeighbors=0, minSize=(30, 30), maxSize=(52, 52))
        for view in (aligned, np.ascontiguousarray(aligned[::-1]))
    )
    return len(upright) - len(overturned)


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


def _face_boxes(grey: Image.Image) -> list[tuple[int, int, int]]:
    """Left, top and side of each square that may hold an upright face, the largest first."""
    scale = max(grey.size) / _SEARCH_PX
    size = (max(1, round(grey.width / scale)), max(1, round(grey.height / scale)))
    small = np.pad(_bytes(grey, size), _BORDER_PX, mode="edge")
    found = _cascade("frontalface_alt2", get_ident()).detectMultiScale(
        small, scaleFactor=1.1, minNeighbors=3, minSize=(30, 30)
    )
    return [
        (round((x - _BORDER_PX) * scale), round((y - _BORDER_PX) * scale), round(side * scale))
        for x, y, side, _ in sorted(map(tuple, found), key=lambda box: (-box[2], box))
    ]


def _eyes(grey: Image.Image, x: int, y: int, side: int) -> NDArray[np.complex128] | None:
    """x + iy of both pupils of the face in this square, if they are found where eyes belong."""
    scale = side / _FACE_PX
    face = _bytes(grey.crop((x, y, x + side, y + side)), (_FACE_PX, _FACE_PX))
    # The cascade sees both eyes as left eyes, so that its errors are symmetric.
    left, mirrored = _eye(face), _eye(face[:, ::-1])
    if left is None or mirrored is None:
        return None
    right = complex(_FACE_PX - mirrored.real, mirrored.imag)
    across = right - left
    if not 0.28 < abs(across) / _FACE_PX < 0.52 or abs(np.angle(across, deg=True)) > 20:
        return None
    left, right = left + across * _BIAS.conjugate(), right - across * _BIAS
    eyes = (complex(x, y) + scale * eye for eye in (left, right))
    return np.array([_iris(grey, eye, scale * abs(right - left)) for eye in eyes])


def _eye(face: np.ndarray) -> complex | None:
    """x + iy of the eye in the left half: the middle of all the windows that vote for it."""
    top, bottom, left, right = 35, 125, 15, 110
    half = np.ascontiguousarray(face[top:bottom, left:right])
    for name in _EYE_CASCADES:
        votes = _cascade(name, get_ident()).detectMultiScale(
            half, scaleFactor=1.06, minNeighbors=0, minSize=(26, 26), maxSize=(64, 64)
        )
        windows = np.reshape(votes, (-1, 4))
        # OpenCV's threads return the votes in any order, which must not break a tie.
        centres = np.sort((windows[:, :2] + windows[:, 2:] / 2) @ (1, 1j))
        agree = abs(centres - centres[:, None]) < 0.035 * _FACE_PX
        if agree.sum(axis=1).max(initial=0) >= _MIN_EYE_VOTES:
            return complex(left, top) + centres[agree[agree.sum(axis=1).argmax()]].mean()
    return None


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

"""Finding the pupils with OpenCV: the face, an eye in each half of it, then each iris.

A Haar cascade slides windows of many sizes over a picture, and accepts or rejects each. A "vote"
is one accepted window. Points are complex numbers x + iy, in pixels, with y downwards.
"""

from collections.abc import Callable, Iterator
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

_SEARCH_PX = 240  # the longer side of the picture in which faces are sought
_BORDER_PX = 24  # lets the cascade find a face that fills the picture
_FACE_PX = 200  # the side of the face in which eyes are sought
_ROTATIONS_DEG = (0, -15, 15, -30, 30, 180, 90, -90)  # the cascades tolerate about 10° of tilt
_EYE_CASCADES = ("eye", "eye_tree_eyeglasses")
_MIN_EYE_VOTES = 3
_CONFIDENT_VOTES = 10  # a true face typically has 30, and a false one under 7
_CONFIDENT_EQUALISED_VOTES = 15  # equalising gives a false face up to 13
_REMEDY = "give its eye coordinates in the table, or a .tem file"
# The cascade's eye centres lie outside (real part) and below (imaginary part) the pupils, by these
# fractions of the distance between the eyes. They are medians over the London Set.
_EYE_OFFSET = complex(0.037, 0.014)

type _Normaliser = Callable[[Image.Image, tuple[int, int]], np.ndarray]


class _Candidate(NamedTuple):
    """A possible face: its (2, 2) pupils, the side of its box, and its `_upright_votes`."""

    pupils: Floats
    side_px: int
    votes: int


def detect_pupils(grey: Image.Image) -> Floats:
    """(2, 2) x and y of the one face's pupils, first the one on the left when it is upright.

    Raises `Unusable` if the picture shows no face, or more than one.
    """
    # Swapping the two searches would move the pupils, and change the stimuli of a rebuilt study.
    pupils = _search(grey, _stretched, _CONFIDENT_VOTES)
    if pupils is None:
        pupils = _search(grey, _equalised, _CONFIDENT_EQUALISED_VOTES)
    if pupils is None:
        raise Unusable(f"no face with two eyes was found in it; {_REMEDY}")
    return pupils


def _search(grey: Image.Image, normalise: _Normaliser, enough_votes: int) -> Floats | None:
    """The pupils at the first rotation at which a face has enough votes.

    Failing that, a face with fewer votes is accepted. It must need neither rotation, as the
    cascades also find eyes in an upside-down face, nor equalising, which amplifies noise.
    """
    weak_match = None
    for rotation_deg in _ROTATIONS_DEG:
        candidates = [
            face for face in _candidates(grey, rotation_deg, normalise) if face.votes >= 0
        ]
        if not candidates:
            continue
        best = max(candidates, key=lambda face: face.votes)
        if any(np.linalg.norm(face.pupils - best.pupils) > best.side_px / 2 for face in candidates):
            raise Unusable(f"more than one face was found in it; {_REMEDY}")
        if best.votes >= enough_votes:
            return best.pupils
        if rotation_deg == 0 and normalise is _stretched:
            weak_match = best.pupils
    return weak_match


def _candidates(
    grey: Image.Image, rotation_deg: int, normalise: _Normaliser
) -> Iterator[_Candidate]:
    """The faces with two eyes in the rotated picture, in the coordinates of the unrotated one.

    A face much smaller than the largest is taken for a bystander, and is ignored.
    """
    rotated = grey.rotate(rotation_deg, Image.Resampling.BILINEAR, expand=True)
    boxes = _face_boxes(rotated, normalise)
    for x, y, side in boxes:
        is_large = side > 0.7 * boxes[0][2]
        if is_large and (eyes := _pupils_in_box(rotated, x, y, side, normalise)) is not None:
            eyes = (eyes - complex(*rotated.size) / 2) * np.exp(1j * np.radians(rotation_deg))
            eyes += complex(*grey.size) / 2
            pupils = np.column_stack([eyes.real, eyes.imag])
            yield _Candidate(pupils, side, _upright_votes(grey, pupils, normalise))


def _upright_votes(grey: Image.Image, pupils: Floats, normalise: _Normaliser) -> int:
    """The votes for the face when aligned by these pupils, minus its votes when upside down."""
    aligned = normalise(Image.fromarray(align(grey, pupils)), (64, 64))
    cascade = _cascade("frontalface_alt2", get_ident())
    upright, inverted = (
        cascade.detectMultiScale(view, 1.1, minNeighbors=0, minSize=(30, 30), maxSize=(52, 52))
        for view in (aligned, np.ascontiguousarray(aligned[::-1]))
    )
    return len(upright) - len(inverted)


@lru_cache(maxsize=16)
def _cascade(name: str, thread: int) -> cv2.CascadeClassifier:
    """The named cascade. Each thread gets its own, as a cascade stores the picture it searches."""
    xml = (Path(cv2.__file__).parent / "data" / f"haarcascade_{name}.xml").read_text("utf-8")
    # Read here, as OpenCV cannot open a Windows path with accents.
    storage = cv2.FileStorage(xml, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    cascade = cv2.CascadeClassifier()
    cascade.read(storage.getFirstTopLevelNode())
    return cascade


def _stretched(grey: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """The picture resized and in 8 bits, with its darkest pixel at 0 and its lightest at 255."""
    values = np.asarray(grey.resize(size, Image.Resampling.BILINEAR))
    return np.rint(np.interp(values, (values.min(), values.max()), (0, 255))).astype(np.uint8)


def _equalised(grey: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """As `_stretched`, but with a flat histogram.

    A bright background takes up most of the stretched range, and leaves a dark or under-exposed
    face too few grey levels for the cascades. Equalising shares the levels out by area instead.
    """
    return cv2.equalizeHist(_stretched(grey, size))


def _face_boxes(grey: Image.Image, normalise: _Normaliser) -> list[tuple[int, int, int]]:
    """Left, top and side of each square that may hold an upright face, the largest first."""
    scale = max(grey.size) / _SEARCH_PX
    size = (max(1, round(grey.width / scale)), max(1, round(grey.height / scale)))
    small = np.pad(normalise(grey, size), _BORDER_PX, mode="edge")
    found = _cascade("frontalface_alt2", get_ident()).detectMultiScale(
        small, scaleFactor=1.1, minNeighbors=3, minSize=(30, 30)
    )
    return [
        (round((x - _BORDER_PX) * scale), round((y - _BORDER_PX) * scale), round(side * scale))
        for x, y, side, _ in sorted(map(tuple, found), key=lambda box: (-box[2], box))
    ]


def _pupils_in_box(
    grey: Image.Image, x: int, y: int, side: int, normalise: _Normaliser
) -> NDArray[np.complex128] | None:
    """x + iy of both pupils of the face in this square, if they are found where eyes belong."""
    scale = side / _FACE_PX
    face = normalise(grey.crop((x, y, x + side, y + side)), (_FACE_PX, _FACE_PX))
    # Mirroring shows the cascade both eyes as left eyes, so that its errors are symmetric.
    left, mirrored = _left_eye(face), _left_eye(face[:, ::-1])
    if left is None or mirrored is None:
        return None
    right = complex(_FACE_PX - mirrored.real, mirrored.imag)
    across = right - left
    if not 0.28 < abs(across) / _FACE_PX < 0.52 or abs(np.angle(across, deg=True)) > 20:
        return None
    left, right = left + across * _EYE_OFFSET.conjugate(), right - across * _EYE_OFFSET
    eyes = (complex(x, y) + scale * eye for eye in (left, right))
    return np.array([_iris_centre(grey, eye, scale * abs(right - left)) for eye in eyes])


def _left_eye(face: np.ndarray) -> complex | None:
    """x + iy of the eye in the left half: the mean centre of the largest cluster of votes."""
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


def _iris_centre(grey: Image.Image, eye: complex, distance_px: float) -> complex:
    """The centre of the dark disc near `eye`, given the distance between the eyes.

    Daugman's operator picks the circle across which brightness rises most steeply outwards. Only
    the circle's lower left and lower right arcs count, as the eyelids often hide the rest.
    """
    half = max(1, round(0.25 * distance_px))
    x, y = round(eye.real) - half, round(eye.imag) - half
    # The patch spans half a pupil distance in 100 pixels, so an adult's iris has a radius near 18.
    patch = _stretched(grey.crop((x, y, x + 2 * half, y + 2 * half)), (100, 100))
    down, across = np.gradient(cv2.GaussianBlur(np.sqrt(patch, dtype=np.float32), (0, 0), 1.5))
    gradient = across + 1j * down
    # Strong edges are capped, or the eyelashes would outweigh the iris.
    gradient /= abs(gradient) + np.median(abs(gradient)) + 1e-9
    shifts = np.arange(-12, 13)
    centres = (50 + 50j + shifts + 1j * shifts[:, None]).ravel()
    arc = np.exp(1j * np.radians(np.linspace(-15, 65, 17)))
    outwards = np.concatenate([arc, -arc.conj()])
    rims = centres[:, None, None] + np.arange(15, 21)[:, None] * outwards
    rim_gradients = gradient[np.rint(rims.imag).astype(int), np.rint(rims.real).astype(int)]
    best = centres[(rim_gradients * outwards.conj()).real.mean(axis=2).max(axis=1).argmax()]
    return complex(x, y) + (best + 0.5 + 0.5j) * half / 50

"""Drawing one synthetic head, from a map of its relief and one of its skin tone.

The head is lit from the front. The unit of length is the distance between the pupils. Positions are
measured from between the eyes, with y downwards. X is a single row and Y a single column, which
NumPy expands to the whole picture only when they are combined. That saves much arithmetic.
"""

from dataclasses import dataclass

import numpy as np

from lab_common.arrays import Floats
from stimuli.faces.face_set import LANDMARKS, SIZE_PX
from stimuli.faces.prepare import EYE_LINE_PX, PUPIL_DISTANCE_PX, soft_edge

COLUMNS = slice(36, SIZE_PX - 36)
_CENTRES = np.arange(SIZE_PX, dtype=np.float32) + 0.5
X = ((_CENTRES[COLUMNS] - SIZE_PX / 2) / PUPIL_DISTANCE_PX)[None, :]
Y = ((_CENTRES - EYE_LINE_PX) / PUPIL_DISTANCE_PX)[:, None]
U = abs(X)
_EYES, _MOUTH = slice(EYE_LINE_PX - 20, EYE_LINE_PX + 16), slice(EYE_LINE_PX + 44, SIZE_PX - 44)


@dataclass(frozen=True)
class Head:
    """The traits of one head. Each width is measured from the middle to one side.

    `chin`, `nose` and `mouth` are distances below the eyes.
    """

    face_width: float
    jaw: float
    """The shape of the jaw's outline, as an exponent: 2 is an ellipse, and more is squarer."""
    chin: float
    cheeks: float
    brow_ridge: float
    brow_height: float
    brow_thickness: float
    brow_arch: float
    brow_slant: float
    brow_darkness: float
    eye_width: float
    eye_opening: float
    eye_slant: float
    iris: float
    lashes: float
    nose: float
    nose_width: float
    nose_depth: float
    mouth: float
    mouth_width: float
    lip_thickness: float
    lip_darkness: float
    smile: float
    stubble: float
    lines: float
    asymmetry: float
    light_x: float
    light_y: float


def render(head: Head, grain: Floats) -> tuple[Floats, Floats]:
    """The head's grey values and opacity, each of 256 rows by the columns in COLUMNS.

    `grain` is noise for the texture of skin and hair, with that shape and an SD of 1.
    """
    radius = _radius(head)
    face = _step((1 - radius) / 0.025)
    height = _skull(head, radius) + _nose(head)
    albedo = 1 + 0.022 * grain
    _add_brows(head, albedo, grain)
    _add_stubble(head, albedo, grain)
    _add_lines(head, height, albedo)
    _add_mouth(head, height[_MOUTH], albedo[_MOUTH])
    grey = albedo * _shading(head, height) * _shadows(head)
    _add_eyes(head, grey[_EYES])
    behind, opacity = _neck_and_ears(head, radius)
    grey = behind * (1 + 0.022 * grain) * (1 - face) + grey * face
    return grey, np.maximum(face, opacity * soft_edge((2.28 - Y) / 0.4))


def landmarks(head: Head) -> Floats:
    """(189, 2) the x and y in pixels of points on the face, numbered as in the program WebMorph.

    Only the points that `geometric_features` measures between are placed. The others are NaN.
    """
    brow_u = np.array([0.64, 0.48])
    brow, thickness = _brow(head, brow_u)
    levels = np.array([0.05, head.nose, head.mouth, (head.mouth + head.chin) / 2])
    sides = head.face_width * (1 - (_down(head, levels)) ** head.jaw) ** (1 / head.jaw)
    pairs = {
        (0, 1): (0.5, 0),
        (18, 27): (0.5 + head.eye_width, -head.eye_slant),
        (22, 23): (0.5 - head.eye_width, head.eye_slant),
        (20, 25): (0.5, -head.eye_opening),
        (29, 32): (0.5, 0.85 * head.eye_opening),
        (62, 67): (head.nose_width, head.nose - 0.1),
        (73, 80): (brow_u[0], brow[0] - thickness[0]),
        (83, 86): (brow_u[0], brow[0] + thickness[0]),
        (74, 79): (brow_u[1], brow[1] - thickness[1]),
        (84, 85): (brow_u[1], brow[1] + thickness[1]),
        (76, 77): (0.16, _brow(head, np.array(0.16))[0]),
        (87, 93): (head.mouth_width, head.mouth - head.smile),
        (55, 55): (0, head.nose),
        (90, 90): (0, head.mouth - 0.75 * head.lip_thickness),
        (96, 101): (0, head.mouth),
        (106, 106): (0, head.mouth + 1.35 * head.lip_thickness),
        (129, 129): (0, head.chin),
    }
    outline = ((109, 112), (111, 114), (125, 133), (126, 132))
    pairs |= dict(zip(outline, zip(sides, levels, strict=True), strict=True))
    points = np.full((LANDMARKS, 2), np.nan)
    for (left, right), (u, y) in pairs.items():
        points[left], points[right] = (-u, y), (u, y)
    return points * PUPIL_DISTANCE_PX + (SIZE_PX / 2, EYE_LINE_PX)


def _bell(distance: Floats) -> Floats:
    # The exponent is capped, because float32 arithmetic is slow on numbers extremely close to 0.
    return np.exp(-np.minimum(distance * distance, 30))


def _step(distance: Floats) -> Floats:
    """A smooth step, from about 0 at a distance of -0.5 to about 1 at 0.5."""
    return 0.5 + 0.5 * np.tanh(3 * distance)


def _bump(u: float, y: float, width: float, height: float, size: float = 1) -> Floats:
    """A smooth, bell-shaped bump at height `y` on each side of the face, `u` from the midline.

    If `u` is 0, there is a single bump in the middle.
    """
    across = _bell((X - u) / width) + (_bell((X + u) / width) if u else 0)
    return size * across * _bell((Y - y) / height)


def _down(head: Head, y: Floats) -> Floats:
    """How far y is below the eyes, as a share of the way to the chin. 0 above the eyes."""
    return np.maximum(y / head.chin, 0)


def _radius(head: Head) -> Floats:
    """Each pixel's distance from the face's centre: 0 between the eyes, and 1 on the outline."""
    across = U / (head.face_width * (1 + head.asymmetry * np.tanh(3 * X)))
    along = _down(head, Y) + np.maximum(-(Y + 0.3) / 1.22, 0)
    exponent = 2.15 + (head.jaw - 2.15) * _step(Y / 0.3)
    return (across**exponent + along**exponent) ** (1 / exponent)


def _skull(head: Head, radius: Floats) -> Floats:
    height = 0.6 * np.sqrt(np.maximum(1.03 - radius * radius * radius, 0.001)) - 0.14 * X * X
    height += _bump(0.98, -0.35, 0.2, 0.3, -0.04)  # temple
    height += _bump(0.45, -head.brow_height - 0.03, 0.4, 0.17, head.brow_ridge)
    height += _bump(0.42, -0.02, 0.3, 0.2, -0.13)  # socket
    height += _bump(0.5, 0, 0.2, 0.14, 0.075)  # eyeball
    height += _bump(0.6, 0.5, 0.3, 0.33, head.cheeks)
    height += _bump(0, head.mouth - 0.05, 0.45, 0.33, 0.11)  # teeth
    height += _bump(0, head.chin - 0.24, 0.16 * head.jaw, 0.2, 0.12)
    height += _bump(0, head.mouth - 0.18, 0.04, 0.09, -0.012)  # the groove under the nose
    return height


def _nose(head: Head) -> Floats:
    tip = head.nose - 0.14
    along = np.clip((Y + 0.1) / (tip + 0.1), 0, 1)
    profile = (0.2 + 0.8 * along) * _step((Y + 0.25) / 0.5) * _bell(np.maximum(Y - tip, 0) / 0.12)
    ridge = head.nose_depth * profile * _bell(X / (head.nose_width * (0.42 + 0.24 * along**2)))
    wing = ((U - head.nose_width + 0.1) / 0.1) ** 2 + ((Y - head.nose + 0.11) / 0.1) ** 2
    return ridge + 0.055 * _bell(wing)


def _shading(head: Head, height: Floats) -> Floats:
    """How brightly each pixel is lit, given the relief of the face in `height`.

    This adds an even ambient light, a light that is brighter where the skin faces it (Lambert's
    law), and a little sheen.
    """
    slope_y, slope_x = np.gradient(height * PUPIL_DISTANCE_PX)
    facing = (1 - head.light_x * slope_x - head.light_y * slope_y) / np.sqrt(
        (1 + slope_x**2 + slope_y**2) * (1 + head.light_x**2 + head.light_y**2)
    )
    facing = np.maximum(facing, 0.01)
    return 0.36 + 0.6 * facing + 0.06 * facing**16


def _shadows(head: Head) -> Floats:
    """A factor for each pixel that darkens the hollows which ambient light does not reach."""
    shade = _bump(0.26, -0.04, 0.13, 0.16, 0.08 + head.brow_ridge)
    shade += _bump(0.52, -0.1, 0.3, 0.13, 0.04 + 1.5 * head.brow_ridge)
    shade += _bump(0.48 * head.nose_width, head.nose - 0.045, 0.062, 0.028, 0.5)  # nostrils
    shade += _bump(0, head.nose, head.nose_width, 0.06, 0.1)
    shade += _bump(0, head.mouth + 1.35 * head.lip_thickness + 0.05, 0.22, 0.06, 0.13)
    return 1 - shade


def _brow(head: Head, u: Floats) -> tuple[Floats, Floats]:
    """The eyebrow's middle line and half its thickness, at distances u from the midline."""
    bend = ((u - 0.6) / np.where(u < 0.6, np.float32(0.45), np.float32(0.28))) ** 2
    taper = np.clip(1 - 1.5 * (u - 0.55), 0.3, 1)
    line = head.brow_arch * (bend - 0.5) - head.brow_slant * (u - 0.5) - head.brow_height
    return line, head.brow_thickness * taper


def _add_brows(head: Head, albedo: Floats, grain: Floats) -> None:
    line, thickness = _brow(head, U)
    ends = _step((U - 0.17) / 0.16) * _step((0.88 - U) / 0.2)
    hair = _bell((Y - line - head.asymmetry * X) / thickness) * (head.brow_darkness * ends)
    albedo *= 1 - hair * (1 + 0.16 * grain)


def _add_stubble(head: Head, albedo: Floats, grain: Floats) -> None:
    edge = head.nose + 0.03 + 0.3 * _bell((U - 0.58) / 0.25) - 0.5 * np.maximum(U - 0.7, 0)
    beard = _step((Y - edge) / (0.12 + 0.6 * U)) * (1 - _bump(0, head.mouth + 0.1, 0.36, 0.17))
    albedo *= 1 - max(head.stubble, 0) * beard * (1 + 0.2 * grain)


def _add_lines(head: Head, height: Floats, albedo: Floats) -> None:
    """Add the signs of age: folds beside the mouth, bags under the eyes and a lined forehead."""
    fold = head.nose_width + 0.03 + 0.27 * np.tanh(2.6 * (Y - head.nose + 0.12))
    span = _bell((Y - head.nose - 0.14) / 0.24)
    creases = _bell((U - fold) / 0.055) * span
    creases += 0.7 * _bell((Y - 0.22 + 1.3 * (U - 0.52) ** 2) / 0.04) * _bell((U - 0.46) / 0.2)
    creases += 0.3 * np.sin(42 * (Y - 0.06 * X * X)) * _bump(0, -0.72, 0.6, 0.17)
    height -= 0.012 * head.lines * creases
    albedo *= 1 - 0.11 * head.lines * creases


def _add_mouth(head: Head, height: Floats, albedo: Floats) -> None:
    along = U / head.mouth_width
    full = np.maximum(1 - along**2, 0)
    below = Y[_MOUTH] - head.mouth + head.smile * along**2 - 0.012 * np.cos(6 * along) * full
    upper = head.lip_thickness * full * (1 - 0.25 * _bell(X / 0.06)) + 0.001
    lower = 1.35 * head.lip_thickness * full**0.75 + 0.001
    inside = _step((1 - along) / 0.15)
    lips = _step((below + upper) / 0.04) * _step((lower - below) / 0.05) * inside
    height += 0.035 * full * _bell((below - 0.55 * lower) / (0.6 * head.lip_thickness + 0.02))
    height += 0.028 * full * _bell((below + 0.8 * upper) / (0.6 * head.lip_thickness + 0.02))
    albedo *= 1 - head.lip_darkness * lips
    albedo *= 1 - 0.45 * _bell(below / 0.017) * _step((1.05 - along) / 0.15)


def _add_eyes(head: Head, grey: Floats) -> None:
    y, along = Y[_EYES], (U - 0.5) / head.eye_width
    full = 1 - along**2
    upper = -head.eye_slant * along - head.eye_opening * full * (1 - 0.2 * along)
    lower = -head.eye_slant * along + 0.85 * head.eye_opening * full * (1 + 0.2 * along)
    within = _step((1.1 - abs(along)) / 0.3)
    opening = _step((y - upper) / 0.025) * _step((lower - y) / 0.03) * within
    from_pupil = np.hypot(U - 0.5, y)
    ball = 0.9 - 0.25 * along**2
    ball = ball + (head.iris * (1 - 3 * from_pupil) - ball) * _step((0.094 - from_pupil) / 0.025)
    ball *= 1 - 0.7 * _step((0.036 - from_pupil) / 0.02)
    ball *= 1 - 0.4 * _bell((y - upper) / 0.045)
    ball += 0.5 * _bell(np.hypot(abs(X + 0.02) - 0.5, y + 0.022) / 0.016)
    grey += (ball - grey) * opening
    grey *= 1 - 0.14 * _bell((y - lower) / 0.014) * within
    lash = _bell((y - upper + 0.006) / (0.012 + 0.02 * head.lashes)) * (0.85 + 0.2 * along)
    grey *= 1 - (0.35 + 0.45 * head.lashes) * lash * _step((1.1 - abs(along - 0.08)) / 0.3)
    grey *= 1 - 0.2 * head.lashes * _bell((y - lower - 0.008) / 0.02) * within
    grey *= 1 - 0.16 * _bell((y - 0.85 * upper + 0.075) / 0.02) * within  # the lid's crease


def _neck_and_ears(head: Head, radius: Floats) -> tuple[Floats, Floats]:
    """Grey values and opacity of what lies behind the face."""
    neck = U / (0.27 * head.jaw * head.face_width + 0.07 + 0.3 * np.maximum(Y - 1.6, 0) ** 2)
    ear = np.hypot((U - head.face_width - 0.02 + 0.16 * (Y - 0.25)) / 0.13, (Y - 0.25) / 0.4)
    ears = _step((1 - ear) / 0.2)
    lit = (0.8 - 0.3 * np.minimum(neck, 1) ** 4) * (1 - 0.35 * _bell((radius - 1) / 0.14))
    lit += ears * (0.48 + 0.24 * _bell((ear - 0.65) / 0.22) - lit)
    return lit, np.maximum(ears, _step((1 - neck) / 0.05) * (Y > 0.5))

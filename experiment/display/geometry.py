"""Where things go on the screen, and resizing images to fit. y runs down from the top."""

from dataclasses import dataclass
from math import atan, degrees, radians, tan

import numpy as np
from scipy import fft, sparse

from experiment.tasks.person import Side
from lab_common.arrays import Floats

SIDES: tuple[Side, Side] = ("left", "right")


@dataclass(frozen=True)
class Box:
    left: int
    top: int
    width: int
    height: int

    @classmethod
    def around(cls, x: float, y: float, width: float, height: float) -> Box:
        return cls(round(x - width / 2), round(y - height / 2), round(width), round(height))

    @property
    def centre(self) -> tuple[int, int]:
        return self.left + self.width // 2, self.top + self.height // 2

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.left < self.width and 0 <= y - self.top < self.height

    def part(self, x: float, y: float, width: float, height: float) -> Box:
        """A box with its centre and size given as shares of this one."""
        x, y = self.left + x * self.width, self.top + y * self.height
        return Box.around(x, y, width * self.width, height * self.height)


def to_px(angle_deg: float, distance_px: float) -> int:
    """The size in pixels of something straight ahead that covers `angle_deg` of visual angle."""
    return round(2 * distance_px * tan(radians(angle_deg) / 2))


def to_deg(extent_px: int, distance_px: float) -> float:
    return degrees(2 * atan(extent_px / 2 / distance_px))


@dataclass(frozen=True)
class Layout:
    """Where the faces and the response buttons go in the window."""

    window: Box
    width_px: int
    separation_px: int

    @property
    def fits(self) -> bool:
        across = self.separation_px + self.width_px
        return across <= self.window.width and self.width_px <= self.window.height

    @property
    def single_face(self) -> Box:
        return Box.around(*self.window.centre, self.width_px, self.width_px)

    def face(self, side: Side) -> Box:
        left = (self.window.width - self.separation_px - self.width_px) // 2
        shift = self.separation_px if side == "right" else 0
        return Box(left + shift, self.single_face.top, self.width_px, self.width_px)

    def touch_zone(self, side: Side) -> Box:
        """The area in which a touch chooses this face.

        It reaches half a face's width beyond the face on every side, except towards the other face.
        """
        face, spare = self.face(side), self.width_px // 2
        left = face.left - spare if side == "left" else face.left
        return Box(left, face.top - spare, face.width + spare, face.height + 2 * spare)

    def class_button(self, side: Side) -> Box:
        """Where a response button of the classification task goes, beside the single face."""
        x, y = self.window.centre
        inner, outer = 0.65 * self.width_px, min(1.3 * self.width_px, x)
        reach = (inner + outer) / (2 if side == "right" else -2)
        return Box.around(x + reach, y, outer - inner, 0.35 * self.width_px)


def resample_spectrum(image: Floats, size_px: int) -> Floats:
    """Resize a square image, keeping its mean and, if it is enlarged, all its contrast.

    Ordinary interpolation blurs, and so would weaken a fine-grained decision image more than a
    smooth one. This instead splits the image into cosine waves, and redraws those at the new size.
    Next to a sharp edge, pixels may come out lighter or darker than any in the original.
    """
    spectrum = fft.dctn(image.astype(float), norm="forward")
    return fft.idctn(spectrum, s=(size_px, size_px), norm="forward").astype(np.float32)


def sample_spectrum(image: Floats, rows: Floats, columns: Floats) -> Floats:
    """The values that `resample_spectrum` would draw at these places, as (rows, columns).

    Places are shares of the image's side, from 0 to 1, and may lie between its pixels.
    """
    frequencies = np.arange(len(image))
    weights = np.where(frequencies == 0, 1, 2)
    down, across = (weights * np.cos(np.pi * np.outer(at, frequencies)) for at in (rows, columns))
    return down @ fft.dctn(image.astype(float), norm="forward") @ across.T


def resample_area(image: Floats, size_px: int) -> Floats:
    """A square image at another size, by averaging over area. It keeps the mean and the range."""
    edges = np.linspace(0, len(image), size_px + 1)[:, None]
    weights = sparse.csr_array(np.diff(np.clip(edges - np.arange(len(image)), 0, 1), axis=0))
    weights *= size_px / len(image)
    return np.ascontiguousarray(weights @ image @ weights.T, dtype=np.float32)

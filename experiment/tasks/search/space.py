"""The images that a search can show, in a form that gives the same pixels on any computer.

A pair is the mean face plus and minus a difference image, d. That image is a weighted sum of fixed
images, the basis. Both the weights (its coordinates) and the basis's pixels are whole numbers, so
their products add up exactly, in whatever order a processor takes them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lab_common.arrays import Bools, Floats, Ints
from stimuli.templates.prior import TemplatePrior

LENGTH = 0.75
"""The largest change to the mean face, as a share of the real faces' RMS distance from it."""
MARGIN = 0.04
"""How far pixels stay from 0 and 1.

A screen's black is above 0, and resizing an image makes some pixels lighter or darker.
"""
# Coordinates are whole numbers up to STEPS, and basis pixels up to BASIS_UNIT. A sum of their
# products never exceeds STEPS times BASIS_UNIT. That is below 2²⁴, so float32 holds it exactly.
STEPS = 500
BASIS_UNIT = 32767
_UNCLIPPING_STEPS = 16
# `without_clipping` aims to use this share of each pixel's allowed range. Aiming inside the
# limit gets there in fewer iterations.
_AIM = 0.7
# A direction is left out of the basis if it adds almost nothing: less than this share of the
# variance of one axis, of the faces' first principal component, or of all the smooth images.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class SearchSpace:
    mean_face: Floats
    """(256, 256) the image midway between the two of every pair."""
    basis: Ints
    """(dimensions, 256, 256) int16: the images from which every change to the mean face is mixed.

    They are orthonormal, times BASIS_UNIT. The first few can make up any classifier's axis. The
    next are the principal components of whatever in the faces those cannot make. The last do the
    same for the prior's smooth blobs.
    """
    axis_shares: Floats
    """How much of the classifiers' axes lies along each of the first basis images.

    Each value is the axes' mean squared coordinate on that image.
    """
    face_sds: Floats
    """The faces' SD along each of the principal components in the basis."""
    length: float
    """The most by which a face may differ from the mean face, in the unit of the level λ.

    That much is stored as coordinates whose vector has the length STEPS.
    """
    smooth: Floats = field(default_factory=lambda: np.empty(0))
    """(images, dimensions) the coordinates of smooth blobs, which a template may also contain.

    A search that began in version 0.2.0 has none.
    """

    def difference(self, coordinates: Ints) -> Floats:
        """(256, 256) the image to add to and take from the mean face, the same on any processor."""
        return self._sum(coordinates) * self._unit

    def pair(self, coordinates: Ints) -> tuple[Floats, Floats]:
        """A trial's two faces: the mean face plus and minus the image with these coordinates."""
        d = self.difference(coordinates)
        return self.mean_face + d, self.mean_face - d

    def image(self, weights: Floats) -> Floats:
        """(256, 256) the weighted sum of the basis's unit-length images."""
        return self._sum(weights) / BASIS_UNIT

    def project(self, image: Floats) -> Floats:
        """(dimensions,) the image's inner product with each unit-length image of the basis."""
        return (self._varying @ image[self._varies].astype(np.float32)).astype(float) / BASIS_UNIT

    def without_clipping(self, coordinates: Floats) -> Floats:
        """Adjust a change to the mean face slightly, so that no pixel gets too dark or bright.

        The pixels at risk of this (clipping) are few, in the pupils and nostrils. Shrinking the
        whole change for their sake would waste most of what an answer can tell.
        """
        limits = (self.headroom[self._varies] / self._unit).astype(np.float32)
        for _ in range(_UNCLIPPING_STEPS):
            used = coordinates.astype(np.float32) @ self._varying / limits
            if abs(used).max() < 1:
                break
            over = np.flatnonzero(abs(used) > _AIM)
            excess = used[over] - np.copysign(_AIM, used[over])
            gradient = self._varying[:, over] @ (excess / limits[over])
            coordinates = coordinates - gradient * (excess @ excess) / (gradient @ gradient)
        return coordinates

    def longest(self, coordinates: Floats, length: float) -> Floats:
        """Scale a change to the mean face towards `length`, as far as its pixels stay in range."""
        # Bringing pixels into range shortens the change, and scaling it up again puts some out of
        # range. So alternate between the two a few times.
        for _ in range(3):
            coordinates = self.without_clipping(
                coordinates * (length / np.linalg.norm(coordinates))
            )
        return coordinates

    def within_range(self, coordinates: Floats) -> Ints:
        """Round the coordinates, and shrink them until the change to the mean face is allowed.

        It must be no longer than the search's limit, and must keep every pixel in range.
        """
        too_long = max(1, float(np.linalg.norm(coordinates)) / STEPS)
        whole = np.rint(coordinates / too_long).astype(int)
        while (excess := np.max(abs(self.difference(whole)) / self.headroom)) > 1:
            whole = np.trunc(whole * 0.99 / excess).astype(int)
        return whole

    def _sum(self, weights: Floats | Ints) -> Floats:
        image = np.zeros(self.mean_face.shape)
        image[self._varies] = weights.astype(np.float32) @ self._varying
        return image

    @property
    def _unit(self) -> float:
        return self.length / (STEPS * BASIS_UNIT)

    @cached_property
    def headroom(self) -> Floats:
        """(256, 256) how far each pixel of the mean face may go up or down and stay in range.

        A pixel takes the tightest limit among its neighbours, as resizing the image for the screen
        spreads its change to them.
        """
        own = np.pad(np.minimum(self.mean_face, 1 - self.mean_face), 1, mode="edge")
        to_limit = sliding_window_view(own, (3, 3)).min(axis=(2, 3)).clip(min=1e-9)
        return np.maximum(to_limit - MARGIN, to_limit / 4)

    @cached_property
    def _varies(self) -> Bools:
        return np.count_nonzero(self.basis, axis=0) > 0

    @cached_property
    def _varying(self) -> Floats:
        """The basis images without their empty background, which makes a pair 3 times as fast."""
        return np.ascontiguousarray(self.basis[:, self._varies], dtype=np.float32)


def search_space(faces: Floats, mean_face: Floats, axes: Iterable[Floats]) -> SearchSpace:
    """Make the basis images from which the search mixes its changes to the mean face.

    They cover the classifiers' axes, the faces' principal components and a set of smooth blobs.
    `faces` is (faces, 256, 256).
    """
    prior = TemplatePrior.of(faces)
    stacked = np.array([axis.ravel() for axis in axes]).reshape(-1, mean_face.size)
    components = prior.images[~prior.is_smooth]
    components *= (prior.face_sds / np.linalg.norm(components, axis=1))[:, None]
    smooth = prior.images[prior.is_smooth]

    basis, spreads = np.empty((0, mean_face.size)), []
    for images, scale in (stacked, 1), (components, prior.face_sds[0]), (smooth, 1):
        added, spread = _principal(images - images @ basis.T @ basis, _NEGLIGIBLE * scale**2)
        basis = np.vstack([basis, added])
        spreads.append(spread)
    # Round the images one at a time. To scale and round them all at once would make two temporary
    # copies of them, of 200 MB each.
    rounded = [np.rint(image * BASIS_UNIT).astype(np.int16) for image in basis]
    return SearchSpace(
        mean_face=mean_face,
        basis=np.array(rounded).reshape(-1, *mean_face.shape),
        axis_shares=spreads[0] ** 2 / max(len(stacked), 1),
        face_sds=spreads[1],
        smooth=smooth @ basis.T,
        length=LENGTH * prior.radius,
    )


def _principal(rows: Floats, least_variance: float) -> tuple[Floats, Floats]:
    """Find the rows' principal directions: perpendicular, of length 1, and largest first.

    Returns the directions and their sizes (singular values). Any whose squared size is not above
    `least_variance` is dropped.
    """
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(squares > least_variance)[::-1]
    lengths = np.sqrt(squares[kept])
    return (vectors[:, kept] / lengths).T @ rows, lengths

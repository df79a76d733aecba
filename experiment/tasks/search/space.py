"""The part of face space that a search explores, in a form that gives the same pixels anywhere.

A pair is the mean face ± d, and d is a list of whole numbers: its coordinates in a basis whose
pixels are whole numbers too. Their products add up exactly, in whatever order a processor takes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lab_common.arrays import Bools, Floats, Ints
from stimuli.templates.prior import TemplatePrior

LENGTH = 0.75
"""The longest d, as a share of the faces' RMS distance from their mean."""
MARGIN = 0.04
"""How far pixels stay from 0 and 1, for a screen's black level and the overshoot of resampling."""
# A partial sum is at most STEPS times BASIS_UNIT, below 2²⁴, so even single precision is exact.
STEPS = 500
BASIS_UNIT = 32767
_UNCLIPPING_STEPS = 16
# `without_clipping` aims to use this share of each pixel's allowed range. Aiming inside the
# limit gets there in fewer iterations.
_AIM = 0.7
# Dimensions with less than this share of the variance of an axis, a component or the whole prior
# are dropped.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class SearchSpace:
    mean_face: Floats
    """(256, 256) the image midway between the two of every pair."""
    basis: Ints
    """(dimensions, 256, 256) int16: orthonormal images, times BASIS_UNIT. The first span the
    classifiers' axes. The principal components of what is left of the faces follow, and then those
    of what is left of the prior's smooth images."""
    axis_shares: Floats
    """For each dimension that spans the classifiers' axes, those axes' mean squared coordinate."""
    face_sds: Floats
    """The faces' SD along each of the principal components in the basis."""
    length: float
    """The most by which a face may differ from the mean face, in the unit of the level λ.

    That much is stored as coordinates whose vector has the length STEPS.
    """
    smooth: Floats = field(default_factory=lambda: np.empty(0))
    """(images, dimensions) the coordinates of the prior's smooth images. A search that began in
    version 0.2.0 has none."""

    def difference(self, coordinates: Ints) -> Floats:
        """(256, 256) the difference image d, bit for bit the same on any processor."""
        return self._sum(coordinates) * self._unit

    def pair(self, coordinates: Ints) -> tuple[Floats, Floats]:
        """The mean face + d, and the mean face - d."""
        d = self.difference(coordinates)
        return self.mean_face + d, self.mean_face - d

    def image(self, weights: Floats) -> Floats:
        """(256, 256) the weighted sum of the basis's unit-length images."""
        return self._sum(weights) / BASIS_UNIT

    def project(self, image: Floats) -> Floats:
        """(dimensions,) the image's inner product with each unit-length image of the basis."""
        return (self._varying @ image[self._varies].astype(np.float32)).astype(float) / BASIS_UNIT

    def without_clipping(self, coordinates: Floats) -> Floats:
        """Adjust the coordinates slightly, so that d is smaller at the pixels that would clip.

        Those pixels are few, in the pupils and nostrils. Shrinking all of d for their sake would
        waste most of what an answer can tell.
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
        """Scale the coordinates towards this length, as far as is possible without clipping."""
        # `without_clipping` shortens d, and lengthening d makes pixels clip again.
        for _ in range(3):
            coordinates = self.without_clipping(
                coordinates * (length / np.linalg.norm(coordinates))
            )
        return coordinates

    def within_range(self, coordinates: Floats) -> Ints:
        """Integer coordinates, shrunk if need be until d is not too long and cannot clip."""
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
        """(256, 256) the largest |d| that each pixel allows without clipping.

        A pixel takes the tightest limit among its neighbours, as resampling spreads d to them.
        """
        own = np.pad(np.minimum(self.mean_face, 1 - self.mean_face), 1, mode="edge")
        to_limit = sliding_window_view(own, (3, 3)).min(axis=(2, 3)).clip(min=1e-9)
        return np.maximum(to_limit - MARGIN, to_limit / 4)

    @cached_property
    def _varies(self) -> Bools:
        return np.count_nonzero(self.basis, axis=0) > 0

    @cached_property
    def _varying(self) -> Floats:
        """The basis without its empty background, which makes a pair three times as quickly."""
        return np.ascontiguousarray(self.basis[:, self._varies], dtype=np.float32)


def search_space(faces: Floats, mean_face: Floats, axes: Iterable[Floats]) -> SearchSpace:
    """The span of the axes and of the prior's images. `faces` is (faces, 256, 256)."""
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
    return SearchSpace(
        mean_face=mean_face,
        basis=np.rint(basis * BASIS_UNIT).astype(np.int16).reshape(-1, *mean_face.shape),
        axis_shares=spreads[0] ** 2 / max(len(stacked), 1),
        face_sds=spreads[1],
        smooth=smooth @ basis.T,
        length=LENGTH * prior.radius,
    )


def _principal(rows: Floats, least_variance: float) -> tuple[Floats, Floats]:
    """Orthonormal rows with the same span, and their singular values, from the largest down."""
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    kept = np.flatnonzero(squares > least_variance)[::-1]
    lengths = np.sqrt(squares[kept])
    return (vectors[:, kept] / lengths).T @ rows, lengths

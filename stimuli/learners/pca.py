"""PCA from the faces' inner products, so that a fold costs nothing per pixel.

Every image made from the faces (a component, a decision image, a portrait) is held as an
*expansion*: one weight per face. `FaceSpace.combine` turns expansions into pixels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import eye_array, sparray

from lab_common.arrays import Bools, Floats, Ints

_CHUNK_PX = 2048


@dataclass(frozen=True)
class Pca:
    """A principal component analysis (PCA), learnt from the training faces alone.

    In the paper's notation it is X̄ = EB: the centred faces are their codes times the basis.
    """

    codes: Floats
    """(faces, components) E, each face's coordinates on the components, held-out faces included."""
    basis: Floats
    """(components, faces) the principal components, or main ways in which the faces vary.

    Each is stored as one weight per face, and its image is the weighted sum of the faces.

    Each row sums to 0, and is 0 on held-out faces.
    """
    radius: float
    """The training faces' RMS distance from their mean."""
    trained: Bools
    """(faces,) True for each training face."""


class FaceSpace:
    """The faces `images[order]` less their mean, with their inner products in `gram`.

    The images are never copied as a whole.
    """

    def __init__(self, images: Floats, order: Ints) -> None:
        self._pixels = images.reshape(len(images), -1)
        self._order = order
        self.mean_face = np.concatenate([m for m, _ in self._chunks()]).reshape(images.shape[1:])
        self.gram = np.zeros((len(order), len(order)))
        for _, centred in self._chunks():
            self.gram += centred @ centred.T

    def _chunks(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield a block of pixels at a time: their means, and their centred values as float64."""
        for start in range(0, self._pixels.shape[1], _CHUNK_PX):
            chunk = self._pixels[self._order, start : start + _CHUNK_PX].astype(np.float64)
            mean = chunk.mean(axis=0)
            chunk -= mean
            yield mean, chunk

    def combine(self, expansions: Floats) -> Floats:
        """Turn weights α, one per face, into the image Σ αᵢ(xᵢ - mean face).

        The shapes are (..., faces) -> (..., height, width).
        """
        pixels = np.concatenate([expansions @ centred for _, centred in self._chunks()], axis=-1)
        return pixels.reshape(*expansions.shape[:-1], *self.mean_face.shape)

    @cached_property
    def whole(self) -> Pca:
        """The PCA of all the faces."""
        return self._pca(np.ones(len(self.gram), dtype=bool))

    def pca(self, train: Bools) -> Pca:
        """The PCA of the faces marked in `train`, with every component along which they vary."""
        return self.whole if train.all() else self._pca(train)

    def _pca(self, train: Bools) -> Pca:
        # Centring on the training faces also cancels the mean of all faces that `gram` is built on.
        products = self.gram[:, train]
        products -= products[train].mean(axis=0)
        products -= products.mean(axis=1, keepdims=True)
        squares, vectors = eigh(products[train], driver="evd", overwrite_a=True)
        # Drop components as small as the rounding error of the pixels or of the eigensolver.
        floor = self.mean_face.size * float(np.finfo(np.float32).eps) ** 2
        kept = np.flatnonzero(squares > max(floor, rank_tolerance(squares)))[::-1]
        lengths, vectors = np.sqrt(squares[kept]), vectors[:, kept]

        basis = np.zeros((len(kept), len(train)))
        basis[:, train] = ((vectors - vectors.mean(axis=0)) / lengths).T
        codes = np.empty(basis.T.shape)
        codes[train] = vectors * lengths
        codes[~train] = products[~train] @ vectors / lengths
        return Pca(codes, basis, float(np.sqrt(squares[kept].sum() / train.sum())), train)


def principal_axes(centred: Floats) -> tuple[Floats, Floats | sparray]:
    """The sum of squares along each principal direction of the codes, and those directions.

    `centred` is (faces, components). The codes of a PCA's own training faces are uncorrelated
    already. They need no eigendecomposition, which saves most of a fit's time.
    """
    squares = np.einsum("ij,ij->j", centred, centred)
    probe = np.cos(np.arange(len(squares)))
    directions = eye_array(len(squares), format="csc")
    if not np.allclose(centred @ probe @ centred, squares * probe, 0, rank_tolerance(squares)):
        squares, directions = eigh(centred.T @ centred, driver="evd", overwrite_a=True)
    kept = np.flatnonzero(squares > rank_tolerance(squares))
    return squares[kept], directions[:, kept]


def rank_tolerance(eigenvalues: Floats) -> float:
    """The size below which an eigenvalue of a matrix of inner products is rounding error."""
    return float(eigenvalues.max() * max(len(eigenvalues), 100) * np.finfo(np.float64).eps)

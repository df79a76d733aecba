"""Principal component analysis (PCA), which finds the main ways in which the faces differ.

It works from the inner product of each pair of faces. Those are computed once, so repeating the PCA
for each fold needs no further pass over the pixels. Every image made from the faces (a component, a
decision image, a portrait) is held as an *expansion*: one weight per face. `FaceSpace.combine`
turns expansions into pixels.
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

    Each face, less the mean face, is a weighted sum of component images. Those images are the
    `basis`, and a face's weights are its `codes`. In the paper's notation, X̄ = EB.
    """

    codes: Floats
    """(faces, components) how much of each component is in each face, held-out faces included."""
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
    """The faces as differences from the mean face, in the order `images[order]`.

    `gram` is (faces, faces), and holds the inner product of each pair of those differences. To save
    memory, the images are never copied as a whole.
    """

    def __init__(self, images: Floats, order: Ints) -> None:
        self._pixels = images.reshape(len(images), -1)
        self._order = order
        self.mean_face = np.concatenate([m for m, _ in self._chunks()]).reshape(images.shape[1:])
        self.gram = np.zeros((len(order), len(order)))
        for _, centred in self._chunks():
            self.gram += centred @ centred.T

    def _chunks(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield a block of pixels at a time: the mean face, and each face minus it, as float64."""
        for start in range(0, self._pixels.shape[1], _CHUNK_PX):
            chunk = self._pixels[self._order, start : start + _CHUNK_PX].astype(np.float64)
            mean = chunk.mean(axis=0)
            chunk -= mean
            yield mean, chunk

    def combine(self, expansions: Floats) -> Floats:
        """Turn one weight per face into an image: the weighted sum of (face - mean face).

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
        # `gram` measures faces from the mean of all of them, held-out ones included. Measure them
        # from the training faces' mean instead, so that held-out faces have no effect on the PCA.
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
    """Find the uncorrelated directions in which faces vary, and the sum of squares along each.

    `centred` is (faces, components) the faces' PCA coordinates, less their mean. If these are the
    very faces that the PCA was learnt from, its components are those directions already. The
    eigendecomposition is then skipped, which saves most of a fit's time.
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

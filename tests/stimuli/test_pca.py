import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from stimuli.learners.pca import FaceSpace


def space_of(images):
    return FaceSpace(images, np.arange(len(images)))


def test_reconstruction_is_exact_and_the_basis_orthonormal(faces):
    space = space_of(faces.images)
    pca = space.pca(np.ones(40, bool))
    basis = space.combine(pca.basis).reshape(39, -1)
    assert_allclose(basis @ basis.T, np.eye(39), atol=1e-11)
    rebuilt = space.mean_face.ravel() + pca.codes @ basis
    assert abs(rebuilt - faces.images.reshape(40, -1)).max() < 1e-12


@given(seed=st.integers(0, 999), count=st.integers(8, 60), side=st.integers(4, 50))
def test_a_fold_matches_scikit_learn_fitted_to_its_training_faces(patterns, seed, count, side):
    images = patterns(count, seed, side).images
    train = np.arange(count) % 4 > 0
    ours = space_of(images).pca(train)
    rank = min(train.sum(), side**2) - 1
    pixels = images.reshape(count, -1).astype(float)
    theirs = PCA(rank, svd_solver="full").fit(pixels[train]).transform(pixels)
    assert_allclose(ours.codes * np.sign(np.sum(ours.codes * theirs, axis=0)), theirs, atol=1e-8)
    assert not ours.basis[:, ~train].any()


def test_rounding_of_the_pixels_adds_no_component(faces):
    mixtures = np.random.default_rng(0).dirichlet(np.ones(4), 30)
    images = np.tensordot(mixtures, faces.images[:4], 1).astype(np.float32)
    assert space_of(images).pca(np.ones(30, bool)).codes.shape == (30, 3)


def test_the_faces_are_never_copied_whole(faces):
    tracemalloc.start()
    space = space_of(faces.images)
    space.combine(space.pca(np.ones(40, bool)).basis[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < faces.images.nbytes / 2

"""Associative memories, which store pairs of images and give back a pattern when shown its key.

One kind stores a sum of convolutions, and the other a linear map found by the pseudo-inverse. Keys
and patterns are (pairs, height, width), and convolution wraps round the edges.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.fft import irfft2, rfft2
from sklearn.kernel_ridge import KernelRidge

from lab_common.arrays import Floats

LOADS = (1, 2, 4, 8, 16, 32)
"""The numbers of patterns that are stored together in one memory, to see how recall suffers.

Each divides the last, so that the same patterns can be shared out evenly in every case.
"""


@dataclass(frozen=True)
class Recall:
    table: pd.DataFrame
    """For each number of stored patterns, how alike the recalled and the stored ones are.

    It has the mean cosine for each kind of memory, and the cosine that theory predicts.
    """
    key: Floats
    pattern: Floats
    """The first stored pattern, which `key` recalls."""
    examples: dict[str, list[Floats]]
    """What each kind of memory recalls for `key`, as more and more patterns are stored in it."""


def noise_keys(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Random images to serve as keys, each with equal power at every spatial frequency.

    Such a key is uncorrelated with every shifted copy of itself, so recall does not blur a pattern.
    """
    spectra = rfft2(rng.standard_normal(shape))
    return irfft2(spectra / abs(spectra), shape[1:])


def store(keys: Floats, patterns: Floats) -> Floats:
    """Store all the patterns in one image, the memory trace: convolve each with its key, and sum.

    In symbols, φ = Σ bᵢ * aᵢ. The trace is the size of one pattern, however many it holds.
    """
    return irfft2((rfft2(patterns) * rfft2(keys)).sum(axis=0), keys.shape[1:])


def recall(keys: Floats, trace: Floats) -> Floats:
    """Correlate each key with the memory trace, to get its pattern back.

    The other stored patterns come back too, as noise with scrambled phases.
    """
    return irfft2(rfft2(keys).conj() * rfft2(trace), trace.shape)


def expected_cosine(load: int) -> float:
    """The cosine that theory predicts between a recalled pattern and the stored one.

    `load` is the number of patterns in the memory. Each of the others adds noise with as much power
    as the wanted pattern has.
    """
    return load**-0.5


def pseudo_inverse_memory(keys: Floats, patterns: Floats) -> KernelRidge:
    """A memory that is the linear map which turns each key into its pattern.

    For flattened keys X and patterns Y, the map is M = YX⁺ = Y(XᵀX)⁻¹Xᵀ. M itself is never formed,
    as it has pixels² entries.
    """
    return KernelRidge(alpha=0, kernel="linear").fit(_flat(keys), _flat(patterns))


def measure_recall(patterns: Floats, rng: np.random.Generator) -> Recall:
    """Measure how well both kinds of memory recall patterns, as more are stored together."""
    keys = noise_keys(patterns.shape, rng)
    memories = {
        "convolution": lambda a, b: recall(a, store(a, b)),
        "pseudo_inverse": lambda a, b: pseudo_inverse_memory(a, b).predict(_flat(a)),
    }
    table = pd.DataFrame({"stored": LOADS, "theory": map(expected_cosine, LOADS)})
    examples: dict[str, list[Floats]] = {name: [] for name in memories}
    for name, store_and_recall in memories.items():
        for row, load in enumerate(LOADS):
            shares = (slice(first, first + load) for first in range(0, len(keys), load))
            found = np.concatenate([store_and_recall(keys[s], patterns[s]) for s in shares])
            table.loc[row, name] = _cosines(_flat(found), _flat(patterns)).mean()
            examples[name].append(found[0].reshape(patterns.shape[1:]).copy())
    return Recall(table, keys[0], patterns[0], examples)


def _flat(images: Floats) -> Floats:
    return images.reshape(len(images), -1)


def _cosines(first: Floats, second: Floats) -> Floats:
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.vecdot(first, second) / lengths

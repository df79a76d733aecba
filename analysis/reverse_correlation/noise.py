"""The noise that made each pair of faces: rcicr's, or that of our own exported pairs."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, eye_array, issparse, sparray

from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError
from lab_common.notices import track
from lab_common.tables import read_table
from stimuli.faces.face_set import Unusable
from stimuli.faces.photographs import read_picture
from stimuli.faces.tones import from_srgb, to_srgb

PAIRS_FILE = "pairs.csv"
MAX_STIMULI, MAX_PAIRS = 10_000, 3_000


@dataclass(frozen=True)
class Noise:
    """The noise of all stimuli. Each pair of pictures is one base face plus and minus its noise.

    The noise of pair number s is a weighted sum of fixed patterns: `contrasts`[s] @ `patterns`.
    """

    base: Floats
    """(side, side) the base face, in grey values from 0 to 1."""
    contrasts: Floats | sparray
    """(stimuli, patterns) the weight of each pattern in each stimulus's noise."""
    patterns: Floats | sparray
    """(patterns, pixels) the flattened images that the noise is a weighted sum of."""
    files: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Maps a picture's file name to its stimulus number (from 1) and sign (-1 for the inverse).

    It is empty for rcicr's pictures, whose names already contain both.
    """

    def __len__(self) -> int:
        return self.contrasts.shape[0]

    def products(self, images: sparray, then: Floats | None = None) -> Floats:
        """(stimuli, images) how well each noise matches each image, as their inner product.

        The images are the columns of `images` or, if `then` is given, of `images` @ `then`.
        """
        found = self.patterns @ images.astype(self.patterns.dtype)
        if then is not None:
            found = found.astype(then.dtype) @ then
        return np.asarray(self.contrasts @ _dense(found), dtype=float)

    def sums(self, weights: Floats) -> Floats:
        """Add up the noise with `weights`, (rows, stimuli), into images, (rows, side, side)."""
        contrasts = (weights @ self.contrasts).astype(self.patterns.dtype)
        return (contrasts @ self.patterns).reshape(-1, *self.base.shape).astype(float)

    def gram(self, stimuli: Ints) -> Floats:
        """The Gram matrix: the inner product of the noise of each pair of these stimuli."""
        return _dense(self._overlaps[stimuli] @ self.contrasts[stimuli].T)

    @cached_property
    def _overlaps(self) -> Floats:
        """(stimuli, patterns) each noise's inner product with each pattern."""
        return self.contrasts @ _dense(self.patterns @ self.patterns.T)


def read_pairs(folder: Path) -> Noise:
    """Read the noise, in luminance, from the picture files that `export-pairs` wrote."""
    table = read_table(folder / PAIRS_FILE, "stimulus", "original", "inverse")
    numbers = table.integers("stimulus")
    if not 0 < len(table) <= MAX_PAIRS or sorted(numbers) != list(range(1, len(table) + 1)):
        raise InputError(f"{table.path} must number its pairs from 1, each once. Restore it.")
    pairs = sorted(
        zip(numbers.tolist(), table.text("original"), table.text("inverse"), strict=True)
    )
    base = np.mean([_luminance(folder / name) for name in pairs[0][1:]], axis=0)
    patterns = np.empty((len(pairs), base.size), np.float32)
    files: dict[str, tuple[int, int]] = {}
    for number, *names in track(pairs, "Reading the pairs"):
        original, inverse = (_luminance(folder / name) for name in names)
        if not original.shape == inverse.shape == base.shape:
            raise InputError(f"{folder / names[0]} or its inverse has another size than the rest.")
        patterns[number - 1] = (original - inverse).ravel() / 2
        files |= {names[0].casefold(): (number, 1), names[1].casefold(): (number, -1)}
    return Noise(to_srgb(base), csr_array(eye_array(len(pairs))), patterns, files)


def _luminance(path: Path) -> Floats:
    return from_srgb(read_grey(path) / 255)


def read_grey(path: Path) -> Floats:
    """A square picture's grey values."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    try:
        grey = np.asarray(read_picture(path).grey, dtype=float)
    except Unusable as fault:
        raise InputError(f"{path}: {fault}.") from None
    if grey.shape[0] != grey.shape[1]:
        raise InputError(f"{path} is not square. Give the picture that the stimuli were made from.")
    return grey


def _dense(matrix: Floats | sparray) -> Floats:
    return matrix.toarray() if issparse(matrix) else matrix  # type: ignore[union-attr]

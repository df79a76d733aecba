"""The noise that the R package rcicr (Dotsch) adds to a face, from its .Rdata file or its seed."""

import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from analysis.reverse_correlation.noise import MAX_STIMULI, Noise, read_grey
from lab_common.arrays import Floats, Ints
from lab_common.errors import InputError, suggest

MAX_SIDE_PX = 1024
_TILES = (1, 2, 4, 8, 16)  # the number of tiles along a side, at each spatial scale
_ORIENTATIONS, _PHASES = np.radians(range(0, 180, 30)), (0, np.pi / 2)
_CYCLES = 2  # cycles of the sinusoid across one tile


def read_rdata(path: Path, base_name: str = "") -> Noise:
    """Read the noise from rcicr's .Rdata file. `base_name` picks a base face if it has several."""
    stored = _objects_in(path)
    bases = {str(name): face for name, face in stored["base_faces"].items()}
    if not base_name and len(bases) > 1:
        raise InputError(f"{path} has the base faces {', '.join(bases)}. Name one with --base.")
    if (base_name := base_name or next(iter(bases))) not in bases:
        raise InputError(f"{path} has no base face '{base_name}'. {suggest(base_name, bases)}")
    contrasts = np.atleast_2d(stored["stimuli_params"][base_name])
    if len(contrasts) > MAX_STIMULI:
        raise InputError(f"{path} is over the limit of {MAX_STIMULI:,} stimuli.")
    if "p" in stored:
        patches, numbers = stored["p"]["patches"], stored["p"]["patchIdx"]
    else:  # before rcicr 0.3.3
        patches, numbers = stored["s"]["sinusoids"], stored["s"]["sinIdx"]
    patches, numbers = np.asarray(patches), np.asarray(numbers).astype(np.int32)
    # Patterns are numbered from 1, as usual in R, and old files use 0 for an empty layer. If a
    # pattern numbered 0 is not empty, the file must count from 0.
    first = 0 if patches[numbers == 0].any() else 1
    patterns = _patterns(patches, np.maximum(numbers - first, 0), contrasts.shape[1])
    return Noise(_stretched(np.asarray(bases[base_name], dtype=float)), contrasts, patterns)


def from_seed(seed: int, base: Path, stimuli: int) -> Noise:
    """Recreate rcicr's default noise (five scales of sinusoids) at the size of the base face."""
    face = read_grey(base)
    if len(face) % _TILES[-1] or len(face) > MAX_SIDE_PX:
        raise InputError(
            f"{base} is {len(face)} pixels wide, and rcicr's noise needs a multiple of 16, up to "
            f"{MAX_SIDE_PX}. Resize it to the size of the stimuli, which is usually 512."
        )
    patches, numbers = sinusoids(len(face))
    count = int(numbers.max()) + 1
    contrasts = 2 * r_uniform(seed, stimuli * count).reshape(stimuli, count) - 1
    return Noise(_stretched(face), contrasts, _patterns(patches, numbers, count))


def r_uniform(seed: int, count: int) -> Floats:
    """The random numbers that R's `runif(count)` gives after `set.seed(seed)`.

    NumPy has the same generator, the Mersenne Twister, but seeds it differently. So its state is
    filled in here as R would fill it.
    """
    states = [seed % 2**32]
    for _ in range(51 + 624):
        states.append((69069 * states[-1] + 1) % 2**32)
    twister = np.random.MT19937()
    key = np.array(states[-624:], dtype=np.uint32)
    twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
    return twister.random_raw(count) / 2**32


def sinusoids(side: int) -> tuple[Floats, Ints]:
    """The striped patterns that rcicr's noise is made of, as two (side, side, layers) arrays.

    A layer is one scale, orientation and phase, repeated in tiles. The first array has the pixel
    values, and the second has the number of the tile that each pixel is in, counted from 0.
    """
    layers = list(product(_TILES, _ORIENTATIONS, _PHASES))
    patches = np.empty((side, side, len(layers)))
    numbers = np.empty(patches.shape, np.int32)
    first = 0
    for layer, (tiles, angle, phase) in enumerate(layers):
        ramp = 2 * np.pi * np.linspace(0, _CYCLES, side // tiles)
        tile = np.arange(side) // (side // tiles)
        wave = np.sin(ramp * np.cos(angle) + ramp[:, None] * np.sin(angle) + phase)
        patches[..., layer] = np.tile(wave, (tiles, tiles))
        # The tiles are numbered down each column in turn.
        numbers[..., layer] = first + tiles * tile + tile[:, None]
        first += tiles**2
    return patches, numbers


def _patterns(patches: Floats, numbers: Ints, count: int) -> csc_array:
    """(patterns, pixels) each small tile of stripes as a whole image, which is 0 outside the tile.

    The values are divided by the number of layers, so that adding up tiles averages the layers.
    """
    layers = patches.shape[-1]
    starts = np.arange(0, patches.size + 1, layers, dtype=np.int32)
    return csc_array((patches.ravel() / layers, numbers.ravel(), starts), (count, len(starts) - 1))


def _stretched(face: Floats) -> Floats:
    return (face - face.min()) / (np.ptp(face) or 1)


def _objects_in(path: Path) -> dict[str, Any]:
    import rdata  # slow to import

    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    remedy = "Give the .Rdata file that rcicr wrote beside the stimuli, or else --seed and --base."
    try:
        # The reader warns about kinds of R object that it does not know, and that are not needed
        # here.
        with warnings.catch_warnings(action="ignore"):
            stored = rdata.read_rda(path)
    # The reader raises many kinds of error on a damaged file.
    except Exception as error:
        raise InputError(f"{path} cannot be read ({error}). {remedy}") from None
    if not (
        isinstance(stored, dict)
        and {"base_faces", "stimuli_params"} <= stored.keys()
        and stored.keys() & {"p", "s"}
    ):
        raise InputError(f"{path} does not hold rcicr's stimuli. {remedy}")
    return stored

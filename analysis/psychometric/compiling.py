"""Compiling the fitter's inner loops to machine code, with Numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

# These flags let the compiler reorder arithmetic, so that the processor can do several sums at a
# time.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz", "nnan"}

_LN_2 = np.log(2)
# A float is stored as a fraction times a power of 2. Its lowest 52 bits hold the fraction, and the
# bits above them hold the exponent.
_FRACTION_BITS = 52
_BITS_OF_ROOT_HALF = np.sqrt(0.5).view(np.int64)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function when it is first called, and keep the result on disk for later runs."""
    options: Any = {
        "nogil": True,
        "fastmath": _FAST_MATH,
        "error_model": "numpy",
        "forceinline": True,
    }
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written to, so each run compiles it again
        return njit(function, **options)


@compiled
def ln(x: float) -> float:
    """The natural logarithm of a positive number, accurate to 1e-12.

    A loop that calls `math.log` must take one number at a time. This is plain arithmetic, which
    the processor can do on several numbers at once.
    """
    # Split x into m · 2^exponent, with m between √½ and √2, by working on the bits that store it.
    # Then ln x = ln m + exponent · ln 2, so only the logarithm of a number near 1 is needed.
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    m = np.int64(bits - (exponent << _FRACTION_BITS)).view(np.float64)
    # With s as defined here, ln m is the series 2 (s + s³/3 + s⁵/5 + ...). As m is near 1, s is so
    # small that seven terms are enough.
    s = (m - 1) / (m + 1)
    series = 0.0
    for power in range(13, 0, -2):
        series = series * (s * s) + 1 / power
    return np.int32(exponent) * _LN_2 + 2 * s * series

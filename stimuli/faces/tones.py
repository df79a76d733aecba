"""From a picture's grey values to relative luminance, and from that to a monitor's values."""

import numpy as np

from lab_common.arrays import Floats
from stimuli.faces.face_set import BACKGROUND, Unusable

LINEAR_UP_TO = 0.2
"""Up to this contrast (SD over mean), a face's grey values are simply scaled.

Hardly a pixel then leaves the display's range. Higher contrasts go through `tone_curve`.
"""

# The furthest that `tone_curve` takes a pixel from the background's luminance of 0.5. It stops
# short of 0 and 1, as a real screen's black is not 0, and as a decision image is still to be added.
_MAX_CHANGE = 0.47
_LEVELS = np.linspace(-10, 10, 641)  # the bins of a histogram of grey values, in SDs


def equalise(grey: Floats, mask: Floats, contrast: float, measured: Floats | None = None) -> Floats:
    """Turn grey values into luminances with the mean BACKGROUND and this RMS contrast.

    `mask` is each pixel's opacity: where it falls to 0, the picture fades into the background.
    `measured` weights the pixels whose contrast counts, if that is only a part of the mask.
    """
    area = mask.sum(dtype=float)
    measured = mask if measured is None else measured
    mean, sd = _mean_and_sd(grey, mask)[0], _mean_and_sd(grey, measured)[1]
    if not sd > 1e-5 * abs(mean):
        raise Unusable("it is blank")
    if contrast <= LINEAR_UP_TO:
        change = np.clip((grey - mean) * (BACKGROUND * contrast / sd), -0.49, 0.49)
    else:
        change = _through_tone_curve((grey - mean) / sd, mask, measured, BACKGROUND * contrast)
    # Restoring the mean may push pixels out of the display's range, so they are then scaled back.
    change *= mask
    change -= mask * float(change.sum(dtype=float) / area)
    change /= max(1.0, float(abs(change).max()) / 0.499)
    return (BACKGROUND + change).astype(np.float32, copy=False)


def tone_curve(change: Floats) -> Floats:
    """Turn grey values into luminances that a display can show, both as differences from the mean.

    Small differences are unchanged. The exponential roughly undoes the compression (gamma) with
    which a camera stores light. Both ends then level off smoothly, so that pupils and highlights
    stay within the display's range.
    """
    gain = np.expm1(np.minimum(change, 3))
    return gain / np.sqrt(np.sqrt(1 + np.square(np.square(gain / _MAX_CHANGE))))


def _through_tone_curve(scores: Floats, mask: Floats, measured: Floats, sd: float) -> Floats:
    """Turn grey values, as z-scores, into changes of luminance with mean 0 and the SD `sd`.

    `tone_curve` bends the values, which alters their mean and SD. So the scale and shift to apply
    before it are found by repeated adjustment, on a histogram of the values.
    """
    bins = np.rint((np.clip(scores, -10, 10) + 10) * 32).astype(np.intp).ravel()
    masked = np.bincount(bins, mask.ravel(), len(_LEVELS)).astype(float)
    counted = np.bincount(bins, measured.ravel(), len(_LEVELS)).astype(float)
    gain, shift = sd, 0.0
    for _ in range(12):
        tones = tone_curve(gain * _LEVELS + shift)
        shift -= _mean_and_sd(tones, masked)[0]
        gain = min(gain * sd / _mean_and_sd(tones, counted)[1], 3 * sd)
    return tone_curve(gain * scores + shift)


def _mean_and_sd(values: Floats, weights: Floats) -> tuple[float, float]:
    total = weights.sum(dtype=float) or 1.0
    mean = float((weights * values).sum(dtype=float) / total)
    return mean, float(np.sqrt((weights * (values - mean) ** 2).sum(dtype=float) / total))


def without_backdrop(grey: Floats, mask: Floats) -> Floats:
    """Choose the pixels over which contrast is measured: `mask`, less any plain backdrop.

    A backdrop is removed only if it is about as light as the face. It then lowers the measured
    contrast, and making up for that would drive the face to black and white.
    """
    seen = mask > 0
    if not seen.any():
        return mask
    box = grey[seen.any(axis=1)][:, seen.any(axis=0)]
    edge = np.concatenate([box[0], box[-1], box[:, 0], box[:, -1]])
    backdrop, tolerance = np.median(edge), 0.03 * np.ptp(grey[seen])
    if np.mean(abs(edge - backdrop) <= tolerance) < 0.5:
        return mask
    face = mask * (abs(grey - backdrop) > tolerance)
    return max(mask, face, key=lambda weights: _mean_and_sd(grey, weights)[1])


def to_srgb(luminance: Floats) -> Floats:
    """The values, from 0 to 1, at which an ordinary monitor shows these relative luminances.

    This is the transfer function of IEC 61966-2-1. Luminances beyond 0 and 1 are clipped.
    """
    luminance = np.clip(luminance, 0, 1)
    return np.where(
        luminance <= 0.0031308, 12.92 * luminance, 1.055 * luminance ** (1 / 2.4) - 0.055
    )


def from_srgb(values: Floats) -> Floats:
    """The inverse of `to_srgb`."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)

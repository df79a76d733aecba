"""The built-in faces: drawn heads whose traits vary with gender, with age and at random."""

import numpy as np

from lab_common.arrays import Floats
from stimuli.faces.face_set import BACKGROUND, SIZE_PX, FaceSet
from stimuli.faces.head import COLUMNS, Head, landmarks, render
from stimuli.faces.prepare import OVAL
from stimuli.faces.settings import CONTRAST
from stimuli.faces.tones import LINEAR_UP_TO, equalise

# Each face's masculinity is -1 (female) or +1 (male), plus noise with this SD. The noise makes the
# classes overlap.
_MASCULINITY_SD = 0.51

# Four numbers for each trait of a head: its mean, its change per unit of masculinity, its change
# per 20 years of age, and the SD of its random variation.
_TRAITS = {
    "face_width": (1.07, 0.016, 0.008, 0.024),
    "jaw": (2.2, 0.11, 0.03, 0.1),
    "chin": (1.78, 0.03, 0.008, 0.04),
    "cheeks": (0.06, -0.018, -0.012, 0.018),
    "brow_ridge": (0.04, 0.024, 0, 0.007),
    "brow_height": (0.29, -0.022, -0.006, 0.018),
    "brow_thickness": (0.06, 0.012, 0, 0.006),
    "brow_arch": (0.062, -0.01, 0, 0.014),
    "brow_slant": (0, -0.01, -0.015, 0.04),
    "brow_darkness": (0.48, 0.05, -0.03, 0.05),
    "eye_width": (0.222, -0.003, -0.002, 0.009),
    "eye_opening": (0.078, -0.005, -0.005, 0.008),
    "eye_slant": (0.014, -0.006, -0.005, 0.009),
    "iris": (0.36, 0, 0, 0.08),
    "lashes": (0.5, -0.24, 0, 0.07),
    "nose": (0.76, 0.012, 0.012, 0.032),
    "nose_width": (0.275, 0.018, 0.008, 0.02),
    "nose_depth": (0.23, 0.025, 0.01, 0.03),
    "mouth": (1.1, 0.012, 0.012, 0.025),
    "mouth_width": (0.4, 0.008, 0.004, 0.028),
    "lip_thickness": (0.105, -0.009, -0.008, 0.015),
    "lip_darkness": (0.19, -0.045, 0, 0.022),
    "smile": (0.012, -0.003, -0.006, 0.014),
    "stubble": (0.08, 0.06, 0, 0.018),
    "lines": (0.5, 0.12, 0.55, 0.1),
    "asymmetry": (0, 0, 0, 0.01),
    "light_x": (-0.18, 0, 0, 0.07),
    "light_y": (-0.35, 0, 0, 0.06),
}


def synthetic_faces(count: int = 200, seed: int = 2004, contrast: float = CONTRAST) -> FaceSet:
    """Draw faces, alternately female and male. A larger `count` only adds faces at the end."""
    images = np.full((count, SIZE_PX, SIZE_PX), BACKGROUND, dtype=np.float32)
    labels = np.resize([-1, 1], count)
    ages = 18.0 + np.arange(count) // 2 * 23 % 38  # 18 to 55, the same in both classes
    # When a high contrast is asked for, it is measured within the face's oval only. Otherwise the
    # shaded neck and ears would supply much of the contrast, and leave the face pale.
    measured = OVAL[:, COLUMNS] == 1 if contrast > LINEAR_UP_TO else 1
    points = []
    for i, rng in enumerate(np.random.default_rng(seed).spawn(count)):
        head = _head(labels[i], ages[i], rng)
        grain = (rng.random(images[i, :, COLUMNS].shape, dtype=np.float32) - 0.5) * 12**0.5
        grey, opacity = render(head, grain)
        images[i, :, COLUMNS] = equalise(grey, opacity, contrast, opacity * measured)
        points.append(landmarks(head))
    return FaceSet(
        ids=tuple(f"{i + 1:04}" for i in range(count)),
        images=images,
        labels=labels,
        source="synthetic faces",
        landmarks=np.array(points),
        attributes={"age": ages},
    )


def _head(label: int, age: float, rng: np.random.Generator) -> Head:
    mean, per_masculinity, per_20_years, sd = np.array(list(_TRAITS.values())).T
    masculinity = label + _MASCULINITY_SD * _clipped_normal(1, rng)
    values = mean + per_masculinity * masculinity + per_20_years * (age - 36) / 20
    values += sd * _clipped_normal(len(sd), rng)
    return Head(**dict(zip(_TRAITS, values.tolist(), strict=True)))


def _clipped_normal(count: int, rng: np.random.Generator) -> Floats:
    """Normally distributed random numbers, capped so that no face gets a grotesque trait."""
    return np.clip(rng.standard_normal(count), -2.3, 2.3)

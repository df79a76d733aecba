"""People's templates as rows of pictures, for both the search and reverse correlation."""

from collections.abc import Mapping, Sequence

import numpy as np

from lab_common.arrays import Floats
from stimuli.figures.strips import Strip

# How much a template's strongest pixels lighten or darken the face, where black to white is 1.
_STRENGTH = 0.25


def on_face(face: Floats, template: Floats) -> Floats:
    """Add a template to a face, at a standard strength. Grey values run from 0 to 1."""
    strong = np.percentile(abs(template), 99.5)
    return np.clip(face + _STRENGTH * template / (strong or 1), 0, 1)


def template_strips(
    names: Sequence[str], rows: Mapping[str, Sequence[Floats]], per_line: int
) -> list[Strip]:
    """Lay out pictures with a column for each name, wrapping after `per_line` columns.

    `rows` maps each row's label to its pictures, one for each name.
    """
    return [
        Strip(
            label,
            pictures[start : start + per_line],
            () if number else names[start : start + per_line],
            encoded=True,
        )
        for start in range(0, len(names), per_line)
        for number, (label, pictures) in enumerate(rows.items())
    ]

"""People's templates as rows of pictures, for both the search and reverse correlation."""

from collections.abc import Mapping, Sequence

import numpy as np

from lab_common.arrays import Floats
from stimuli.figures.strips import Strip

_STRENGTH = 0.25  # the change in a picture's value where a template is strong


def on_face(face: Floats, template: Floats) -> Floats:
    """The face, in a picture's values from 0 to 1, plus the template at a standard strength."""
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

"""What people said of each face."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from lab_common.arrays import Floats, Ints

MEASURES = ("rt", "confidence")
UNNAMED = ("low-rated", "highly rated")
"""The names of the two classes when neither the table nor the settings say what was judged."""


@dataclass(frozen=True)
class Judgements:
    """People's answers or ratings, with a row for each rater and a column for each face.

    Every rater judged some face. In a `FaceSet`, every face was also judged by some rater.
    """

    raters: tuple[str, ...]
    """The raters' IDs, sorted.

    If the table has no IDs, they are made up. In a table with a column for each face, each row is
    taken for a rater, with a name such as "row 2". In any other table, all the answers count as
    those of one rater, whose name is "all".
    """
    responses: Floats
    """(raters, faces) mean response, NaN for gaps. Binary answers count as -1 and +1."""
    counts: Ints
    """(raters, faces) how many answers were averaged for each response, 0 for gaps."""
    kind: Literal["ratings", "binary"]
    classes: tuple[str, str]
    """What low and high responses mean. The second completes "looks more ..."."""
    source: str
    """The table's file name."""
    measures: Mapping[str, Floats] = field(default_factory=dict)
    """(raters, faces) mean response time and confidence, if the table has them, in its units."""

    @property
    def means(self) -> Floats:
        """(faces,) the mean over raters, each of whom counts once."""
        return np.nanmean(self.responses, axis=0)

    def of_faces(self, faces: Ints) -> Judgements:
        """The judgements of these faces, in this order, without raters who judged none of them."""
        raters = np.flatnonzero(self.counts[:, faces].any(axis=1))
        cells = np.ix_(raters, faces)
        return replace(
            self,
            raters=tuple(self.raters[row] for row in raters.tolist()),
            responses=self.responses[cells],
            counts=self.counts[cells],
            measures={name: values[cells] for name, values in self.measures.items()},
        )

"""Maps of where a classification image, or the difference of two, is statistically significant.

The maps test a blurred sum of the noise that was chosen, and not the model's estimate of the
template. That estimate favours face-like images, so it would spread an effect at the eyes to
whatever correlates with the eyes in faces.
"""

from math import comb

import numpy as np
from scipy.sparse import csr_array

from analysis.reverse_correlation.noise import Noise
from lab_common.arrays import Bools, Floats, Ints
from stimuli.evidence.maps import CELLS, INSIDE, beyond_chance, coarse
from stimuli.evidence.statistics import ALPHA, PERMUTATIONS


class Maps:
    """Maps where an image differs from chance, by comparing it with images from shuffled data.

    A map is (side, side). It is +1 or -1 where the image is significantly above or below 0, and 0
    elsewhere.
    """

    def __init__(self, noise: Noise) -> None:
        side = len(noise.base)
        cells = min(side, CELLS)
        along = np.arange(side) * cells // side
        self._cell_of = along[:, None] * cells + along
        binning = csr_array((np.ones(side**2), (np.arange(side**2), self._cell_of.ravel())))
        smoothed = coarse(noise.products(binning).reshape(-1, cells, cells)).reshape(len(noise), -1)
        self._inside = smoothed.std(axis=0) >= INSIDE * smoothed.std(axis=0).max()
        self._noise = smoothed[:, self._inside].astype(np.float32)

    def of_image(self, responses: Floats) -> Ints:
        """Map where one person's or group's choices followed the noise more than by chance.

        `responses` is (stimuli,): one person's responses, or the sum of a group's.
        """
        return self._to_pixels(self._by_stimuli(responses, ALPHA))

    def of_difference(self, responses: Floats, is_first: Bools, alpha: float) -> Ints:
        """The map of the first group's image minus the second's. `responses` is (people, stimuli).

        A region must pass two tests: one shuffles people between the groups, and the other inverts
        stimuli at random. The second matters if the groups saw different noise.
        """
        shares = responses / np.maximum(np.count_nonzero(responses, axis=1, keepdims=True), 1)
        difference = shares[is_first].mean(axis=0) - shares[~is_first].mean(axis=0)
        # Shuffling people ignores chance differences between stimuli, and inverting stimuli ignores
        # those between people. If both tests used `alpha`, groups that saw different noise would
        # too often seem to differ. So the test that inverts stimuli uses half of it.
        by_stimuli = self._by_stimuli(difference, alpha / 2)
        rng = np.random.default_rng(0)
        images = shares.astype(np.float32) @ self._noise
        firsts = np.vstack([is_first, *(rng.permutation(is_first) for _ in range(PERMUTATIONS))])
        mean, error = _means_and_errors(firsts, images)
        other_mean, other_error = _means_and_errors(~firsts, images)
        by_people = beyond_chance((mean - other_mean) / np.sqrt(error + other_error + 1e-30), alpha)
        return self._to_pixels(by_people * (by_people == by_stimuli))

    def _by_stimuli(self, responses: Floats, alpha: float) -> Ints:
        """Test each small square of the picture, against what randomly inverted noise gives there.

        The test is valid because each noise was as likely as its inverse, and a guesser would have
        given the same answer to either.
        """
        shown = np.flatnonzero(responses)
        chosen = responses[shown, None].astype(np.float32) * self._noise[shown]
        either = np.array([-1, 1], np.float32)
        signs = np.random.default_rng(0).choice(either, (PERMUTATIONS + 1, len(shown)))
        signs[0] = 1
        return beyond_chance(signs @ chosen / (np.linalg.norm(chosen, axis=0) + 1e-30), alpha)

    def _to_pixels(self, signs: Ints) -> Ints:
        """Spread each small square's result (+1, -1 or 0) over its pixels, to make a full map."""
        cells = np.zeros(len(self._inside), dtype=np.int8)
        cells[self._inside] = signs
        return cells[self._cell_of]


def can_differ(is_first: Bools, alpha: float) -> bool:
    """Whether the groups are large enough for a test that shuffles people to reach p < `alpha`."""
    sizes = int(is_first.sum()), int(np.sum(~is_first))
    # If the groups are of equal size, swapping them gives the same difference with the other sign.
    # Two shuffles are then always as extreme as the real data, and otherwise one.
    alike = 2 if sizes[0] == sizes[1] else 1
    return min(sizes) > 1 and alike / comb(len(is_first), sizes[0]) < alpha


def _means_and_errors(members: Bools, images: Floats) -> tuple[Floats, Floats]:
    """The mean image of the chosen people, and its squared standard error, for each shuffle.

    `members` is (shuffles, people), and marks who is chosen in each shuffle.
    """
    count = members[0].sum()
    shares = members.astype(np.float32) / np.float32(count)
    mean = shares @ images
    return mean, np.maximum(shares @ images**2 - mean**2, 0) / (count - 1)

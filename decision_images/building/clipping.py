"""Whether a session could show the conditions with a new stimulus set."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from experiment.display.calibrating import calibration_in_force
from experiment.study.conditions import (
    SEARCH,
    Condition,
    Row,
    levels_by_condition,
)
from experiment.study.folder import StudyFolder
from experiment.study.references import missing_reference
from experiment.tasks.discrimination.images import USUAL_BLACK, ConditionImages, enlarged
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import say, track, warn
from stimuli.build import Build
from stimuli.stimulus_set import StimulusSet

_NO_ROOM = 0.02


def check_clipping(
    study: StudyFolder, rows: Sequence[Row], build: Build, *, may_refuse: bool
) -> None:
    """Refuse faces that leave no room for a stimulus, and name whatever else would stop `run`."""
    stimuli, black = build.stimulus_set, _black(study)
    face = enlarged(stimuli.mean_face)
    if np.minimum(face - black, 1 - face).min() < _NO_ROOM:
        message = (
            f"The mean picture itself runs from {face.min():.3f} to {face.max():.3f}. To leave "
            f"room for a stimulus on this screen, it must stay within {black + _NO_ROOM:.3f} to "
            f"{1 - _NO_ROOM:.3f}. Lower `contrast` under [stimuli] in study.toml, or crop away any "
            "black or white that all the pictures share."
        )
        if may_refuse:
            raise InputError(message)
        warn(message)
    try:
        for condition, levels in track(levels_by_condition(rows).items(), "Checking the levels"):
            for axis in _axes(condition, stimuli):
                ConditionImages(condition, stimuli.mean_face, axis).check_level(max(levels), black)
    except InputError as error:
        warn(f"No 2AFC session can start yet. {error}")
    if fault := missing_reference(levels_by_condition(rows), study.settings.analysis.reference):
        warn(f"No participant can start the 2AFC task yet. {fault}")
    if (darkest := float(build.faces.images.min())) < black:
        warn(
            f"Some pictures go down to {darkest:.3f}, below the screen's black ({black:.3f}), so "
            "the classification task cannot show them. Lower `contrast`, or raise the mean "
            "luminance."
        )
    named = {row.condition.classifier for row in rows}
    if spare := [name for name in stimuli.decision_images if name not in named]:
        say(f"To test {', '.join(spare)} too, add rows to {study.conditions_file.name}.")


def _axes(condition: Condition, stimuli: StimulusSet) -> list[Floats]:
    if condition.classifier == SEARCH:
        return []
    whose = {axis.subject for axis in stimuli.axes if axis.subject} if condition.is_personal else ()
    found = (stimuli.axis(condition.classifier, condition.dataset, who) for who in whose or [""])
    return list(found)


def _black(study: StudyFolder) -> float:
    """The lowest relative luminance of this screen, if a photometer measured it."""
    with suppress(InputError):  # `run` says what is wrong with a calibration
        calibration = calibration_in_force(study)
        if calibration and calibration.in_cd_m2:
            palette = calibration.palette(study.settings.display.mean_luminance_cd_m2)
            return float(palette.contrasts[0] + 1) / 2
    return USUAL_BLACK

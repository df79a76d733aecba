"""Checking that the screen can show a new stimulus set's conditions without clipping."""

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
from experiment.tasks.discrimination.images import (
    USUAL_BLACK,
    ConditionImages,
    clipping_message,
    enlarged,
)
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import say, track, warn
from stimuli.build import Build
from stimuli.stimulus_set import StimulusSet

_MARGIN = 0.02  # the least relative luminance between the mean face and the screen's limits


def check_clipping(
    study: StudyFolder, rows: Sequence[Row], build: Build, *, may_refuse: bool
) -> None:
    """Warn of anything about a new stimulus set that would stop a session from starting.

    With `may_refuse`, a mean face that is too near black or white is an error instead.
    """
    stimuli = build.stimulus_set
    black = _black_level(study)
    face = enlarged(stimuli.mean_face)
    if np.minimum(face - black, 1 - face).min() < _MARGIN:
        message = (
            f"The mean picture itself runs from {face.min():.3f} to {face.max():.3f}. To leave "
            f"room for a stimulus on this screen, it must stay within {black + _MARGIN:.3f} to "
            f"{1 - _MARGIN:.3f}. Lower `contrast` under [stimuli] in study.toml, or crop away any "
            "black or white that all the pictures share."
        )
        if may_refuse:
            raise InputError(message)
        warn(message)
    too_high = {}
    for condition, levels in track(levels_by_condition(rows).items(), "Checking the levels"):
        try:
            shown = [
                ConditionImages(condition, stimuli.mean_face, a) for a in _axes(condition, stimuli)
            ]
        except InputError as error:
            warn(f"No 2AFC session can start yet. {error}")
            break
        limit = min((images.max_level_on_screen(black) for images in shown), default=np.inf)
        if max(levels) > limit:
            too_high[condition] = limit
    if too_high:
        warn(clipping_message(too_high, " on some screens, where no session could start"))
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
    """The axes that a condition shows: one for everyone, or each subject's own.

    The search task's axes are not part of a stimulus set, so there are none to check.
    """
    if condition.classifier == SEARCH:
        return []
    whose = {axis.subject for axis in stimuli.axes if axis.subject} if condition.is_personal else ()
    found = (stimuli.axis(condition.classifier, condition.dataset, who) for who in whose or [""])
    return list(found)


def _black_level(study: StudyFolder) -> float:
    """The screen's lowest relative luminance, or a typical value if no photometer measured it."""
    with suppress(InputError):  # a faulty calibration is reported when a session starts
        calibration = calibration_in_force(study)
        if calibration and calibration.in_cd_m2:
            palette = calibration.palette(study.settings.display.mean_luminance_cd_m2)
            return float(palette.contrasts[0] + 1) / 2
    return USUAL_BLACK

"""The real participant: the tasks' `Person` protocol, implemented with a window and its inputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import chain

import numpy as np

from experiment.calibration.model import Calibration
from experiment.display.geometry import SIDES, Box, resample_area, resample_spectrum
from experiment.display.inputs import ResponseMap, check_distinct, check_known, key_name
from experiment.display.presenter import Presenter, open_presenter
from experiment.display.text import outlined
from experiment.display.window import Picture
from experiment.study.settings import DisplaySettings, TextSettings
from experiment.tasks.person import Answer, Side
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import warn
from stimuli.faces.face_set import SIZE_PX

FEEDBACK_S = 0.6
# If no answer has come this long after the stimulus, outlines show where to touch. Any sooner, they
# could make a brief stimulus harder to see (masking).
TARGETS_AFTER_S = 0.5


class Participant:
    def __init__(self, presenter: Presenter, text: TextSettings, *, pilot: bool) -> None:
        self.presenter, self.record, self._text = presenter, presenter.record, text
        self._settings = presenter.settings
        self._screen, self._layout = presenter.screen, presenter.layout
        self._inputs = presenter.screen.inputs
        self._inputs.double_tap_s = self._settings.double_tap_s
        self._keys = dict(zip(map(key_name, self._settings.response_keys), SIDES, strict=False))

        size_px = self._layout.width_px
        screen, window = self._screen, self._screen.box
        cross = np.full((2 * (size_px // 60) + 6,) * 2, screen.background, np.uint8)
        middle = slice(len(cross) // 2 - 1, len(cross) // 2 + 1)
        cross[middle] = cross[:, middle] = 0
        self._fixation = {Box.around(*window.centre, *cross.shape): cross}
        top = window.part(0.5, 0.03, 1, 0.06)
        self._pilot_mark = screen.text(text.pilot, top, 255) if pilot else {}
        frame = outlined(np.full((size_px + 4, size_px + 4), screen.background, np.uint8))
        centres = (self._layout.face(side).centre for side in SIDES)
        self._frames = {Box.around(*centre, *frame.shape): frame for centre in centres}
        # Successive screens have their buttons in different places, so that a stray second tap
        # cannot press a button on the next screen.
        self._continue = screen.button_row([text.continue_label], 0.92)
        self._ratings = screen.button_row(text.confidence_labels, 0.75)
        self._rating_prompt = screen.text(text.confidence_text, window.part(0.5, 0.55, 0.8, 0.2))
        self._button = cache(screen.button)

    def check(self, name: str, image: Floats, *, single: bool = False) -> None:
        self._contrast(image, name, single=single)

    def _contrast(self, image: Floats, name: str = "a trial", *, single: bool = False) -> Floats:
        """The image as contrasts, at its size on the screen. Refuses an image that would clip."""
        resample = resample_area if single else resample_spectrum
        contrast = resample(2 * image - 1, self._layout.width_px)
        if not self.presenter.palette.spans(contrast):
            raise InputError(
                f"To show {name} takes contrasts from {contrast.min():.4f} to "
                f"{contrast.max():.4f}, and this screen spans only "
                f"{self.presenter.palette.contrasts[0]:.4f} to 1. Lower the level, "
                "raise mean_luminance_cd_m2, or darken the room and calibrate again."
            )
        return contrast

    def choose_side(self, images: Mapping[Side, Floats], plateau_s: float | None = None) -> Answer:
        contrasts = {self._layout.face(side): self._contrast(images[side]) for side in SIDES}
        zones = {self._layout.touch_zone(side): side for side in SIDES}
        return self._ask(contrasts, {}, self._frames, zones, plateau_s)

    def choose_label(self, image: Floats, labels: Mapping[Side, str]) -> Answer:
        zones = {self._layout.class_button(side): side for side in SIDES}
        buttons = {box: self._button(labels[side], box)[box] for box, side in zones.items()}
        contrasts = {self._layout.single_face: self._contrast(image, single=True)}
        return self._ask(contrasts, buttons, buttons, zones)

    def rate_confidence(self) -> int:
        ratings = dict(zip(self._ratings, (1, 2, 3), strict=True))
        keys = {str(rating): rating for rating in ratings.values() if self._keys}
        self._inputs.discard()
        rating = self._screen.choose(
            self._rating_prompt | self._ratings, ResponseMap(ratings, keys)
        )
        self._screen.show({})
        return rating

    def feedback(self, text: str) -> None:
        word = self._screen.text(text, self._screen.box.part(0.5, 0.5, 0.6, 0.15))
        for _ in self._screen.holding(word, FEEDBACK_S):
            self._inputs.discard()

    def read(self, text: str, progress: float | None = None) -> None:
        screen = self._screen
        if self._keys:
            left, right = self._settings.response_keys
            hint = self._text.keys_text.replace("{left}", left).replace("{right}", right)
            text = f"{text}\n\n{hint}"
        page = screen.text(text, screen.box.part(0.5, 0.43, 0.76, 0.66)) | self._pilot_mark
        if progress is not None:
            bar = screen.box.part(0.5, 0.8, 0.5, 0.025)
            empty = np.full((bar.height, bar.width), screen.background, np.uint8)
            page[bar] = outlined(empty, progress)
        for _ in screen.holding(page, 3 * self._settings.double_tap_s):
            self._inputs.discard()
        keys = {"space": True, "return": True}
        screen.choose(page | self._continue, ResponseMap(dict.fromkeys(self._continue, True), keys))
        self._inputs.pause = False
        screen.show({})

    def _ask(
        self,
        images: Mapping[Box, Floats],
        still: Picture,
        targets: Picture,
        zones: dict[Box, Side],
        plateau_s: float | None = None,
    ) -> Answer:
        """Run one trial: fixation, stimulus and answer. A trial paused unanswered starts again.

        `still` is shown unchanged beside the stimulus. If the stimulus ends with no answer,
        `targets` are drawn to show where to touch.
        """
        choices = ResponseMap(zones, self._keys)
        while True:
            for _ in self._screen.holding({**still, **self._fixation}, self._settings.fixation_s):
                if self._inputs.pause:
                    break
            if not self._inputs.pause:
                shown = self.presenter.present(images, still, plateau_s)
                waiting = chain(
                    self._screen.holding(still, TARGETS_AFTER_S), self._screen.holding(targets)
                )
                while not (taken := self._inputs.take(choices)) and not self._inputs.pause:
                    next(waiting)
                if taken:
                    side, time = taken
                    return Answer(side, time - shown.onset, shown.duration_s, shown.dropped_frames)
            self.read(self._text.pause_text)


@contextmanager
def open_participant(
    settings: DisplaySettings,
    text: TextSettings,
    calibration: Calibration | None,
    *,
    windowed: bool,
    pilot: bool,
    seed: int,
) -> Iterator[Participant]:
    check_distinct(settings.response_keys)
    with open_presenter(
        settings, calibration, windowed=windowed, pilot=pilot, seed=seed
    ) as presenter:
        check_known(settings.response_keys)
        participant = Participant(presenter, text, pilot=pilot)
        if not presenter.refresh.vsync:
            warn("This window has no vsync, so frames may tear. See `check-display`.")
        if not pilot and presenter.layout.width_px < SIZE_PX:
            warn(
                f"Pictures are {presenter.layout.width_px} pixels wide, so they lose their "
                "finest detail. Raise width_deg or the viewing distance."
            )
        yield participant

"""The real window, under real clicks and keys, with pixels read from the X server."""

import gc
import json
import os
import signal
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from scipy.signal.windows import tukey

from experiment.display import timing
from experiment.display.checking import FAINT_CONTRASTS
from experiment.tasks.person import SessionStopped
from lab_common.errors import InputError
from tests.display.rig import (
    VirtualClock,
    grab,
    instant_taps,
    key,
    lopsided_stimuli,
    modelled_cd_m2,
    on_screen,
    pair,
    session,
    tap,
)

TRIAL = pair()
FACE = lopsided_stimuli().mean_face


def contrast_of(greys, participant):
    return modelled_cd_m2(greys) / modelled_cd_m2(participant.record["background_grey"]) - 1


def expected(image, size):
    resized = Image.fromarray(np.float32(2 * image - 1)).resize((size, size), Image.BICUBIC)
    return np.asarray(resized)


@on_screen
def test_faces_are_upright_on_their_sides_and_nothing_else_shows():
    stimuli = lopsided_stimuli()
    with session(rise_s=0, plateau_s=0.05) as (participant, watch):
        for male, female in ("left", "right"), ("right", "left"):
            shots = []
            watch.when(watch.stimulus, lambda shots=shots: shots.append(grab()))
            watch.when(watch.blank, lambda: tap(watch.right))
            answer = participant.choose_side(pair(5, male))
            assert answer.side == "right"
            seen = contrast_of(shots[0], participant)
            for side, level in (male, 5), (female, -5):
                box = watch.layout.face(side)
                patch = seen[box.top :, box.left :][: box.height, : box.width]
                wanted = expected(stimuli.stimulus("svm", level), box.width)
                assert abs(patch - wanted).max() < 0.025  # a grey level is 0.012 or more
                assert abs(patch.mean() - wanted.mean()) < 5e-4
                assert abs(patch[[0, -1]].mean()) < 5e-4  # no edge
                patch[:] = 0
            assert not seen.any()
            assert not contrast_of(grab(), participant).any()
        record = json.loads(json.dumps(participant.record))
    assert modelled_cd_m2(record["background_grey"]) == pytest.approx(50, abs=0.35)
    assert record["mean_luminance_cd_m2"] == pytest.approx(50, abs=0.35)
    assert record["width_px"] == round(2 * 57 * np.tan(np.radians(4)) * 800 / 30)
    assert (record["vsync"], record["calibration"]["source"]) == (False, "readings")


@on_screen
def test_frames_show_where_to_click_but_only_well_after_the_faces():
    with session() as (participant, watch):
        shots = []
        watch.when(watch.stimulus)
        watch.when(watch.blank)
        watch.when(lambda: watch.picture, lambda: (shots.append(grab()), tap(watch.left)))
        answer = participant.choose_side(TRIAL)
        box = watch.layout.face("left")
    assert answer.side == "left" and answer.rt_s > answer.duration_s + 0.45
    assert shots[0][box.top - 1, box.left + 50] == 0 < shots[0][box.top + 9, box.left + 50]


@on_screen
def test_contrast_follows_the_papers_envelope_whenever_the_answer_comes():
    clock, gains = VirtualClock(), []
    with session(rise_s=0.5, plateau_s=1) as (participant, watch):
        box = watch.layout.face("left")
        full = expected(lopsided_stimuli().stimulus("svm", 2.5), box.width)

        def look():
            if not watch.fixation():
                seen = contrast_of(grab(box), participant)
                gains.append(np.sum(seen * full) / np.sum(full**2))

        watch.each = look
        watch.after_onset(lambda: tap(watch.left))
        with patch.multiple(timing, perf_counter=clock.now, sleep=clock.sleep):
            answer = participant.choose_side(TRIAL)
    assert gains == pytest.approx(tukey(121, 0.5), abs=0.003)
    assert (answer.side, answer.dropped_frames) == ("left", 0)
    assert answer.duration_s == pytest.approx(2, abs=0.002)


@on_screen
def test_faint_contrasts_survive_eight_bits():
    with session() as (participant, watch):
        presenter, box = participant.presenter, watch.layout.single_face
        errors = []
        for contrast in FAINT_CONTRASTS[::4]:
            presenter.screen.show(
                {box: presenter.palette.dither(np.full((box.height,) * 2, contrast))}
            )
            errors.append(presenter.palette.contrasts[grab(box)].mean() - contrast)
    rounding_rms = 0.012 / np.sqrt(12)
    assert np.sqrt(np.mean(np.square(errors))) < rounding_rms / 300


@on_screen
def test_a_thousand_instant_taps_each_answer_their_own_trial():
    sent, answered = instant_taps(1000)
    assert answered == sent


@on_screen
def test_stray_taps_answer_nothing():
    with session(plateau_s=0.2) as (participant, watch):
        watch.when(watch.fixation, lambda: tap(watch.left))
        watch.when(watch.stimulus, lambda: tap(watch.left))  # while the onset frame goes up
        watch.when(lambda: True, lambda: tap(watch.screen.box.centre, (5, 5)))
        watch.when(watch.blank, lambda: (key("left", "f"), tap(watch.right, watch.left)))
        answer = participant.choose_side(TRIAL)
        assert answer.side == "right"
        assert answer.rt_s > answer.duration_s > 0
        watch.when(watch.blank, lambda: tap(watch.right))  # the left tap above is not kept
        assert participant.choose_side(TRIAL).side == "right"


@on_screen
def test_a_double_tap_counts_once_even_across_trials_and_instructions():
    clock = VirtualClock()
    with (
        session(double_tap_s=0.3) as (participant, watch),
        patch("experiment.display.inputs.perf_counter", clock.now),
    ):

        def tap_after(seconds, point):
            clock.sleep(seconds)
            tap(point)

        watch.when(watch.blank, lambda: tap(watch.left))
        assert participant.choose_side(TRIAL).side == "left"
        watch.after_onset(lambda: tap_after(0.2, watch.left))
        watch.when(watch.blank)
        watch.when(watch.blank, lambda: tap_after(0.2, watch.right))
        assert participant.choose_side(TRIAL).side == "right"

        button = watch.screen.box.part(0.5, 0.92, 0.1, 0.1).centre
        watch.when(lambda: True, lambda: tap_after(1, button))  # before it is shown
        watch.when(watch.buttons, lambda: tap_after(1, watch.left))
        watch.when(watch.buttons)
        watch.when(watch.buttons, lambda: tap_after(1, button))
        participant.read("Take a break.", 0.5)
        assert not watch.script


@on_screen
def test_classification_by_touch_and_by_keys():
    with session(rise_s=0, response_keys=("f", "J"), pilot=True) as (participant, watch):
        buttons = [watch.layout.class_button(side) for side in ("left", "right")]
        shots = []

        def look():
            shots.append([grab(box) for box in (*buttons, watch.layout.single_face)])

        watch.when(watch.stimulus, look)
        watch.when(lambda: True, lambda: tap(watch.screen.box.centre, buttons[1].centre))
        watch.when(watch.buttons, lambda: tap(watch.buttons()[2]))
        answer = participant.choose_label(FACE, {"left": "male", "right": "female"})
        assert (answer.side, participant.rate_confidence()) == ("right", 3)

        watch.when(watch.stimulus, look)
        watch.when(lambda: True, lambda: key("f"))
        watch.when(watch.buttons, lambda: key("2"))
        answer = participant.choose_label(FACE, {"left": "female", "right": "male"})
        assert (answer.side, participant.rate_confidence()) == ("left", 2)

        (male, female, face), (other_left, other_right, _) = shots
        assert (male < 100).sum() < (female < 100).sum()  # the shorter word
        assert np.array_equal([male, female], [other_right, other_left])
        wanted = expected(FACE, len(face))
        assert abs(contrast_of(face, participant) - wanted).max() < 0.03

        watch.after_onset(lambda: key("j"))
        assert participant.choose_side(TRIAL).side == "right"
        watch.when(watch.buttons, lambda: (shots.append(grab()), key("space")))
        participant.read("Hello")
        assert shots[-1][0, 0] == 255  # the pilot's banner


@on_screen
def test_pause_waits_for_the_stimulus_and_repeats_only_an_unanswered_trial():
    with session() as (participant, watch):
        watch.after_onset(lambda: (key("p"), tap(watch.left)))
        assert participant.choose_side(TRIAL).side == "left"
        watch.when(watch.buttons, lambda: tap(*watch.buttons()))
        watch.after_onset(lambda: key("p"))
        watch.when(watch.buttons, lambda: tap(watch.left, *watch.buttons()))
        watch.after_onset(lambda: tap(watch.right))
        assert participant.choose_side(TRIAL).side == "right"
        assert not watch.script


@on_screen
def test_escape_and_signals_keep_an_answer_that_was_given():
    stops = [lambda n=n: os.kill(os.getpid(), n) for n in (signal.SIGINT, signal.SIGTERM)]
    handler = signal.getsignal(signal.SIGINT)
    for stop in lambda: key("Escape"), *stops:
        with session() as (participant, watch):
            watch.when(watch.stimulus, stop)
            watch.when(lambda: True, lambda: tap(watch.left))
            assert participant.choose_side(TRIAL).side == "left"
            assert watch.blank()
            with pytest.raises(SessionStopped):
                participant.choose_side(TRIAL)
            with pytest.raises(SessionStopped):
                participant.read("Never seen")
    assert signal.getsignal(signal.SIGINT) is handler


@on_screen
def test_no_file_is_written_and_no_garbage_collected_under_a_stimulus():
    import resource

    writes, collecting = [], []
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    before = signal.signal(signal.SIGXFSZ, lambda *_: writes.append(1))
    with session(plateau_s=0.3) as (participant, watch):
        watch.each = lambda: watch.stimulus() and collecting.append(gc.isenabled())
        watch.after_onset(lambda: (key("x"), tap(watch.left)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # any write now raises a signal
        try:
            participant.choose_side(TRIAL)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, before)
    assert collecting
    assert not any(collecting)
    assert not writes
    assert gc.isenabled()


@on_screen
def test_what_the_screen_cannot_show_is_refused_before_any_trial():
    for settings, cause in (
        ({"screen": 1}, "no screen 1"),
        ({"viewing_distance_cm": 100}, "does not suit a window of 800 x 600"),
        ({"response_keys": ("f", "escape")}, "reserved"),
        ({"response_keys": ("hash", "pound")}, "'hash' is unknown"),  # one key, by two names
        ({"response_keys": ("motion_left", "right")}, "'motion_left' is unknown"),
        ({}, "face 007 takes contrasts from -1.000"),
    ):
        with pytest.raises(InputError, match=cause), session(**settings) as (participant, _):
            participant.check("the face 007", np.zeros((256, 256)), single=True)

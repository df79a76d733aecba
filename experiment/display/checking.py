"""`check-display`: what this computer really does with a stimulus, in plain words."""

import numpy as np

from experiment.display.calibrating import calibration_in_force
from experiment.display.geometry import SIDES
from experiment.display.presenter import Presenter, open_presenter
from experiment.study.folder import StudyFolder
from experiment.tasks.person import SessionStopped
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.notices import track

FAINT_CONTRASTS = np.linspace(0, 0.03, 121)
_SHOWINGS = 3


def check_display(study: StudyFolder, *, windowed: bool) -> list[str]:
    calibration = calibration_in_force(study)
    with open_presenter(
        study.settings.display, calibration, windowed=windowed, pilot=True
    ) as presenter:
        try:
            return [*_set_up(presenter), *_timing(presenter), *_precision(presenter)]
        except SessionStopped:
            raise InputError("Stopped before the check was done.") from None


def _set_up(presenter: Presenter) -> list[str]:
    record, layout = presenter.record, presenter.layout
    mean = record["mean_luminance_cd_m2"]
    background = f"{mean:.1f} cd/m²" if mean else "half of white"
    guess = "" if record["geometry"] == "measured" else " WARNING: the screen's size is assumed."
    return [
        f"Screen: {presenter.screen.place}, drawn by {record['renderer']}.",
        f"Calibration: {record['calibration']['summary']}",
        f"Background: grey level {record['background_grey']}, {background}.",
        f"Pictures: {record['width_deg']:.2f}° ({layout.width_px} px) wide, with centres "
        f"{record['separation_deg']:.2f}° apart.{guess}",
    ]


def _timing(presenter: Presenter) -> list[str]:
    size_px, refresh = presenter.layout.width_px, presenter.refresh
    noise = np.random.default_rng(0).uniform(-0.4, 0.4, (size_px, size_px)).astype(np.float32)
    images = {presenter.layout.face(side): noise for side in SIDES}
    showings = []
    for _ in track(range(_SHOWINGS), "Timing frames"):
        showings.append(presenter.present(images, {}))
        presenter.screen.stop.check()
    costs_s = [cost for showing in showings for cost in showing.frame_costs_s] or [0]
    cost_s = np.quantile(costs_s, 0.99)
    dropped = sum(s.dropped_frames for s in showings)
    return [
        f"Refresh: {refresh.hz:.1f} Hz, with vsync."
        if refresh.vsync
        else f"Refresh: WARNING: no vsync, so frames are paced at {refresh.hz:g} Hz and may tear. "
        "Turn on vsync, and off variable refresh, in the graphics driver, and use full screen.",
        f"Frame cost: 99% of frames took under {1000 * cost_s:.1f} ms to prepare, "
        f"{cost_s * refresh.hz:.0%} of a frame. "
        + ("That is ample." if cost_s * refresh.hz <= 0.5 else "WARNING: that leaves little room."),
        f"Dropped frames: WARNING: {dropped} in {_SHOWINGS} stimuli. Close other programs."
        if dropped
        else f"Dropped frames: none in {_SHOWINGS} stimuli.",
    ]


def read_back_errors(presenter: Presenter) -> tuple[Floats, bool]:
    """Test whether faint contrasts are drawn accurately, by reading them from the graphics card.

    Returns the error in the mean contrast of each test patch, and whether every pixel came back
    unchanged.
    """
    box, palette = presenter.layout.single_face, presenter.palette
    errors, unchanged = [], True
    for contrast in FAINT_CONTRASTS:
        sent = palette.dither(np.full((box.height, box.width), contrast, np.float32))
        presenter.screen.draw({box: sent})
        presenter.screen.stop.check()
        found = presenter.screen.read_back(box)
        unchanged &= np.array_equal(sent, found)
        errors.append(palette.contrasts[found].mean() - contrast)
    return np.array(errors), unchanged


def _precision(presenter: Presenter) -> list[str]:
    errors, unchanged = read_back_errors(presenter)
    step = presenter.palette.contrasts[presenter.palette.background + 1]
    return [
        f"Luminance precision: one grey level is a contrast of {step:.2%}. Dithered, a patch's "
        f"mean contrast is right to {np.sqrt(np.mean(errors**2)):.4%} (RMS), if the screen "
        "follows its calibration.",
        "Pixels: read back from the graphics card exactly as they were sent."
        if unchanged
        else "Pixels: WARNING: the graphics card alters them. Turn off forced anti-aliasing, "
        "scaling and colour management in its driver.",
    ]

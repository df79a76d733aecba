"""Luminance precision, frame cost, resampling and taps, on a virtual screen of 1920 x 1080.

Needs Xvfb. Takes about two minutes.
"""

import os
import sys
from pathlib import Path
from time import perf_counter, thread_time
from unittest.mock import patch

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from experiment.calibration.palette import GREYS
from experiment.display.checking import FAINT_CONTRASTS
from experiment.display.geometry import SIDES, Box, resample_area, resample_spectrum
from experiment.display.presenter import open_presenter
from experiment.study.settings import DisplaySettings
from tests.display.rig import grab, instant_taps, virtual_screen

GAMMA = 2.2
LIGHT = (GREYS / 255) ** GAMMA
NOISE = np.random.default_rng(0).normal(size=(256, 256))


def table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def opened(**settings):
    """Uncalibrated, the presenter assumes gamma 2.2, which is also the modelled screen's."""
    return open_presenter(DisplaySettings(**settings), None, windowed=False, pilot=True)


def precision():
    with opened() as presenter:
        from psychopy import visual

        screen, mean = presenter.screen, LIGHT[presenter.palette.background]
        box = Box.around(*screen.box.centre, 256, 256)
        stock = visual.ImageStim(screen.window, np.zeros((256, 256)), units="pix", size=256)

        def ours(contrast):
            screen.show({box: presenter.palette.dither(np.float32(contrast))})
            return LIGHT[grab(box)] / mean - 1

        def stock_with_ideal_ramp(contrast):
            # The ramp comes after the frame buffer, and makes luminance proportional to grey.
            stock.image = contrast[::-1].copy()
            stock.draw()
            screen.window.flip()
            return grab(box) / 127.5 - 1

        def stock_with_inverse_gamma(contrast):
            greys = stock_with_ideal_ramp(2 * (mean * (1 + contrast)) ** (1 / GAMMA) - 1)
            return ((greys + 1) / 2) ** GAMMA / mean - 1

        paths = {
            "Stock `ImageStim`, ideal gamma ramp": stock_with_ideal_ramp,
            "Stock `ImageStim`, inverse gamma in software": stock_with_inverse_gamma,
            "decision-images": ours,
        }
        axis, rows, errors = NOISE / np.linalg.norm(NOISE), [], []
        for name, show in paths.items():
            means = np.array([show(np.full((256, 256), c)).mean() for c in FAINT_CONTRASTS])
            errors.append(np.sqrt(np.mean((means - FAINT_CONTRASTS) ** 2)))
            level = np.mean([np.sum(show(2 * 0.05 * axis) * axis) / 2 for _ in range(60)])
            ratio = f"1/{errors[0] / errors[-1]:.3g}"
            rows.append([name, f"{errors[-1]:.1e}", ratio, len(set(means)), f"{level:.4f}"])
    table(["Path", "RMS error (contrast)", "Of stock", "Distinct means", "λ = 0.05 shown as"], rows)


def frame_cost():
    rows = []
    for width_deg in 8, 12, 16:
        with opened(width_deg=width_deg, separation_deg=width_deg + 2) as presenter:
            size_px = presenter.layout.width_px
            images = {
                presenter.layout.face(s): resample_spectrum(0.2 * NOISE, size_px) for s in SIDES
            }
            # CPU time leaves out the moments when another program had the core.
            for name, clock in ("wall", perf_counter), ("CPU", thread_time):
                with patch("experiment.display.presenter.perf_counter", clock):
                    costs_s = [
                        s for _ in range(8) for s in presenter.present(images, {}).frame_costs_s
                    ]
                median, p99 = np.quantile(costs_s, [0.5, 0.99])
                figures = f"{1000 * median:.2f}", f"{1000 * p99:.2f}", f"{p99 * 60:.0%}"
                rows.append([f"{width_deg}° ({size_px} px)", name, len(costs_s), *figures])
    table(["Faces", "Clock", "Frames", "Median (ms)", "99% (ms)", "Of a 60 Hz frame"], rows)
    print(f"Load average: {os.getloadavg()[0]:.1f}\n")


def resampling():
    smooth = np.tile(np.cos((np.arange(256) + 0.5) * np.pi / 16), (256, 1))

    def bilinear(image, size_px):
        return Image.fromarray(np.float32(image)).resize((size_px, size_px), Image.BILINEAR)

    methods = {
        "Bilinear": bilinear,
        "By area (single faces)": resample_area,
        "By spectrum (pairs)": resample_spectrum,
    }
    rows = [
        [name, *(f"{np.std(method(image, 304)) / image.std():.3f}" for image in (smooth, NOISE))]
        for name, method in methods.items()
    ]
    table(["RMS contrast kept, 256 to 304 px", "8 cycles per image", "White noise"], rows)


def taps():
    sent, answered = instant_taps(1000)
    wrong = sum(one != other for one, other in zip(sent, answered, strict=True))
    table(["Instant taps", "Answered", "Wrong side"], [[len(sent), len(answered), wrong]])


if __name__ == "__main__":
    with virtual_screen("1920x1080") as os.environ["DISPLAY"]:
        for benchmark in precision, frame_cost, resampling, taps:
            benchmark()

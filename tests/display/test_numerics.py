import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.signal.windows import tukey

from experiment.calibration.gamma import power_law
from experiment.calibration.palette import GREYS, Palette
from experiment.display import timing
from experiment.display.geometry import Box, Layout, resample_area, resample_spectrum, to_deg, to_px
from experiment.display.text import check_font, draw_text
from experiment.display.timing import raised_cosine
from experiment.study.settings import DisplaySettings
from lab_common.errors import InputError
from tests.display.rig import VirtualClock, modelled_cd_m2


def test_the_envelope_is_a_tukey_window():
    ours = [raised_cosine(t, rise_s=0.5, plateau_s=1) for t in np.linspace(0, 2, 241)]
    assert ours == pytest.approx(tukey(241, 0.5))
    assert [raised_cosine(t, rise_s=0, plateau_s=1) for t in (-1, 0.5, 2)] == [0, 1, 0]


@given(st.floats(-0.9, 1), st.floats(0, 1), st.floats(10, 59))
def test_a_dithered_patch_has_the_intended_luminance(contrast, envelope, mean):
    palette = Palette(modelled_cd_m2(GREYS), mean)
    greys = palette.dither(np.full((128, 128), contrast, np.float32), envelope)
    assert modelled_cd_m2(greys).mean() / palette.mean - 1 == pytest.approx(
        contrast * envelope, abs=2e-5
    )
    assert np.ptp(greys) <= 1


def test_no_contrast_is_exactly_the_background():
    palette = Palette(modelled_cd_m2(GREYS), 50)
    assert (palette.dither(np.zeros((512, 512), np.float32)) == palette.background).all()
    assert (palette.dither(np.ones((512, 512), np.float32), 0) == palette.background).all()


def test_each_pixel_averages_to_its_own_luminance_over_frames():
    palette = Palette(power_law(2.2), 0.5)
    faint = np.random.default_rng(0).normal(0, 0.001, (16, 16))  # a tenth of a grey level
    frames = palette.contrasts[[palette.dither(faint) for _ in range(4000)]]
    assert np.std(frames.mean(axis=0) - faint) < 1e-4
    noise = frames - faint
    for one, other in (noise[1:], noise[:-1]), (noise[..., 1:], noise[..., :-1]):
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 0.05


def test_the_black_level_limits_contrast():
    palette = Palette(power_law(2.2, 5, 120), 50)
    assert palette.spans(np.array([-0.89, 1]))
    assert not palette.spans(np.array([-0.91]))
    assert not palette.spans(np.array([1.01]))


@given(st.integers(32, 600))
def test_resampling_keeps_the_mean(size):
    image = np.random.default_rng(size).choice([-0.98, 0.98], (256, 256))
    by_area, by_spectrum = resample_area(image, size), resample_spectrum(image, size)
    for resampled in by_area, by_spectrum:
        assert resampled.shape == (size, size)
        assert resampled.mean() == pytest.approx(image.mean(), abs=1e-6)
    assert abs(by_area).max() <= 0.98 + 1e-6
    if size >= 256:  # even the finest grain keeps its energy
        assert by_spectrum.std() == pytest.approx(image.std(), rel=1e-4)


@pytest.mark.parametrize("resample", [resample_area, resample_spectrum])
def test_resampling_moves_nothing(resample):
    def pattern(size):
        y, x = (np.mgrid[:size, :size] + 0.5) / size
        return np.exp(-((x - 0.3) ** 2 + (y - 0.6) ** 2) * 80)

    assert resample(pattern(256), 304) == pytest.approx(pattern(304), abs=0.01)
    assert resample(pattern(256), 256) == pytest.approx(pattern(256), abs=1e-6)


def test_a_centimetre_at_57_cm_is_a_degree():
    assert to_px(1, distance_px=5729) == 100
    assert to_deg(2000, distance_px=1000) == pytest.approx(90)


@given(st.integers(32, 500), st.integers(1, 900))
def test_faces_and_zones_are_mirror_images_with_a_gap(width, gap):
    layout = Layout(Box(0, 0, 1920, 1080), width, width + gap)
    assert layout.fits
    for place in layout.face, layout.touch_zone, layout.class_button:
        left, right = place("left"), place("right")
        assert abs(left.left - (1920 - right.left - right.width)) <= 1
        assert right.left - left.left - left.width >= min(gap, width)


@pytest.mark.parametrize(
    "bad",
    [
        {"width_deg": 12},
        {"rise_s": 0, "plateau_s": 0},
        {"response_keys": ["f"]},
        {"response_keys": ["f", "F"]},
    ],
)
def test_settings_that_cannot_work_are_refused(bad):
    with pytest.raises(ValidationError):
        DisplaySettings(**bad)


@pytest.fixture
def clock(monkeypatch):
    clock = VirtualClock()
    monkeypatch.setattr(timing, "perf_counter", clock.now)
    monkeypatch.setattr(timing, "sleep", clock.sleep)
    return clock


def synced(clock, hz, jitter_s=0):
    rng = np.random.default_rng(0)

    def flip():
        clock.time = (np.floor(clock.time * hz + 1e-6) + 1) / hz + rng.uniform(0, jitter_s)

    return flip


@pytest.mark.parametrize("hz", [30, 59.94, 75, 144, 240])
def test_vsync_and_its_rate_are_found(clock, hz):
    refresh = timing.measure_refresh(synced(clock, hz, jitter_s=2e-4))
    assert refresh.vsync
    assert refresh.hz == pytest.approx(hz, rel=0.003)


@pytest.mark.parametrize("flip_s", [1 / 1200, 1 / 60])
def test_a_renderer_is_not_taken_for_vsync_at_any_speed(clock, flip_s):
    assert timing.measure_refresh(lambda: clock.sleep(flip_s)) == timing.Refresh(60, False)


# The slow frame takes 3.7 periods. With vsync it waits for the fourth; without, it goes up at once.
@pytest.mark.parametrize(
    ("vsync", "stall_s", "dropped"),
    [(True, 0, 0), (False, 0, 0), (True, 0.051, 3), (False, 0.051, 2)],
)
def test_a_stall_drops_frames_but_does_not_stretch_the_stimulus(clock, vsync, stall_s, dropped):
    flip = synced(clock, 60) if vsync else lambda: clock.sleep(0.002)
    pacer, times = timing.Pacer(timing.Refresh(60, vsync), flip, lambda: None), []
    while (t_s := pacer.next_s()) < 1.99:
        times.append(t_s)
        clock.sleep(0.01 + stall_s * (len(times) == 50))
        pacer.flip()
    pacer.flip()
    assert pacer.duration_s == pytest.approx(2, abs=0.002)
    assert pacer.dropped_frames == dropped == 119 - len(times)


def ink(text, box=Box(0, 0, 400, 200)):  # noqa: B008
    return draw_text(text, box, size_px=30, paper=186, family="DejaVu Sans") < 100


def test_right_to_left_text_is_ordered_and_joined():
    # Lamed comes first and is the tall letter, so in Hebrew order the right half is the taller.
    drawn = ink("לםםם")
    assert np.flatnonzero(drawn[np.flatnonzero(drawn.any(axis=1))[0]]).min() > 200
    columns = np.flatnonzero(ink("سسسس").any(axis=0))
    assert (np.diff(columns) == 1).all()


@pytest.mark.parametrize("text", ["word " * 150, "W" * 40, "$a$ \\frac{ $", "line\n" * 15])
def test_any_text_stays_inside_its_box(text):
    drawn = draw_text(text, Box(0, 0, 400, 200), size_px=30, paper=186, family="DejaVu Sans")
    assert drawn.shape == (200, 400)
    assert drawn.min() < 150
    assert (drawn[[0, -1]] == 186).all()
    assert (drawn[:, [0, -1]] == 186).all()


def test_missing_fonts_and_characters_are_named(capsys):
    assert (ink("a\U000f0001") == ink("a?")).all()
    assert "No installed font" in capsys.readouterr().err
    with pytest.raises(InputError, match="not installed"):
        check_font("DejaVu Snas")

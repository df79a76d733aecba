import json
import os
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from decision_images import Study
from decision_images.cli import display as commands
from experiment.calibration import sources
from experiment.calibration.gamma import gamma_by_eye, power_law, smooth
from experiment.calibration.model import ScreenIdentity
from experiment.calibration.palette import GREYS
from experiment.calibration.store import load_calibration, save_calibration
from experiment.display import calibrating, measuring
from experiment.display.geometry import Box
from experiment.display.presenter import open_presenter
from experiment.display.systems import computer_name
from experiment.display.window import NoScreen, find_screen, open_screen
from experiment.study.folder import create_study, open_study
from experiment.study.settings import DisplaySettings
from lab_common.errors import InputError
from tests.display.rig import (
    GEOMETRY,
    grab,
    key,
    modelled_calibration,
    modelled_cd_m2,
    on_screen,
    tap,
)

STEPS = measuring.MEASURED_GREYS
GOOD = modelled_cd_m2(STEPS).round(2)
HERE = Path(__file__).parent
BOOTHS = [
    ScreenIdentity(computer=computer, screen=screen, resolution=(800, 600))
    for computer, screen in (("a", 0), ("a", 1), ("b", 0))
]


def s_shaped(greys):
    x = np.asarray(greys) / 255
    return 0.2 + 150 * (x - 0.04 * np.sin(2 * np.pi * x) * x) ** 2.1


@given(st.integers(0, 10**6), st.sampled_from([modelled_cd_m2, s_shaped]), st.sampled_from([9, 18]))
def test_noisy_readings_linearise_a_screen_that_is_no_power_law(seed, screen, size):
    greys = np.linspace(0, 255, size).round()
    noisy = (screen(greys) * np.random.default_rng(seed).normal(1, 0.003, size)).round(2)
    palette = sources.from_readings(greys, noisy, "readings").palette(50)
    true = screen(GREYS) / screen(palette.background) - 1
    assert abs(palette.contrasts - true)[true <= 1].max() < 0.025
    assert screen(palette.background) == pytest.approx(50, rel=0.015)


def changed(grey, reading):
    return np.where(grey == STEPS, reading, GOOD)


@pytest.mark.parametrize(
    ("greys", "readings", "cause"),
    [
        (STEPS[::4], GOOD[::4], "only 5 grey levels"),
        (STEPS / 255, GOOD, "scale of 0 to 255"),
        (np.delete(STEPS, range(4, 9)), np.delete(GOOD, range(4, 9)), "between grey 45 and 135"),
        (STEPS, changed(0, -0.1), "negative"),
        (STEPS, changed(150, 3.68), "falls from .* to 3.68 at grey 150"),
        (STEPS, changed(150, 43), "43 at grey 150 is out of line"),
        (STEPS, changed(255, 1200), "out of line"),
        (STEPS, GOOD[::-1], "falls"),
        (np.r_[STEPS, STEPS], np.r_[GOOD, GOOD * 1.08], "at grey 255 disagree"),
        (STEPS, GOOD / 120, "cd/m²"),
        (STEPS, GOOD * 0 + 50, "Darken the room"),
        (STEPS, GOOD * 0, "cd/m²"),
        (STEPS, np.minimum(GOOD, 90), "stops rising"),
    ],
)
def test_readings_that_cannot_be_right_are_refused(greys, readings, cause):
    with pytest.raises(InputError, match=cause):
        smooth(greys, readings)


def test_repeats_are_averaged_in_any_order():
    twice = smooth(np.r_[STEPS[::-1], STEPS], np.r_[GOOD[::-1] * 1.01, GOOD * 0.99])
    assert twice.luminances == pytest.approx(smooth(STEPS, GOOD).luminances)


def test_ramps_of_different_colours_are_not_averaged():
    with pytest.raises(InputError, match=r"by_channel.csv: .* 255 disagree: .* 16.4 to 220.4"):
        sources.from_file(HERE / "readings_by_channel.csv")


def test_a_column_for_each_repeat_with_a_gap_and_levels_up_to_one(capsys):
    calibration = sources.from_file(HERE / "readings_wide.csv")
    assert calibration.luminances == pytest.approx(power_law(2.2, 0.4, 120.4), abs=0.1)
    assert len(calibration.readings) == 26
    assert "lum3 has no reading in 1 of 9 rows" in capsys.readouterr().err


def test_other_shapes_of_readings_table(tmp_path):
    def read(header, greys):
        rows = [f"{grey},{reading}" for grey, reading in zip(greys, GOOD, strict=False)]
        (tmp_path / "r.csv").write_text("\n".join([header, *rows]), "utf-8")
        return sources.from_file(tmp_path / "r.csv").luminances

    wanted = smooth(STEPS, GOOD).luminances
    assert read("Level,Luminance (cd/m²)", STEPS / 127.5 - 1) == pytest.approx(wanted)
    with pytest.raises(InputError, match=r"no column 'luminance'.* grey, red"):
        read("grey,red", STEPS)
    with pytest.raises(InputError, match="only 0 grey levels"):
        read("grey,luminance", [])


def test_matches_by_eye_that_disagree_are_refused():
    assert gamma_by_eye([(0, 255, 186), (0, 186, 136)])[0] == pytest.approx(2.2, abs=0.02)
    for matches in [(0, 255, 128), (0, 128, 100)], [(0, 255, 255)], [(0, 0, 0)]:
        with pytest.raises(InputError, match="disagree"):
            gamma_by_eye(matches)


def made_for(place, gamma, year=2030):
    made = datetime(year, 1, 1, tzinfo=UTC)
    return sources.from_gamma(gamma).model_copy(update={"place": place, "made": made})


@given(st.lists(st.tuples(st.sampled_from(BOOTHS), st.integers(1990, 2040)), max_size=6))
def test_each_screen_has_its_own_latest_calibration_whatever_the_clock_did(tmp_path_factory, made):
    folder, latest = tmp_path_factory.mktemp("calibration"), {}
    for number, (place, year) in enumerate(made):
        latest[place] = made_for(place, 2 + number / 10, year)
        save_calibration(latest[place], folder)
    assert len(list(folder.iterdir())) == len(made)
    for place in BOOTHS:
        assert load_calibration(folder, place) == latest.get(place)


def test_another_booths_calibration_is_not_in_force_here(tmp_path):
    study, here = (
        open_study(tmp_path),
        ScreenIdentity(computer=computer_name(), screen=0, resolution=None),
    )
    save_calibration(made_for(here, 2.1), study.calibration_folder)
    save_calibration(made_for(BOOTHS[0], 2.4), study.calibration_folder)
    assert calibrating.calibration_in_force(study).gamma == 2.1


def test_a_damaged_calibration_never_revives_an_older_one(tmp_path):
    save_calibration(made_for(BOOTHS[0], 2), tmp_path)
    path = save_calibration(made_for(BOOTHS[0], 2.1), tmp_path)
    path.write_text(path.read_text("utf-8")[:200])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        load_calibration(tmp_path, BOOTHS[0])
    save_calibration(made_for(BOOTHS[0], 2.2), tmp_path)
    assert load_calibration(tmp_path, BOOTHS[0]).gamma == 2.2


def test_a_format_1_calibration_is_in_force_until_there_is_another(shared, tmp_path):
    with tarfile.open(shared / "released" / "format-1.tar.xz") as archive:
        (name,) = (n for n in archive.getnames() if "calibration/" in n and n.endswith(".json"))
        (tmp_path / Path(name).name).write_bytes(archive.extractfile(name).read())
    place = ScreenIdentity(computer="vm", screen=0, resolution=(1280, 720))
    assert load_calibration(tmp_path, place).place.covers(place)
    save_calibration(made_for(place, 1.9, year=2001), tmp_path)
    assert load_calibration(tmp_path, place).gamma == 1.9


def test_calibrate_says_when_the_background_moves(tmp_path, capsys, monkeypatch):
    def warnings(**source):
        Study(tmp_path).calibrate(**source)
        return " ".join(capsys.readouterr().err.split())

    def readings(white):
        rows = [f"{grey},{lum}" for grey, lum in enumerate(power_law(2.2, 0.3, white))]
        (tmp_path / "r.csv").write_text("\n".join(["grey,luminance", *rows[::15]]))
        return str(tmp_path / "r.csv")

    monkeypatch.setattr(calibrating, "find_screen", Mock(side_effect=NoScreen))
    monkeypatch.setattr(calibrating, "plot_calibration", Mock())
    assert not warnings(readings=readings(250))
    assert not warnings(readings=readings(300))  # other grey levels, but the same light
    assert "level 113 to 186, and from about 50 to 150 cd/m²" in warnings(gamma=2.2)
    assert not warnings(gamma=2.25)
    assert "from grey level 187 to 164." in warnings(gamma=1.58)
    assert "from about 114 to 50 cd/m²" in warnings(readings=readings(300))
    for sources_given in {}, {"gamma": 2.2, "monitor": "lab"}:
        with pytest.raises(InputError, match="only one"):
            warnings(**sources_given)


def test_a_real_session_is_refused_before_any_window_opens():
    for settings, calibration, cause in (
        (GEOMETRY, None, "not calibrated.*decision-images calibrate"),
        ({}, modelled_calibration(), "screen_width_cm"),
    ):
        opening = open_presenter(
            DisplaySettings(**settings), calibration, windowed=True, pilot=False
        )
        with pytest.raises(InputError, match=cause), opening:
            pass
    with pytest.raises(InputError, match=r"0\.30 to 120\.0 cd/m²"):
        modelled_calibration().palette(61)


def test_no_screen_is_a_plain_error_and_psychopy_waits_for_a_window(tmp_path):
    code = (
        "import sys, run_experiment, experiment.display.participant, experiment.display.dialog\n"
        "assert 'psychopy' not in sys.modules\n"
        "try: run_experiment.main(['calibrate', '--gamma', '2.4', '--study', sys.argv[1]])\n"
        "except SystemExit: run_experiment.main(['check-display', '--study', sys.argv[1]])"
    )
    if sys.platform != "linux":
        pytest.skip("only on Linux can the screen be taken away")
    environment = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path],
        env=environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.stderr.startswith("Error: No window can open here"), done.stderr
    assert "cd/m² and the black level are unknown" in done.stdout
    assert calibrating.calibration_in_force(open_study(tmp_path)).luminances == tuple(
        power_law(2.4)
    )


@on_screen
def test_a_calibration_from_another_screen_serves_no_session():
    here = find_screen(0)
    for other in {"resolution": (1920, 1080)}, {"computer": "other"}, {"screen": 1}:
        foreign = modelled_calibration().model_copy(
            update={"place": ScreenIdentity(**dict(here) | other)}
        )
        opening = open_presenter(DisplaySettings(**GEOMETRY), foreign, windowed=False, pilot=False)
        with pytest.raises(InputError, match="was made on screen"), opening:
            pass
    with open_presenter(DisplaySettings(), foreign, windowed=True, pilot=True) as presenter:
        record = presenter.record
    assert (record["calibration"]["source"], record["geometry"]) == ("assumed", "nominal")
    assert (record["mean_luminance_cd_m2"], record["windowed"]) == (None, True)


@on_screen
def test_a_readings_file_then_check_display(tmp_path):
    rows = "".join(f"{g:g};{r:.2f}\r\n" for g, r in zip(STEPS, GOOD, strict=True))
    (tmp_path / "r.csv").write_text("Gray level;Luminance\r\n" + rows.replace(".", ","))
    (tmp_path / "study.toml").write_text("[display]\nrise_s = 0.03\nplateau_s = 0.03")
    with patch.object(commands, "say") as say:
        commands.calibrate(readings=tmp_path / "r.csv", study=tmp_path)
        commands.check_display(study=tmp_path)
    printed = say.call_args[0][0]
    for finding in "0.30 to 120.0 cd/m²", "no vsync", "Frame cost", "exactly as they were sent":
        assert finding in printed
    (record,) = (tmp_path / "calibration").glob("*.json")
    assert json.loads(record.read_text())["place"]["resolution"] == [800, 600]
    assert record.with_suffix(".png").exists()


def with_modelled_photometer(folder):
    """Type what a photometer would read off the X server's pixels, with one slip put right."""
    with open_screen(DisplaySettings(), find_screen(0), 186, windowed=False) as screen:
        spot, choose, patches, typed = (
            screen.box.part(0.5, 0.45, 0.2, 0.2),
            screen.choose,
            count(),
            [],
        )
        slip = {2: ["9", "Return"], 3: ["BackSpace", "BackSpace"]}

        def look_then_choose(picture, choices):
            if not typed:
                screen.show(picture)
                number = next(patches)
                reading = f"{modelled_cd_m2(grab(spot)).mean():.4g}"
                typed.extend(
                    slip.get(number, [*(c.replace(".", "period") for c in reading), "Return"])
                )
                key(*typed)
            typed.pop()
            return choose(picture, choices)

        screen.choose = look_then_choose
        return measuring.with_photometer(screen, folder)


@on_screen
def test_typed_photometer_readings_are_fitted_and_verified(tmp_path):
    calibration = with_modelled_photometer(tmp_path)
    assert calibration.luminances == pytest.approx(modelled_cd_m2(GREYS), abs=0.1)
    assert len(calibration.verification) == 7
    assert calibration.verification_error < 0.002
    (kept,) = tmp_path.glob("*_readings.csv")
    assert sources.from_file(kept).luminances == calibration.luminances


def test_a_screen_that_drifts_fails_verification_and_the_readings_are_kept(tmp_path, monkeypatch):
    def photometer(_screen, patches, step):
        gain = 1.06 if step == "Verifying" else 1
        return [gain * modelled_cd_m2(patch).mean() for patch in patches]

    monkeypatch.setattr(measuring, "_typed_readings", photometer)
    with pytest.raises(InputError, match=r"A patch meant to be .* warm up.*_readings.csv"):
        measuring.with_photometer(SimpleNamespace(box=Box(0, 0, 80, 60)), tmp_path)


def with_modelled_eye(gamma, panel_rows=600):
    """The panel may have fewer rows than the picture, which is then shrunk to fit it."""
    with open_screen(DisplaySettings(), find_screen(0), 186, windowed=False) as screen:
        choose, light = screen.choose, power_law(gamma)

        def adjust_then_choose(picture, choices):
            screen.show(picture)
            seen = np.array(Image.fromarray(grab()).resize((800, panel_rows), Image.BILINEAR))
            rows = np.array([128, 208, 270]) * panel_rows // 600
            stripes, square = light[seen[rows[0] : rows[1], 400]].mean(), int(seen[rows[2], 400])
            away = int(np.argmin(abs(light - stripes))) - square
            if abs(away) >= 5:
                key("Right" if away > 0 else "Left")
            else:
                tap(list(choices.zones)[1 + np.sign(away)].centre)
            return choose(picture, choices)

        screen.choose = adjust_then_choose
        return measuring.by_eye(screen)


@on_screen
def test_a_modelled_eye_recovers_gamma_but_not_on_a_scaled_screen():
    calibration = with_modelled_eye(2.4)
    assert calibration.gamma == pytest.approx(2.4, abs=0.05)
    assert not calibration.in_cd_m2
    with pytest.raises(InputError, match="being rescaled"):
        with_modelled_eye(2.2, panel_rows=533)  # as a MacBook shrinks 1800 rows to 1600


@on_screen
def test_psychopy_monitors_are_imported():
    from psychopy import monitors

    def saved(name, **entries):
        monitor = monitors.Monitor(name)
        for entry, value in entries.items():
            getattr(monitor, f"set{entry}")(value)
        monitor.save()
        return calibrating.from_monitor(name)

    raw = saved("raw", LevelsPre=STEPS, LumsPre=np.outer([1, 0.2, 0.7, 0.1], GOOD))
    assert raw.luminances == pytest.approx(smooth(STEPS, GOOD).luminances)
    grid = np.tile([0.5, 110, 2.1, np.nan, np.nan, np.nan], (4, 1))
    fitted = saved("fitted", GammaGrid=grid, LineariseMethod=2)
    wanted = monitors.gammaFun(GREYS, 0.5, 110, 2.1, eq=2)
    assert fitted.luminances == pytest.approx(wanted, rel=0.005)
    assert fitted.fit_error is None
    assert saved("plain", Gamma=2.3).luminances == pytest.approx(power_law(2.3))
    with pytest.raises(InputError, match="no readings and no gamma"):
        saved("blank")
    with pytest.raises(InputError, match="Did you mean 'plain'"):
        calibrating.from_monitor("plane")


@on_screen
def test_psychopys_readings_hold_only_under_a_linear_gamma_table():
    from psychopy.visual.backends.pygletbackend import PygletBackend

    def start(calibration, ramp=None):
        reads_the_card = PygletBackend.getGammaRamp
        table = reads_the_card if ramp is None else lambda _: np.tile(ramp, (3, 1))
        settings = DisplaySettings(**GEOMETRY)
        with (
            patch.object(PygletBackend, "getGammaRamp", table),
            open_presenter(settings, calibration, windowed=False, pilot=False),
        ):
            pass

    imported = sources.from_readings(STEPS, GOOD, "psychopy")
    profiled = np.linspace(0, 1, 1024) ** 1.1
    with pytest.raises(InputError, match="desktop's is not linear"):
        start(imported, profiled)
    start(imported)  # a virtual screen has no table
    start(imported, np.arange(1, 257) / 256)  # PsychoPy's own, on a Mac
    start(imported, np.arange(256) * 257 / 255)  # how it reads a linear one on Windows
    start(imported.model_copy(update={"verification": ((50, 50),)}), profiled)
    start(imported.model_copy(update={"source": "photometer"}), profiled)


@on_screen
def test_an_imported_calibration_is_verified_on_the_screen(tmp_path):
    create_study(tmp_path)
    study = open_study(tmp_path)

    def verify(gamma):
        """The photometer sees a screen whose gamma table raises its input to this power."""

        def photometer(_screen, patches, _step):
            return [modelled_cd_m2(255 * (each / 255) ** gamma).mean() for each in patches]

        with patch.object(measuring, "_typed_readings", photometer):
            return calibrating.verify_calibration(study, windowed=False)

    with pytest.raises(InputError, match="no calibration in cd/m² to verify"):
        verify(1)
    imported = sources.from_readings(STEPS, modelled_cd_m2(STEPS), "psychopy")
    save_calibration(imported, study.calibration_folder)
    with pytest.raises(InputError, match="A patch meant to be"):
        verify(1.15)
    assert not calibrating.calibration_in_force(study).verification
    verify(1)
    assert calibrating.calibration_in_force(study).verification_error < 0.005

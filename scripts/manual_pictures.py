"""Draw the manual's pictures again, from synthetic faces and simulated observers.

    xvfb-run -s "-screen 0 1280x720x24" python -m scripts.manual_pictures

The pictures of real people's data come from the commands that stand beside them in the manual.
"""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from decision_images import Study, load_stimulus_set
from stimuli.faces.synthetic import synthetic_faces
from stimuli.faces.tones import to_srgb
from tests.display.rig import grab, modelled_cd_m2, session, tap

DOCS = Path(__file__).parents[1] / "docs"


def keep(picture, name, width_px=900):
    """Save it for the manual, small enough for git."""
    if isinstance(picture, Path):
        picture = Image.open(picture)
    picture.thumbnail((width_px, 10_000), Image.Resampling.LANCZOS)
    small = picture if picture.mode == "L" else picture.convert("RGB").quantize(256)
    small.save(DOCS / "images" / f"{name}.png", optimize=True)


def tutorial():
    names = {}
    for code in re.findall(r"(?s)```python\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8")):
        exec(code, names)
    study = names["study"]
    for name in "figure1", "figure3":
        keep(study.results_folder / f"{name}.png", f"tutorial-{name}")
    names["fits"].plot(1).savefig("fit.png", dpi=150)
    keep(Path("fit.png"), "fit")
    study.plan(elevation=1.3)
    keep(study.results_folder / "plan.png", "plan", 700)
    return study


def result():
    study = Study.create("paper")
    study.build_stimuli(faces="synthetic")
    study.simulate(4)
    study.analyse().plot_elevations(criterion=0.75).savefig("result.png", dpi=200)
    keep(Path("result.png"), "result")


def search(study):
    study.simulate(2, task="search")
    study.analyse()
    keep(study.results_folder / "own_axes.png", "search", 700)


def trial(study):
    """Screenshots of the real window: the fixation cross, the faces, and then the frames."""
    stimuli, shots = load_stimulus_set(study.folder / "stimulus_set"), []
    sizes = {"screen_width_cm": 22, "rise_s": 0, "plateau_s": 0.1}
    with session(**sizes) as (participant, watch):
        watch.when(watch.fixation, lambda: shots.append(grab()))
        watch.when(watch.stimulus, lambda: shots.append(grab()))
        watch.when(watch.blank)
        watch.when(lambda: watch.picture, lambda: (shots.append(grab()), tap(watch.left)))
        faces = {"left": stimuli.stimulus("svm", 2.5), "right": stimuli.stimulus("svm", -2.5)}
        participant.choose_side(faces)
    keep(Image.fromarray(shots[1][100:-100]), "trial")
    bordered = [np.pad(shot, 12, constant_values=255) for shot in shots]
    keep(Image.fromarray(np.hstack(bordered)), "trial-steps", 1200)


def calibration(study):
    greys = np.arange(0, 256, 15)
    readings = modelled_cd_m2(greys) * np.random.default_rng(0).normal(1, 0.003, len(greys))
    pd.DataFrame({"grey": greys, "luminance": readings}).to_csv("readings.csv", index=False)
    study.calibrate(readings="readings.csv")
    keep(next((study.folder / "calibration").glob("*.png")), "calibration")


def contact_sheet(name, is_spoilt):
    faces, study = synthetic_faces(24), Study.create(name)
    (folder := study.folder / "faces").mkdir()
    for number, (face, image) in enumerate(zip(faces.ids, faces.images, strict=True)):
        picture = Image.fromarray(np.uint8(255 * to_srgb(image)))
        spoilt = {2: (180, (0, 0)), 9: (0, (45, 30)), 13: (25, (0, 0))}
        if is_spoilt and number in spoilt:
            angle, shift = spoilt[number]
            picture = picture.rotate(angle, translate=shift, fillcolor=picture.getpixel((0, 0)))
        picture.save(folder / f"{face}.png")
    pd.DataFrame({"id": faces.ids, "label": faces.labels}).to_csv(folder / "l.csv", index=False)
    (study.folder / "study.toml").write_text('[stimuli]\nalignment = "none"\nfolds = 2')
    study.build_stimuli(faces=folder, classifiers="svm")
    keep(study.results_folder / "faces.png", name, 700)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        contact_sheet("sheet-good", is_spoilt=False)
        contact_sheet("sheet-bad", is_spoilt=True)
        result()
        study = tutorial()
        trial(study)
        calibration(study)
        search(study)

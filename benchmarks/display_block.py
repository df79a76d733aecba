"""A full training block of 256 trials at the paper's timing, in the real window at 1920 x 1080.

It runs `run_experiment.py` as a lab would, and clicks from outside. Needs Xvfb and xdotool.
Takes about 12 minutes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.display.rig import tap, virtual_screen  # noqa: E402

FACES = (770, 540), (1150, 540)
CONTINUE = 960, 994


def main(study):
    def command(*words):
        program = "import run_experiment; run_experiment.main()"
        subprocess.run([sys.executable, "-c", program, *words], check=True, stdout=sys.stderr)

    command("init", study)
    display = "[display]\nscreen_width_cm = 53\nviewing_distance_cm = 60"
    (study / "study.toml").write_text(f"{display}\n[training]\npractice_rounds = 0")
    command("stimuli", "--study", study)
    command("calibrate", "--gamma", "2.2", "--study", study)

    launch = [ROOT / "run_experiment.py", "--subject", "S01", "--blocks", "1", "--study", study]
    rng, began = np.random.default_rng(0), time.monotonic()
    with subprocess.Popen([sys.executable, *launch], stdout=sys.stderr) as session:
        while session.poll() is None:
            for point in FACES[rng.integers(2)], CONTINUE:
                tap(point)
                time.sleep(rng.uniform(0.4, 0.8))

    folder = study / "subjects" / "S01"
    trials = pd.read_csv(next(folder.glob("*_trials.csv")))
    display = json.loads(next(folder.glob("*_session.json")).read_text())["display"]
    counts, dropped = trials.groupby(["classifier", "level"]).size(), trials.dropped_frames
    frames = round(trials.duration_s.sum() * display["refresh_hz"])
    rows = {
        "Exit code": session.returncode,
        "Minutes": f"{(time.monotonic() - began) / 60:.1f}",
        "Trials logged": len(trials),
        "Conditions × repetitions": f"{len(counts)} × {', '.join(map(str, counts.unique()))}",
        "Duration (s): least, median, most": ", ".join(
            f"{seconds:.3f}" for seconds in trials.duration_s.quantile([0, 0.5, 1])
        ),
        "Dropped frames": f"{dropped.sum()} of {frames} ({dropped.sum() / frames:.2%})",
        "Trials with a dropped frame": (dropped > 0).sum(),
        "Vsync": display["vsync"],
        "Load average (5 minutes)": f"{os.getloadavg()[1]:.1f}",
    }
    print("| Full block | |\n|---|---|")
    for name, value in rows.items():
        print(f"| {name} | {value} |")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, virtual_screen("1920x1080") as os.environ["DISPLAY"]:
        main(Path(scratch) / "study")

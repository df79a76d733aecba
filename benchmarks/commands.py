"""Every command as a whole process, at the paper's size and ten times it. Takes about 35 minutes.

Needs Linux, for each child's peak memory, and xvfb-run for the commands that open a window.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image

from stimuli.faces.synthetic import synthetic_faces

PROGRAM = str(Path(sys.executable).with_name("decision-images"))
SETTINGS = '[stimuli]\nfaces = "faces"\nalignment = "none"\n'
SIZES = ((4, 200), (40, 2000))  # subjects and faces


def measure(*command: object, cwd: Path, repeats: int = 1) -> tuple[float, float]:
    """The least wall time in seconds, and the peak memory in MB."""
    runs = []
    for _ in range(repeats):
        began = perf_counter()
        child = subprocess.Popen([*map(str, command)], cwd=cwd, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"{command} failed")
        runs.append((perf_counter() - began, usage.ru_maxrss / 1024))
    print(*command[1:], min(runs), file=sys.stderr)
    return min(runs)


def write_photographs(folder: Path, count: int) -> None:
    faces = synthetic_faces(count)
    folder.mkdir()
    for name, image in zip(faces.ids, faces.images, strict=True):
        Image.fromarray(np.uint8(np.round(image * 255))).save(folder / f"{name}.png")
    rows = (f"{name},{label}" for name, label in zip(faces.ids, faces.labels, strict=True))
    (folder / "labels.csv").write_text("\n".join(["id,label", *rows]))


def run_study(study: Path, subjects: int, faces: int) -> dict[str, tuple[float, float]]:
    def command(*arguments: object, repeats: int = 1) -> tuple[float, float]:
        return measure(PROGRAM, *arguments, cwd=study, repeats=repeats)

    study.mkdir()
    # In a process of its own, as Linux counts a parent's peak memory towards its children's.
    measure(sys.executable, Path(__file__).resolve(), study / "faces", faces, cwd=study)
    found = {"--help": command("--help", repeats=3), "init": command("init", ".")}
    (study / "study.toml").write_text(SETTINGS)
    # The FLD axis of 2,000 faces would clip at the paper's highest level.
    conditions = study / "conditions.csv"
    conditions.write_text(conditions.read_text().replace(",2.5,", ",2.0,"))
    found["stimuli"] = command("stimuli")
    simulate = ("simulate", "--subjects", subjects)
    found["simulate --task classification"] = command(*simulate, "--task", "classification")
    # Training takes time in proportion to the subjects, so four of them stand for all.
    others = ", ".join(f'{{subject = "sim{n:02d}", reason = "-"}}' for n in range(5, subjects + 1))
    (study / "study.toml").write_text(f"{SETTINGS}[analysis]\nexclude = [{others}]")
    found["stimuli, with 4 subjects' labels"] = command("stimuli")
    (study / "study.toml").write_text(SETTINGS)
    found["simulate"] = command(*simulate)
    command(*simulate, "--pilot")
    found["levels"] = command("levels")
    found["status"] = command("status", repeats=2)
    found["analyse"] = command("analyse", repeats=2)
    logs = sorted(study.glob("subjects/*/*_002_trials.csv"))
    found["fit"] = command("fit", *logs)
    found["fit --effects"] = command(
        "fit", *logs, "--effects", "classifier", "--out", "effects.csv"
    )
    found["report"] = command("report", repeats=2)
    found["export"] = command("export", "bids")
    found["export-stimuli"] = command("export-stimuli", "pictures")
    found["plan"] = command("plan", "--observers", max(subjects, 12), repeats=2)
    (study / "study.toml").write_text(f'{SETTINGS}[experiment]\nplacement = "adaptive"')
    found["plan, adaptive"] = command("plan", "--observers", max(subjects, 12), repeats=2)
    (study / "study.toml").write_text(SETTINGS)
    found["simulate --task search"] = command(*simulate, "--task", "search")
    found["analyse, with the search"] = command("analyse")
    found["withdraw --erase"] = command("withdraw", "sim04", "--erase", "--yes")
    (study / "study.toml").write_text(f"{SETTINGS}[analysis]\nexclude = [{others}]")
    np.save(study / "mine.npy", np.outer(np.hanning(256), np.hanning(256)))
    found["stimuli --axis, with 3 subjects' labels"] = command("stimuli", "--axis", "mine=mine.npy")
    found["calibrate --gamma"] = command("calibrate", "--gamma", 2.2)
    if shutil.which("xvfb-run"):
        screen = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1920x1080x24")
        found["check-display"] = measure(*screen, PROGRAM, "check-display", cwd=study)
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        measure(PROGRAM, "demo", cwd=scratch)  # fills the compiled fitter's cache
        demo = measure(PROGRAM, "demo", cwd=scratch)
        lecture = measure(PROGRAM, "lecture", "lecture", cwd=scratch)
        imports = "import pandas, scipy.stats, matplotlib.pyplot"
        baseline, _ = measure(sys.executable, "-c", imports, cwd=scratch, repeats=5)
        small, large = (run_study(scratch / str(size[0]), *size) for size in SIZES)
    print("| Command | Paper's size (s) | MB | Ten times (s) | MB | Ratio |")
    print("|---|---|---|---|---|---|")
    for command, (time, memory) in small.items():
        big_time, big_memory = large[command]
        cells = f"{time:.2f} | {memory:.0f} | {big_time:.2f} | {big_memory:.0f}"
        print(f"| `{command}` | {cells} | {big_time / time:.1f} |")
    for command, (time, memory) in ("demo", demo), ("lecture", lecture):
        print(f"| `{command}` | {time:.2f} | {memory:.0f} | | | |")
    ratio = small["analyse"][0] / baseline
    print(f"\n`{imports}` takes {baseline:.2f} s, and `analyse` {ratio:.1f} times that.")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        write_photographs(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main()

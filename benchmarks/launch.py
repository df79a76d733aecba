"""A new participant's first block, beside 4, 40 and 400 others. Takes about two minutes.

A stand-in answers at once, with no window, so this is the time that the study's files cost.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from decision_images import Study
from decision_images.building.options import refuse_outdated
from decision_images.launch import returning_people
from experiment.records.subjects import taken_ids
from experiment.sessions.loop import Request, Session
from experiment.study.folder import open_study
from experiment.tasks.person import Answer

SIZES = (4, 40, 400)
DISPLAY = {
    "calibration": {"summary": "None"},
    "screen": {"computer": "booth", "screen": 0},
    "refresh_hz": 60,
    "vsync": True,
    "background_grey": 186,
    "mean_luminance_cd_m2": 50,
    "viewing_distance_cm": 60,
    "width_deg": 8,
    "separation_deg": 10,
}


def run_block(folder: Path, subject: str) -> None:
    """What `run` does, from its dialog to the last trial."""
    study = open_study(folder)
    taken_ids(study), returning_people(study)
    session = Session(study, Request(subject, 1))
    refuse_outdated(study)
    session.task.show = lambda trial, _: Answer(trial.male_side, 0.7, 2.0, 0)
    ignored = dict.fromkeys(["check", "read", "feedback"], lambda *_: None)
    session.run(SimpleNamespace(record=DISPLAY, **ignored))


def cpu_s(folder: Path, subject: str) -> float:
    """In a process of its own, imports included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, __file__, folder, subject], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        study = Study.create(name)
        study.build_stimuli()
        print("| Other subjects | CPU (s) |\n|---|---|")
        for size in SIZES:
            for number in range(len(taken_ids(open_study(study.folder))), size):
                run_block(study.folder, f"S{number}")
            least = min(cpu_s(study.folder, f"N{size}-{repeat}") for repeat in range(3))
            print(f"| {size} | {least:.2f} |")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        run_block(Path(sys.argv[1]), sys.argv[2])
    else:
        main()

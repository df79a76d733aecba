"""The paper's experiment and the search, with a pretrained network as the participant.

    python benchmarks/networks.py NETWORK [times]

It needs the extra `networks`, and takes about 15 minutes. With `times`, it only times the commands,
at the usual size and at ten times that.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import pandas as pd
from commands import SETTINGS, write_photographs

from analysis.formatting import with_interval
from decision_images import Study
from experiment.study.conditions import (
    PAPER_LEVELS,
    Condition,
    crossed,
    read_conditions,
    write_conditions,
)

LONDON = Path(__file__).parents[2] / "shared" / "faces" / "london"
PROGRAM = str(Path(sys.executable).with_name("decision-images"))


def timed(title, work, *arguments, **options):
    began = perf_counter()
    found = work(*arguments, **options)
    print(f"{title}: {perf_counter() - began:.0f} s", flush=True)
    return found


def times(network, folder):
    """Each starts with no cached features. The commands are whole processes."""

    def command(*arguments):
        shutil.rmtree(folder / "results" / ".features", ignore_errors=True)
        line = [PROGRAM, *map(str, arguments), "--network", network]
        title = f"{' '.join(line[1:])}, in {folder.name}"
        timed(title, subprocess.run, line, cwd=folder, check=True, capture_output=True)

    def comparison():
        from decision_images.building.additions import load_network
        from experiment.study.folder import open_study
        from stimuli.added.readout import network_scores
        from stimuli.build import Training, build_stimuli
        from stimuli.faces.sources import load_faces
        from stimuli.settings import StimulusSettings

        settings = StimulusSettings(faces=str(LONDON))
        build = build_stimuli(Training(load_faces(settings, folder)), settings)
        return network_scores(load_network(open_study(folder), network), build)

    Study.create(folder)
    timed("the comparison alone", comparison)
    command("stimuli", "--faces", LONDON)
    command("simulate")
    command("simulate", "--subjects", 40)

    folder = folder.with_name("ten-times")
    Study.create(folder)
    write_photographs(folder / "faces", 1020)
    (folder / "study.toml").write_text(SETTINGS)
    command("stimuli")


def experiment(network, folder):
    study = Study.create(folder)
    print(study.build_stimuli(faces=LONDON, network=network))
    timed("search", study.simulate, 4, network=network, task="search")
    path = study.folder / "conditions.csv"
    write_conditions(read_conditions(path) + crossed({Condition("search"): PAPER_LEVELS}), path)
    study.simulate(4, network=network)
    results = study.analyse()
    pooled = results.pooled.assign(found=with_interval(results.pooled, "elevation", "ci", ".2f"))
    truth = pd.concat(map(pd.read_csv, sorted(study.folder.glob("subjects/*/truth.csv"))))
    print(results, pooled[["condition", "criterion", "found", "p_between"]], sep="\n")
    print(results.contrasts.query("versus == 'svm'")[["condition", "criterion", "p_holm"]])
    print(truth.groupby(["classifier", "criterion"]).threshold.agg(["min", "max"]))
    for name in "search", "group_axis":
        print(pd.read_csv(study.results_folder / f"{name}.csv").to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (times if sys.argv[2:] == ["times"] else experiment)(sys.argv[1], Path(scratch) / "study")

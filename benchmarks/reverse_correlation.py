"""Reverse correlation: real people's choices, exported pairs, and speed.

    python -m benchmarks.reverse_correlation real|pairs|speed

It reads ../shared. Each part takes a few minutes.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from PIL import Image

from analysis.reverse_correlation.alignment import OUR_LANDMARKS, resampling
from analysis.reverse_correlation.classical import classical_images
from analysis.reverse_correlation.held_out import FOLDS, auc
from analysis.reverse_correlation.model import TemplateModel, cohorts_of
from analysis.reverse_correlation.rcicr import from_seed
from decision_images import Study, load_stimulus_set
from experiment.study.folder import open_study
from stimuli.faces.tones import from_srgb, to_srgb
from stimuli.templates.prior import TemplatePrior
from tests.search.faces import smile_of

SHARED = Path(__file__).parents[2] / "shared"
GENDER, LONDON = SHARED / "reverse_correlation" / "gender", SHARED / "faces" / "london"
LANDMARKS = np.array([(195, 263), (319, 262), (256, 403)])
PROGRAM = str(Path(sys.executable).with_name("decision-images"))


def study_of(folder, faces):
    study = Study.create(folder)
    study.build_stimuli(faces=faces)
    return study


def held_out_aucs(study, noise, trials, counts):
    """Each fold is predicted from a sample of the other stimuli, which also weighs the prior."""
    store = open_study(study.folder).store
    prior = TemplatePrior.of(store.faces(store.current.faces).images)
    products = noise.products(resampling(OUR_LANDMARKS, 256, LANDMARKS, 512), prior.images.T)
    model = TemplateModel(prior, products, cohorts := cohorts_of(trials), np.zeros(8, int))
    weights, gram = classical_images(trials, cohorts, noise).weights, noise.gram(np.arange(1400))
    rng, rows = np.random.default_rng(1), []
    for count in np.repeat(counts, 4):
        folds, predicted = rng.permutation(1400) % FOLDS, np.zeros((2, 8, 1400))
        for fold in range(FOLDS):
            sample = rng.permutation(np.flatnonzero(folds != fold))[:count]
            used, tested = np.isin(np.arange(1400), sample), folds == fold
            people = model.templates(used, model.best_sizes(used)).people
            predicted[0][:, tested] = people @ products[tested].T
            predicted[1][:, tested] = weights * used @ gram[:, tested]
        for person in range(8):
            rows.append((count, *(auc(own[person], weights[person] > 0) for own in predicted)))
    return pd.DataFrame(rows, columns=["trials", "new", "classical"]).groupby("trials").mean()


def real(folder):
    trials = pd.read_csv(GENDER / "responses.csv").assign(side=0)
    trials["person"] = pd.factorize(trials.subject)[0]
    noise = from_seed(1, GENDER / "base.png", 1400)
    for name, faces in ("synthetic", "synthetic"), ("london", LONDON):
        study = study_of(folder / name, faces)
        (study.folder / "study.toml").write_text("[analysis]\nconfidence = 0.95\n")
        found = study.reverse_correlate(GENDER / "responses.csv", seed=1, base=GENDER / "base.png")
        print(name, found, found.observers.round(3), found.axes.round(4).to_string(), sep="\n")
        print(held_out_aucs(study, noise, trials, [140, 280, 1120]).round(4), flush=True)


def pairs(folder):
    """One observer at a time judges 8-bit pictures, with the same decision noise for both kinds."""
    study, rng = study_of(folder / "study", LONDON), np.random.default_rng(0)
    stimuli = load_stimulus_set(study.folder / "stimulus_set")
    table = study.export_pairs(folder / "p")
    print(f"The least fidelity is {table.fidelity.min()}.")

    def luminance(name):
        return from_srgb(np.asarray(Image.open(folder / "p" / name)).ravel() / 255)

    ours = np.array(
        [luminance(row.original) - luminance(row.inverse) for row in table.itertuples()]
    )
    Image.fromarray(np.uint8(255 * to_srgb(stimuli.mean_face))).save(folder / "base.png")
    noise, counts = from_seed(1, folder / "base.png", 10_000), [300, 1200, 2400, 5000, 10_000]
    theirs = np.empty((len(noise), 256**2), np.float32)
    for start in range(0, len(noise), 500):
        images = (noise.contrasts[start : start + 500] @ noise.patterns).reshape(-1, 256, 256)
        shown = [((sign * images + 0.3) / 0.6 + noise.base) / 2 for sign in (1, -1)]
        original, inverse = (from_srgb(np.rint(255 * each.clip(0, 1)) / 255) for each in shown)
        theirs[start : start + 500] = (original - inverse).reshape(500, -1)

    templates = {name: stimuli.axis(name) for name in ("svm", "prot")} | {
        "smile": smile_of(stimuli.mean_face)
    }
    for name, template in templates.items():
        template = (template / np.linalg.norm(template)).ravel().astype(np.float32)
        for level in 0.5, 1, 2:  # the decision noise, over the SD of the evidence in rcicr's pairs
            error, cosines = level * (theirs @ template).std(), []
            for _ in range(3):
                answers = np.sign(ours @ template + rng.normal(0, error, len(ours))).astype(int)
                choices = table[["stimulus"]].assign(subject="sim", response=answers, simulated=1)
                image = study.reverse_correlate(choices, pairs=folder / "p").image("sim")
                answers = np.sign(theirs @ template + rng.normal(0, error, len(theirs)))
                classical = noise.sums(answers * (np.arange(len(noise)) < np.c_[counts]))
                images = np.vstack([image[None], classical]).reshape(-1, 256**2)
                cosines.append(images @ template / np.linalg.norm(images, axis=1))
            new, *classical = np.mean(cosines, axis=0).round(3)
            print(f"{name}, noise {level}: {new} from 300 pairs. rcicr:", *classical, flush=True)


def speed(folder):
    """Whole processes. Half of the people have a signal, so that their maps and PNGs are made."""
    study, rng = study_of(folder / "study", "synthetic"), np.random.default_rng(0)
    noise = from_seed(1, GENDER / "base.png", 600)
    axis = load_stimulus_set(study.folder / "stimulus_set").axis("svm").reshape(-1, 1)
    evidence = noise.products(resampling(OUR_LANDMARKS, 256, LANDMARKS, 512), axis)[:, 0]
    for people, stimuli in (100, 300), (1000, 300), (100, 600):
        tables = []
        for person in range(people):
            shown = rng.permutation(stimuli)[:300]
            felt = person % 2 * evidence[shown] / evidence.std() + rng.normal(size=300)
            columns = {"stimulus": shown + 1, "response": np.sign(felt).astype(int), "simulated": 1}
            tables.append(pd.DataFrame(columns).assign(subject=person, group=person % 4 // 2))
        pd.concat(tables).to_csv(folder / "choices.csv", index=False)
        command = [PROGRAM, "reverse-correlate", folder / "choices.csv", "--between", "group"]
        command += ["--seed", "1", "--base", GENDER / "base.png", "--study", study.folder]
        began = perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(
            f"{people} people, each with 300 of {stimuli} stimuli: "
            f"{perf_counter() - began:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"real": real, "pairs": pairs, "speed": speed}[sys.argv[1]](Path(scratch))

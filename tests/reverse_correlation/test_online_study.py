"""From exported pairs, through answers to the PNG files themselves, to an axis for the lab."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from analysis.reverse_correlation.noise import read_pairs
from decision_images import InputError, Study, load_stimulus_set
from stimuli.faces.tones import from_srgb
from stimuli.templates.prior import smooth_images


@pytest.fixture(scope="module")
def online(built, tmp_path_factory):
    """The pairs, and the answers of two who follow the SVM and of one who clicks at random."""
    folder, rng = tmp_path_factory.mktemp("online"), np.random.default_rng(0)
    study = Study(shutil.copytree(built, folder / "study"))
    pairs = study.export_pairs(folder / "pairs", 120)
    axis = load_stimulus_set(study.folder / "stimulus_set").axis("svm")
    pictures = pairs[["original", "inverse"]].map(
        lambda name: np.vdot(from_srgb(np.asarray(Image.open(folder / "pairs" / name)) / 255), axis)
    )
    evidence, answers = pictures.original - pictures.inverse, []
    for subject, weight, rt in ("sim/1", 3, 900), ("=sim2", 3, 900), ("hasty", 0, 200):
        felt = weight * evidence / evidence.std() + rng.normal(size=len(pairs))
        chosen = "img/" + pairs.original.where(felt > 0, pairs.inverse)
        answers.append(pd.DataFrame({"subject": subject, "chosen": chosen, "rt": rt}))
    pd.concat(answers).assign(simulated=1).to_csv(folder / "answers.csv", index=False)
    return folder


def test_the_pairs_survive_8_bits_and_are_never_written_over(online):
    pairs = pd.read_csv(online / "pairs" / "pairs.csv")
    assert pairs.stimulus.tolist() == list(range(1, 121)) and pairs.fidelity.min() > 0.98
    with pytest.raises(InputError):
        Study(online / "study").export_pairs(online / "pairs", 5)


def test_the_answers_give_the_template_which_becomes_an_axis(online, lab, cli):
    arguments = online / "answers.csv", "--pairs", online / "pairs", "--study", lab.folder
    printed = " ".join(cli("reverse-correlate", *arguments).split())
    assert "SIMULATED" in printed and "2 of 3 observers passed" in printed
    assert "under 0.4 s for hasty" in printed and "must not be rated" in printed

    folder = lab.folder / "results" / "reverse_correlation"
    with np.load(folder / "images.npz") as images:
        assert list(images) == ["sim/1", "=sim2", "hasty"]
    drawn = {path.name for path in folder.glob("pictures/person_*_new.png")}
    assert drawn == {"person_sim-1_new.png", "person_-sim2_new.png"}
    assert "\n=sim2" not in (folder / "observers.csv").read_text("utf-8")

    cli("stimuli", "--axis", f"crowd={folder / 'group_all_axis.npy'}", "--study", lab.folder)
    stimuli = load_stimulus_set(lab.folder / "stimulus_set")
    assert np.vdot(stimuli.axis("crowd"), stimuli.axis("svm")) > 0.75
    assert "crowd came from these choices" in cli("reverse-correlate", *arguments)
    assert "crowd" not in pd.read_csv(folder / "axes.csv").classifier.tolist()

    cli("reverse-correlate", *arguments, "--where", "subject=hasty")
    assert not [*folder.glob("pictures/*.png"), *folder.glob("*.npy")]


@pytest.mark.parametrize("sources", [{}, {"seed": 1}, {"seed": 1, "base": "a", "rcicr": "b"}])
def test_the_noise_must_have_one_source(opened, sources):
    with pytest.raises(InputError, match="in one way"):
        opened.reverse_correlate("answers.csv", **sources)


def test_the_pairs_hold_composites_of_four_faces_and_not_the_faces_themselves(online):
    """Four composites differ in three ways, whereas the 16 faces differ in 15."""
    noise = read_pairs(online / "pairs").patterns
    smooth = np.linalg.qr(smooth_images().T)[0]
    sizes = np.linalg.svd(noise - noise @ smooth @ smooth.T, compute_uv=False)
    assert sizes[2] > 10 * sizes[3]

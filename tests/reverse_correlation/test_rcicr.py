"""Against what rcicr itself wrote, and real people's choices."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from analysis.reverse_correlation.rcicr import from_seed, r_uniform, read_rdata
from decision_images import InputError, Study


def test_the_random_numbers_are_rs():
    assert r_uniform(1, 3) == pytest.approx([0.2655087, 0.3721239, 0.5728534], abs=1e-7)
    assert r_uniform(42, 2) == pytest.approx([0.9148060, 0.9370754], abs=1e-7)


@pytest.mark.parametrize(
    ("kind", "infoval"), [("sinusoid", 4.585), ("gabor", 1.239), ("seed", 4.585)]
)
def test_the_classical_image_and_infoval_are_rcicrs(peer, lab, cli, kind, infoval):
    source = ["--rcicr", peer / f"{kind}.Rdata"]
    if kind == "seed":
        source, kind = ["--seed", 7, "--base", peer / "base.png"], "sinusoid"
    cli("reverse-correlate", peer / "responses.csv", *source, "--study", lab.folder)
    folder = lab.folder / "results" / "reverse_correlation"
    theirs = peer / "classification_images.npz"
    with np.load(folder / "classical.npz") as ours, np.load(theirs) as rcicrs:
        assert abs(ours["p1"] - rcicrs[kind]).max() < 1e-12
    observers = pd.read_csv(folder / "observers.csv")
    columns = ["subject", "trials", "auc", "auc_classical", "p_guessing", "infoval"]
    assert list(observers)[:6] == columns
    assert observers.infoval[0] == pytest.approx(infoval, rel=0.04, abs=0.06)


def test_the_noise_makes_rcicrs_own_pictures(peer):
    noise = read_rdata(peer / "sinusoid.Rdata")
    for sign, kind in (1, "ori"), (-1, "inv"):
        image = noise.sums(sign * np.eye(len(noise))[[2]])[0]
        picture = Image.open(peer / "pictures" / f"sinusoid_base_7_00003_{kind}.png").convert("L")
        assert abs(255 * ((image + 0.3) / 0.6 + noise.base) / 2 - np.asarray(picture)).max() <= 1


def test_older_files_open(peer, tmp_path):
    files = sorted((peer / "old").iterdir())
    assert len(files) == 3
    for path in files:
        noise = read_rdata(path)
        images = noise.sums(np.eye(len(noise)))
        assert images.shape[1:] == (32, 32) and 0.001 < images.std() < 0.3


def test_what_is_not_rcicrs_is_refused_with_the_remedy(peer, tmp_path):
    with pytest.raises(InputError, match="--seed and --base"):
        read_rdata(peer / "base.png")
    with pytest.raises(InputError, match="has no base face 'bsae'"):
        read_rdata(peer / "gabor.Rdata", "bsae")
    Image.new("L", (100, 100)).save(tmp_path / "odd.png")
    with pytest.raises(InputError, match="multiple of 16"):
        from_seed(1, tmp_path / "odd.png", 10)


def test_real_choices_give_better_images_and_the_svm_leads(shared, tmp_path):
    gender, study = shared / "reverse_correlation" / "gender", Study.create(tmp_path)
    (tmp_path / "study.toml").write_text("[stimuli]\nfolds = 2\n[analysis]\nconfidence = 0.95\n")
    study.build_stimuli(faces=shared / "faces" / "london")
    found = study.reverse_correlate(gender / "responses.csv", seed=1, base=gender / "base.png")
    assert found.landmarks == pytest.approx(np.array([(195, 263), (319, 262), (256, 403)]), abs=4)
    assert found.observers.auc_classical.mean() == pytest.approx(0.606, abs=0.005)
    assert found.observers.auc.mean() > 0.635 and len(found.of_people.passing) == 8
    axes = found.axes.set_index("classifier")
    assert axes.auc.tolist() == pytest.approx([0.563, 0.544, 0.543, 0.541], abs=0.004)
    assert axes.difference_ci_high[["prot", "fld"]].max() < 0

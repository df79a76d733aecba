"""Pretrained networks. `python scripts/check.py --networks` installs what most of these need."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from decision_images import InputError
from stimuli.added.readout import p_of_gain
from stimuli.evidence.prediction import predict_by_ridge
from stimuli.evidence.statistics import MeanJudgements
from stimuli.faces.tones import to_srgb
from stimuli.learners.pca import FaceSpace
from tests.analysis.test_publishing import FACES, page_of

DINO = "facebook/dinov2-small"


@pytest.fixture(scope="module")
def transformers():
    if not find_spec("transformers"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the extra `networks` is absent")
    import transformers

    return transformers


@pytest.fixture(scope="module")
def tiny(transformers, tmp_path_factory):
    """A small network with random weights, in a folder."""
    transformers.set_seed(0)
    folder = tmp_path_factory.mktemp("networks") / "Tiny Net"
    sizes = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.ViTConfig(image_size=32, patch_size=8, intermediate_size=32, **sizes)
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"size": 32, "image_mean": 0.5, "image_std": 0.5}'
    )
    return folder


def network_of(source, cache):
    from stimuli.added.network import Network

    return Network(str(source), cache)


def test_without_the_extra_the_command_that_installs_it_is_given(lab):
    program = "import sys; sys.modules['transformers'] = None; import run_experiment as r; r.main()"
    arguments = ["stimuli", "--network", DINO, "--study", lab.folder]
    run = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert 'uv pip install -e ".[networks]"' in run.stderr and "Traceback" not in run.stderr


def test_a_folder_that_holds_no_network_is_refused_with_the_remedy(transformers, opened, tmp_path):
    with pytest.raises(InputError, match="cannot be loaded"):
        opened.build_stimuli(network=tmp_path)


def test_features_are_those_of_the_networks_own_pipeline_and_gradients_match_them(
    transformers, tmp_path
):
    import torch

    network, face = network_of(DINO, tmp_path), FACES.images[:1].astype(float)
    picture = np.rint(255 * to_srgb(face[0])).astype(np.uint8)[..., None].repeat(3, axis=2)
    inputs = transformers.BitImageProcessorPil.from_pretrained(DINO)(picture, return_tensors="pt")
    with torch.no_grad():
        theirs = transformers.AutoModel.from_pretrained(DINO)(**inputs, output_hidden_states=True)
    expected = [
        theirs.hidden_states[4].mean(1),
        theirs.hidden_states[8].mean(1),
        theirs.pooler_output,
    ]
    for layer, own in zip(network.layers, expected, strict=True):
        assert np.corrcoef(network.features(face)[0, layer], own[0].numpy())[0, 1] > 0.99

    weights, step = (
        np.random.default_rng(0).normal(size=3 * 384),
        0.002 * (FACES.images[1] - face[0]),
    )
    ahead, behind = network.features(np.vstack([face + step, face - step])) @ weights
    assert 2 * np.vdot(network.gradients(face, weights), step) == pytest.approx(
        ahead - behind, rel=0.05
    )


def test_a_network_goes_from_its_folder_to_its_axis_and_its_figure_3(lab, cli, tiny, monkeypatch):
    printed = " ".join(cli("stimuli", "--network", tiny, "--study", lab.folder).split())
    assert "itself, and not its axis" in printed and re.search(
        r"agreed at a cosine of (0\.9|1)", printed
    )
    scores = pd.read_csv(lab.folder / "results" / "networks.csv")
    ridge = pd.read_csv(lab.folder / "results" / "prediction.csv").set_index("classifier").r2
    assert list(scores)[:5] == ["network", "input", "r2", "r2_linear", "ceiling"]
    assert list(scores.input) == ["prepared", "photograph"] and "tiny-net" not in ridge
    assert scores.r2_linear.tolist() == pytest.approx([ridge["ridge"]] * 2)

    rows = [f"{name},{level},8" for name in ("svm", "tiny-net") for level in (0.1, 0.2, 0.5, 1)]
    lab.conditions("classifier,level,repetitions", *rows)
    simulate = ["simulate", "--network", tiny, "--subjects", 1, "--study", lab.folder]
    cli(*simulate)
    with monkeypatch.context() as patch:  # the second run takes every feature from the cache
        patch.setattr("stimuli.added.network.Network._forward", None)
        assert "Ran model02" in cli(*simulate)
    monkeypatch.setitem(sys.modules, "stimuli.added.network", None)
    (lab.folder / "results" / "networks.csv").unlink()
    page = page_of(lab.folder)
    assert "measured in 2 observers" in page.text and "SIMULATED by the model tiny-net" in page.text
    pd.testing.assert_frame_equal(pd.read_csv(lab.folder / "results" / "networks.csv"), scores)


@pytest.mark.slow
def test_the_manuals_three_commands_on_the_london_faces(
    transformers, shared, cli, tmp_path, monkeypatch
):
    page = (Path(__file__).parents[2] / "docs" / "guides" / "models.md").read_text("utf-8")
    commands = re.search(r"(?s)```sh\n(decision-images stimuli.*?)```", page)[1].splitlines()
    assert len(commands) == 3
    monkeypatch.chdir(tmp_path)
    for command in commands:
        words = command.replace("london", str(shared / "faces" / "london")).split()
        printed = cli(*words[1:])
    assert "SIMULATED by the model dinov2-small" in printed
    axes = pd.read_csv("results/axes.csv").set_index("classifier")
    assert 0.4 < axes.cosine_svm["dinov2-small"] < 0.8
    elevations = (
        pd.read_csv("results/pooled.csv").query("criterion == 0.75").set_index("classifier")
    )
    assert "dinov2-small" in elevations.index and Path("results/figure3.png").exists()


def test_features_that_hold_no_more_than_the_pixels_seldom_show_a_gain():
    rng, persons, claims = np.random.default_rng(0), np.arange(60), []
    for _ in range(60):
        pixels = rng.normal(size=(60, 40)) * np.geomspace(1, 0.1, 40)
        means = pixels[:, :5].sum(axis=1) + rng.normal(0, 1.5, 60)
        inputs = pixels @ rng.normal(size=(40, 200)), pixels
        ours, rival = (MeanJudgements.of(means, FaceSpace(own, persons), persons) for own in inputs)
        predicted = (predict_by_ridge(own, 0 * persons).values for own in (ours, rival))
        claims.append(p_of_gain(*predicted, ours) <= 0.05)
    assert np.mean(claims) < 0.15

"""Small things that a newcomer meets first."""

import shutil
from importlib.metadata import version

import pandas as pd
import pytest
from PIL import Image

from decision_images import InputError, Study
from experiment.study.folder import open_study
from experiment.study.settings import DisplaySettings
from stimuli.faces.synthetic import synthetic_faces


def test_the_version_is_shown(cli):
    assert cli("--version") == f"decision-images {version('decision-images')}\n"


def test_a_participants_text_is_all_in_one_section_and_older_files_still_open(tmp_path):
    words = [
        name for name, field in DisplaySettings.model_fields.items() if field.annotation is str
    ]
    assert words == ["font"]
    path = tmp_path / "study.toml"
    path.write_text('[display]\ncontinue_label = "Weiter"\nscreen = 1\n[text]\nright = "Richtig"')
    settings = open_study(tmp_path).settings
    assert (settings.text.continue_label, settings.text.right) == ("Weiter", "Richtig")
    path.write_text('[display]\ncontinue_label = "Weiter"\n[text]\ncontinue_label = "Los"')
    with pytest.raises(InputError, match=r"belongs under \[text\]"):
        open_study(tmp_path)
    path.write_text('[text]\nclass_labels = ["a", "A"]')
    with pytest.raises(InputError, match="two different names"):
        open_study(tmp_path)


def test_a_study_of_other_things_with_two_classifiers_runs_and_never_says_face(tmp_path, cli):
    study, pictures, things = Study.create(tmp_path / "s"), tmp_path / "p", synthetic_faces(16)
    pictures.mkdir()
    for name, image in zip(things.ids, things.images, strict=True):
        Image.fromarray((255 * image).astype("uint8")).save(pictures / f"{name}.png")
    for number in range(60):
        shutil.copy(pictures / f"{things.ids[0]}.png", pictures / f"spare{number}.png")
    labels = ["cat" if label < 0 else "dog" for label in things.labels]
    pd.DataFrame({"id": things.ids, "label": labels}).to_csv(pictures / "labels.csv", index=False)
    (study.folder / "study.toml").write_text(
        '[stimuli]\nalignment = "none"\nclasses = ["cat", "dog"]\nfolds = 2\n'
        "[training]\nmin_blocks = 0\nmax_blocks = 0\n"
    )
    options = "--study", study.folder
    printed = cli("stimuli", "--faces", pictures, "--classifiers", "svm,prot", *options)
    assert printed.count("Left out") == 1 and "and 50 more" in " ".join(printed.split())
    assert "colour plays no part" in printed
    assert set(pd.read_csv(study.folder / "conditions.csv").classifier) == {"svm", "prot"}
    printed += cli("simulate", "--subjects", 1, "--blocks", 1, *options) + cli("status", *options)
    assert " face" not in printed.replace("faces.png", "").casefold()

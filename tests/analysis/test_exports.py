import json
import re
import shutil
import subprocess
import sysconfig

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageCms, ImageSequence

from decision_images import Study
from decision_images.building.figures import shown_pairs
from experiment.study.conditions import Condition, read_conditions
from experiment.tasks import TASKS
from lab_common.errors import InputError
from stimuli.faces.tones import to_srgb
from stimuli.stimulus_set import load_stimulus_set
from tests.experiment.conftest import Lab

FACTORIAL = (
    "classifier,orientation,region,level,repetitions",
    "svm,upright,whole,0.02,2",
    "svm,upright,whole,2,2",
    "svm,inverted,eyes,2,2",
)


@pytest.fixture
def lab(study):
    made = Lab(study)
    made.configure()
    return made


def exported(folder, task="discrimination", sub="sub-01"):
    paths = sorted(folder.glob(f"{sub}/*/beh/*task-{task}_beh.tsv"))
    return pd.concat((pd.read_csv(path, sep="\t") for path in paths), ignore_index=True)


def numbers(study):
    key = pd.read_csv(study / "subjects" / "export_key.csv", dtype=str)
    return dict(zip(key.study_id, key.exported_id, strict=True))


def test_every_task_and_factor_passes_the_bids_validator_with_nothing_personal(lab, cli, tmp_path):
    lab.conditions(*FACTORIAL)
    lab.configure(training="practice_rounds = 2\nmin_blocks = 0\nmax_blocks = 0")
    for task in TASKS:
        lab.sit(16, subject="JaneD", task=task, blocks=2, rule=lambda _: "left")
    with (lab.folder / "study.toml").open("a") as file:
        file.write('\n[analysis]\nexclude = [{subject = "JaneD", block = 1, reason = "migraine"}]')
    cli("export", bids := tmp_path / "bids", "--study", lab.folder)

    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    run = subprocess.run([validator, "--json", bids], capture_output=True, text=True, timeout=120)
    issues = json.loads(run.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []
    assert run.returncode == 0

    files = [path for path in bids.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".tsv", ".md"}
    everything = "".join(path.read_text("utf-8") for path in files)
    private = rf"JaneD|migraine|booth|SIMULATED|\d{{4}}-\d\d-\d\d|{tmp_path.name}"
    assert not re.search(private, everything)
    for task in TASKS:
        described = json.loads((bids / f"task-{task}_beh.json").read_text("utf-8"))
        assert set(exported(bids, task)) <= set(described)

    trials, logged = exported(bids), lab.log("JaneD")
    for column in "phase", "level", "orientation", "region", "correct":
        assert list(trials[column]) == list(logged[column])
    assert list(trials.phase) == ["practice"] * 4 + ["test"] * 12
    assert list(trials.excluded) == [0] * 4 + [1] * 6 + [0] * 6
    assert exported(bids, "classification").face.str.fullmatch(r"face-\d\d").all()
    assert "is not empty" in cli("export", bids, "--study", lab.folder, code=1)


def test_simulated_observers_are_marked(study, simulate):
    simulate(1, "--blocks", 1)
    Study(study).export(study / "bids")
    assert "SIMULATED" in (study / "bids" / "dataset_description.json").read_text()
    assert exported(study / "bids").simulated.all()


def test_one_who_withdrew_or_only_piloted_is_no_participant(lab, capsys):
    lab.shorten()
    for seed, name in enumerate(["A", "B"]):
        lab.sit(subject=name, seed=seed)
    Study(lab.folder).export(lab.folder / "first")
    lab.sit(subject="AA", seed=2)
    lab.sit(subject="tryout", seed=3, phase="pilot")
    lab.configure('[analysis]\nexclude = [{subject = "A", reason = "withdrew"}]')
    Study(lab.folder).export(second := lab.folder / "second")
    warned = capsys.readouterr().err
    assert "Excluded, and so not exported: A." in warned
    assert "No trials but a pilot's, and so not exported: tryout." in warned
    listed = list(pd.read_csv(second / "participants.tsv").participant_id)
    assert sorted(listed) == sorted(p.name for p in second.glob("sub-*")) == ["sub-02", "sub-03"]
    assert numbers(lab.folder) == {"A": "sub-01", "B": "sub-02", "AA": "sub-03"}


@pytest.mark.parametrize("first_format", [False, True])
def test_a_key_that_a_spreadsheet_saved_renumbers_nobody(lab, first_format):
    lab.shorten()
    for seed, name in enumerate(["002", "010", "1E5"]):
        lab.sit(3, subject=name, seed=seed, task="classification")
    Study(lab.folder).export(lab.folder / "first")
    key = pd.read_csv(path := lab.folder / "subjects" / "export_key.csv", dtype=str)
    key["study_id"] = key.study_id.map(lambda cell: f"{float(cell):.0f}")
    if first_format:
        del key["exact_id"]
    key[::-1].to_csv(path, sep=";", index=False, encoding="utf-8-sig")
    lab.sit(3, subject="001", seed=5)

    if first_format:  # nothing shows that 100000 was 1E5
        with pytest.raises(InputError, match=r"export_key.csv, row \d+: .*'100000'.*exact_id"):
            Study(lab.folder).export(lab.folder / "second")
        key["exact_id"] = np.where(key.study_id == "100000", "id:1E5", "")
        key.to_csv(path, index=False)
    Study(lab.folder).export(lab.folder / "second")
    after = pd.read_csv(path, dtype=str).set_index(["kind", "study_id"]).exported_id
    assert after["sub", "001"] == "sub-04"
    assert {*key.exported_id} | {"sub-04"} == set(after)
    for sub in "sub-01", "sub-02", "sub-03":
        both = [exported(lab.folder / name, "classification", sub) for name in ("first", "second")]
        pd.testing.assert_frame_equal(*both)


def test_a_row_lost_from_the_key_frees_no_number_and_a_repeated_one_is_refused(lab):
    lab.shorten()
    lab.sit(2, subject="C")
    key = lab.folder / "subjects" / "export_key.csv"
    key.write_text("kind,study_id,exported_id\nsub,B,sub-02\n")
    Study(lab.folder).export(lab.folder / "first")
    assert numbers(lab.folder) == {"B": "sub-02", "C": "sub-03"}
    key.write_text("kind,study_id,exported_id\nsub,B,sub-02\nsub,C,sub-02\n")
    with pytest.raises(InputError, match="row 3 repeats"):
        Study(lab.folder).export(lab.folder / "second")
    assert not (lab.folder / "second").exists()


def test_exported_pictures_are_what_the_participant_is_shown(lab, cli, tmp_path):
    lab.conditions(*FACTORIAL)
    stored = dict(np.load(path := lab.folder / "stimulus_set" / "decision_images.npz"))
    stored["mean_face"] = np.add.outer(np.linspace(0.1, 0.5, 256), np.linspace(0, 0.31, 256))
    np.savez(path, **stored)
    printed = cli("export-stimuli", out := tmp_path / "out", "--study", lab.folder)
    assert "8 bits cannot carry these levels: svm at 0.02." in printed
    manifest = pd.read_csv(out / "manifest.csv").set_index(["orientation", "level"])
    assert sorted(manifest.file) == sorted(path.name for path in out.glob("*.png"))
    assert len(manifest) == 6
    assert set(manifest.plateau_s) == {1}

    to_lab = ImageCms.buildTransform(*map(ImageCms.createProfile, ["sRGB", "LAB"]), "RGB", "LAB")
    met = set()
    for _ in range(6):
        person = lab.sit(1)
        (trial,), (images, _) = person.seen, person.shown
        for side, shown in images.items():
            level = trial.level if side == trial.male_side else -trial.level
            met.add(name := manifest.file[trial.condition.orientation, level])
            with Image.open(out / name) as picture:
                assert (picture.size, picture.info["srgb"]) == ((256, 256), 0)
                lightness = np.asarray(to_lab.apply(picture.convert("RGB")).getchannel("L")) / 2.55
            assert abs(((lightness + 16) / 116) ** 3 - shown).max() < 0.009
    assert len(met) == 6

    with Image.open(out / "morph_svm.gif") as morph:
        frames = [np.asarray(frame.convert("L")) for frame in ImageSequence.Iterator(morph)]
    for level in -2, 2:
        with Image.open(out / manifest.file["upright", level]) as end:
            assert any(np.array_equal(frame, end) for frame in frames)


def test_a_level_that_would_clip_exports_nothing(lab):
    lab.conditions("classifier,level,repetitions", "svm,1,1", "fld,500,1")
    with pytest.raises(InputError, match="would clip"):
        Study(lab.folder).export_stimuli(lab.folder / "out")
    assert not list((lab.folder / "out").glob("*"))


def test_own_axes_that_nobody_has_yet_are_named_and_not_exported(lab, cli):
    lab.conditions("classifier,level,repetitions", "search,1,1")
    assert "nobody has one" in cli(
        "export-stimuli", lab.folder / "a", "--study", lab.folder, code=1
    )
    lab.conditions("classifier,level,repetitions", "svm,1,1")
    lab.sit(1)
    lab.conditions("classifier,level,repetitions", "svm,1,1", "search,1,1")
    printed = cli("export-stimuli", lab.folder / "a", "--study", lab.folder)
    assert "S01 has no pictures for search" in printed
    assert {p.name for p in lab.folder.glob("a/*.png")} == {"svm_minus1.0.png", "svm_plus1.0.png"}


def test_a_new_factor_reaches_the_screen_the_sheet_and_the_export_alike(lab, monkeypatch):
    """Contrast polarity, added as the manual says."""
    monkeypatch.setattr(Condition, "oriented", lambda _, image: 1 - image)
    lab.conditions("classifier,level,repetitions", "svm,20,1")
    person = lab.sit(1)
    shown = person.shown[0][person.seen[0].male_side]
    stimuli = load_stimulus_set(lab.folder / "stimulus_set")
    assert np.allclose(shown, 1 - stimuli.stimulus("svm", 20))
    (sheet,) = shown_pairs(read_conditions(lab.folder / "conditions.csv"), stimuli).values()
    assert np.array_equal(sheet.image_at(20), shown)
    assert Study(lab.folder).export_stimuli(lab.folder / "out").fidelity.min() > 0.99
    with Image.open(lab.folder / "out" / "svm_plus20.0.png") as picture:
        assert abs(np.asarray(picture) / 255 - to_srgb(shown)).max() < 0.002

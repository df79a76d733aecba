"""`fit` on a study's own files must agree with `analyse`."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from decision_images import Study, fit
from tests.experiment.conftest import Lab

ESTIMATES = ["threshold", "ci_low", "ci_high", "elevation", "elevation_ci_low", "n_trials"]
SETTINGS = """
[experiment]
placement = "{placement}"
test_blocks = 3
[training]
min_blocks = 1
max_blocks = 1
[analysis]
bootstrap = 199
exclude = [{exclude}]
"""


def estimates(table):
    return table.sort_values("threshold")[ESTIMATES].reset_index(drop=True)


@pytest.mark.parametrize("placement", ["fixed", "adaptive"])
def test_logs_and_their_bids_export_give_the_intervals_of_analyse(study, cli, tmp_path, placement):
    conditions = pd.read_csv(study / "conditions.csv").query("classifier in ('svm', 'rvm')")
    conditions.to_csv(study / "conditions.csv", index=False)
    (study / "study.toml").write_text(SETTINGS.format(placement=placement, exclude=""))
    first, _ = Study(study).simulate(2)

    def assert_agree(paths):
        found = fit(paths, reference="classifier=svm", bootstrap=199).thresholds
        expected = Study(study).analyse().thresholds
        pd.testing.assert_frame_equal(estimates(found), estimates(expected))

    assert_agree(study.glob("subjects/*/*_trials*.csv"))
    exclude = f'{{subject = "{first}", block = 2, reason = "noise"}}'
    (study / "study.toml").write_text(SETTINGS.format(placement=placement, exclude=exclude))
    log = next(study.glob(f"subjects/{first}/*_trials.csv"))
    shutil.copy(log, log.with_stem(f"{log.stem} (conflicted copy)"))
    assert_agree(study.glob("subjects/*/*_trials*.csv"))
    assert_agree(Study(study).trials())
    cli("export", tmp_path / "bids", "--study", study)
    assert_agree(tmp_path.glob("bids/sub-*/*/beh/*discrimination_beh.tsv"))


def test_factors_are_grouped_by_even_where_they_are_empty(study):
    conditions = pd.read_csv(study / "conditions.csv").query("classifier == 'svm'")
    both = [conditions.assign(orientation=way) for way in ("upright", "inverted")]
    pd.concat(both).to_csv(study / "conditions.csv", index=False)
    (study / "study.toml").write_text(SETTINGS.format(placement="fixed", exclude=""))
    Study(study).simulate(1)
    log = pd.concat(map(pd.read_csv, study.glob("subjects/*/*_trials*.csv")))
    log["plateau_s"] = log.block.map({1: "0.2", 2: "n/a", 3: ""})
    found = fit(log, bootstrap=199)
    assert found.reading.by == ["orientation", "plateau_s"]
    assert set(found.thresholds.plateau_s) == {"0.2", ""}


def test_parted_people_stay_apart_and_copies_count_once_outside_a_study(study, tmp_path):
    lab = Lab(study)
    lab.configure()
    lab.conditions("classifier,level,repetitions", *(f"svm,{x},16" for x in (0.1, 0.2, 0.5, 1)))
    booth = Lab(shutil.copytree(study, tmp_path / "booth"))
    for seed, place in enumerate([lab, booth]):
        place.sit(phase="test", seed=seed)
    shutil.copytree(booth.folder / "subjects" / "S01", study / "subjects" / "S01 (2)")
    Study(study).part("S01 (2)", "S02")
    found = fit(study.glob("subjects/*/*_trials.csv"), bootstrap=199).thresholds
    assert found.groupby("subject").n_trials.max().to_dict() == {"S01": 64, "S02": 64}

    copies = [shutil.copy(lab.file(), tmp_path / name) for name in ("a.csv", "b.csv")]
    assert fit(copies, bootstrap=199).thresholds.n_trials.tolist() == [64, 64]


def test_no_way_of_giving_the_logs_brings_back_someone_who_withdrew(study, tmp_path, monkeypatch):
    (study / "study.toml").write_text(SETTINGS.format(placement="fixed", exclude=""))
    Study(study).simulate(3)
    late = shutil.move(study / "subjects" / "sim03", tmp_path)
    Study(study).withdraw("sim01")
    monkeypatch.chdir(study / "subjects" / "sim02")
    logs = [*Path("..").glob("*/*_trials.csv"), *Path(late).glob("*_trials.csv")]
    for data in logs, Study(study).trials():
        for phase in "test", "training":
            found = fit(
                data, by="subject", where=["classifier=svm", f"phase={phase}"], bootstrap=199
            )
            assert "sim02" in set(found.thresholds.subject) <= {"sim02", "sim03"}

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from decision_images.building.options import stimulus_settings
from experiment.sessions.loop import Request, Session
from experiment.study.conditions import PAPER_CONDITIONS, in_schedule_order, read_conditions
from experiment.study.folder import open_study
from experiment.study.settings import Settings
from lab_common.errors import InputError

ROOT = Path(__file__).parents[2]


def test_the_repositorys_conditions_are_the_papers_and_load_in_psychopy():
    assert read_conditions(ROOT / "conditions.csv") == in_schedule_order(PAPER_CONDITIONS)
    code = (
        "from psychopy.data import importConditions as load; rows = load('conditions.csv');"
        "print(len(rows), sum(row['repetitions'] for row in rows), rows[-1]['level'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert printed.splitlines()[-1] == "32 256 2.5"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("svm,0,8", "row 2: level is '0'"),
        ("svm,1,2.5", "whole number"),
        ("svm,1,8\nSVM,1.0,8", "Another row has this"),
        ("svm,1,99999", "between 1 and 10,000"),
        ("", "a block of 0 trials"),
        ("smv,1,8", "Did you mean 'svm'"),
        ("svm,500,8", "would clip"),
    ],
)
def test_conditions_that_cannot_be_run_are_refused(study, rows, message):
    (study / "conditions.csv").write_text(f"classifier,level,repetitions\n{rows}")
    with pytest.raises(InputError, match=message):
        Session(open_study(study), Request("S01", 1))


def test_a_new_studys_comments_are_its_defaults(tmp_path, cli):
    cli("init", tmp_path, "--placement", "adaptive")
    settings = open_study(tmp_path).settings
    assert settings.model_dump(exclude_defaults=True) == {"experiment": {"placement": "adaptive"}}
    uncommented = re.sub(r"(?m)^# (\w+ = .)", r"\1", (tmp_path / "study.toml").read_text("utf-8"))
    assert Settings.model_validate(tomllib.loads(uncommented)) == settings
    assert "is a study already" in cli("init", tmp_path, code=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[experiment]\nqestion = 'male'", "no setting 'qestion'. Did you mean 'question'"),
        ("[expriment]", "Did you mean 'experiment'"),
        ("question = 'male'", r"belongs under \[experiment\]"),
        ("[display]\nquestion = 'male'", r"belongs under \[experiment\]"),
        ("[experiment]\ntest_blocks = 0", "experiment.test_blocks"),
        ("[display]\nrise_s = 0,5", "line 2"),
        ("[analysis]\nexclude = [{subject = 'S01'}]", "reason"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        open_study(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_settings_saved_by_notepad_are_read(tmp_path, encoding):
    (tmp_path / "study.toml").write_bytes(
        '[text]\r\nrest = "Zeit für ein Päuschen"'.encode(encoding)
    )
    assert open_study(tmp_path).settings.text.rest == "Zeit für ein Päuschen"


def test_a_rebuild_keeps_the_faces_of_the_last_build(study):
    path = study / "stimulus_set" / "provenance.json"
    provenance = json.loads(path.read_text())
    provenance["settings"] |= {"faces": "photos", "labels": "mine.csv"}
    path.write_text(json.dumps(provenance))
    again = stimulus_settings(open_study(study), None)
    assert (again.faces, again.labels) == ("photos", "mine.csv")
    other = stimulus_settings(open_study(study), "london")
    assert (other.faces, other.labels) == ("london", "")

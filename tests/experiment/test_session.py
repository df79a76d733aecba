import json
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from experiment.records.subjects import locked, read_subjects
from experiment.study.folder import open_study
from lab_common.errors import InputError

ADAPTIVE = '[experiment]\nplacement = "adaptive"'


def test_a_block_is_the_papers_and_the_log_has_the_promised_columns(lab):
    seen = lab.sit().seen
    assert set(Counter((t.condition, t.level) for t in seen).values()) == {8}
    assert len(seen) == 256
    assert 100 < sum(t.male_side == "left" for t in seen) < 156
    log = pd.read_csv(lab.file())
    assert ",".join(log.columns[:13]) == (
        "subject,session,phase,block,trial,classifier,level,male_side,question,"
        "response_side,correct,rt,simulated"
    )
    assert list(log.level) == [t.level for t in seen]
    assert list(log.correct) == list(log.male_side == log.response_side)


def test_asking_for_the_female_face_reverses_what_is_correct(lab):
    lab.configure(
        '[experiment]\nquestion = "Female"\n[text]\ndiscrimination = "{x} 誰が{question}?"'
    )
    assert lab.sit(20).texts == ["{x} 誰がfemale?"]
    log = lab.log()
    assert list(log.correct) == list(log.male_side != log.response_side)
    lab.configure('[experiment]\nquestion = "old"')
    with pytest.raises(InputError, match="female or male"):
        lab.sit()


@pytest.mark.parametrize("settings", ["", ADAPTIVE])
def test_interrupted_sessions_show_exactly_the_trials_of_an_unbroken_one(lab, settings):
    lab.configure(settings)
    unbroken = lab.sit(subject="S02", blocks=2, phase="test").seen
    pieces = []
    for seed, patience in enumerate((0, 1, 100, 155, 0, 97, 159), 7):  # only the first seed counts
        pieces += lab.sit(patience, blocks=2, phase="test", seed=seed).seen
    assert pieces == unbroken
    assert list(lab.log().trial) == [*range(1, 257)] * 2


def test_adaptive_blocks_interleave_the_classifiers_equally_and_train_on_fixed_levels(lab):
    lab.configure(ADAPTIVE)
    assert len({t.level for t in lab.sit().seen}) == 8
    seen = lab.sit(phase="test").seen
    assert set(Counter(t.condition for t in seen).values()) == {64}
    assert np.median([t.level for t in seen]) == pytest.approx(0.3, rel=0.35)
    assert sum(t.level == 2.5 for t in seen) >= 16


def test_a_log_cut_at_any_byte_resumes_with_no_trial_lost_or_repeated(lab):
    lab.shorten()
    order = lab.sit().seen
    lab.crash()
    whole = lab.file().read_bytes()
    ends = [i for i, byte in enumerate(whole) if byte == ord("\n")]
    for cut in [0, 5, 40, ends[0], ends[0] + 1, *range(ends[3] + 1, ends[2], -6)]:
        torn = whole[:cut] + b"\0" * (cut % 2 * 30)
        lab.file().write_bytes(torn)
        kept = len(lab.log())
        assert kept >= sum(end <= cut for end in ends[1:])
        assert lab.sit().seen == order[kept:]
        assert list(lab.log().trial) == [*range(1, 9)]
        assert lab.file().read_bytes() == torn
        for path in lab.file().parent.glob("S01_002*"):
            path.unlink()


def test_a_full_disk_stops_the_session_and_keeps_the_earlier_trials(lab):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, before[1]))
    try:
        with pytest.raises(InputError, match="Free some disk space"):
            lab.sit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert 50 < len(lab.log()) < 256
    lab.sit()
    assert list(lab.log().trial) == [*range(1, 257)]


def test_copies_of_a_trial_file_count_once_however_they_were_saved(lab):
    lab.sit(30)
    folder, log = lab.file().parent, pd.read_csv(lab.file())
    shutil.copy(lab.file(), folder / "Copy of S01_001_trials.csv")
    log.iloc[:10].to_csv(folder / "S01_001_trials (2).CSV", sep=";", decimal=",", index=False)
    log.to_excel(folder / "S01_001_trials.xlsx", index=False)
    assert list(lab.log().trial) == [*range(1, 31)]

    lab.crash()
    swapped = log.response_side.map({"left": "right", "right": "left"})
    edited = log.assign(correct=1 - log.correct, response_side=swapped)
    edited.to_csv(folder / "S01_001_trials edited.csv", index=False)
    assert list(lab.log().response_side) == list(log.response_side)
    for name in "Copy of S01_001_trials.csv", "S01_001_trials.xlsx":
        (folder / name).unlink()
    log[:20].to_csv(lab.file(), index=False)  # now only the edited copy has the last trials
    with pytest.raises(InputError, match=r"trials.csv and .*edited.csv disagree"):
        lab.log()


def test_a_shorter_copy_never_stands_in_for_a_crashed_sessions_damaged_log(lab):
    lab.sit(30)
    lab.crash()
    pd.read_csv(lab.file())[:10].to_csv(lab.file(ending="trials (1).csv"), index=False)
    lab.file().write_text("nonsense")
    with pytest.raises(InputError, match="Restore it"):
        lab.log()


@pytest.mark.parametrize("name", ["S01 backup", "S1", "0S01"])
def test_a_copied_subject_folder_is_not_a_second_subject(lab, name):
    lab.sit(3)
    shutil.copytree(lab.file().parent, lab.folder / "subjects" / name)
    if name == "S1":
        with pytest.raises(InputError, match="are one subject"):
            read_subjects(open_study(lab.folder))
    else:
        assert [subject.id for subject in read_subjects(open_study(lab.folder))] == ["S01"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lab: lab.shorten(), r"the conditions \(fld at level 0.05"),
        (lambda lab: lab.configure('[experiment]\nquestion="female"'), "was male, now female"),
        (lambda lab: lab.configure("[display]\nplateau_s=0.2"), "plateau_s"),
        (lambda lab: lab.configure(ADAPTIVE), "placement"),
    ],
)
def test_a_changed_study_is_refused_and_the_change_named(lab, change, named):
    lab.sit(1)
    lab.sit(1, subject="P01", phase="pilot")
    change(lab)
    with pytest.raises(InputError, match=named):
        lab.sit()
    shutil.rmtree(lab.file().parent)
    lab.sit(2, subject="P01")  # a pilot binds nobody
    assert list(lab.log("P01").phase) == ["pilot", "training", "training"]


def test_reordered_conditions_are_no_change(lab):
    lab.sit(1)
    path = lab.folder / "conditions.csv"
    pd.read_csv(path)[::-1].to_csv(path, sep=";", decimal=",", index=False)
    assert lab.sit(5).seen == lab.sit(6, subject="S02").seen[1:]


def test_a_pilot_resumes_unless_its_conditions_changed(lab):
    lab.sit(2, phase="pilot")
    lab.sit(1, phase="pilot")
    lab.shorten()
    lab.sit(1, phase="pilot")
    assert lab.log()[["block", "trial"]].to_numpy().tolist() == [[1, 1], [1, 2], [1, 3], [2, 1]]


def test_training_leads_to_test_and_then_the_subject_has_finished(lab):
    lab.shorten()
    lab.configure("[experiment]\ntest_blocks=1", "min_blocks=2\nmax_blocks=2\npractice_rounds=0")
    person = lab.sit(blocks=9)
    assert list(lab.log().phase) == ["training"] * 16 + ["test"] * 8
    assert person.texts[-2] == "Take a break. You have done 16 of 24 trials."
    with pytest.raises(InputError, match="has finished"):
        lab.sit()


def test_overruling_the_rule_is_on_record_and_holds(lab):
    lab.sit(3)
    lab.sit(3, phase="test")
    lab.sit(3)
    records = lab.subject().records
    assert [bool(records[n].overruled) for n in (1, 2, 3)] == [False, True, False]
    assert "training block 1, trial 4" in records[2].overruled
    assert list(lab.log().phase) == ["training"] * 3 + ["test"] * 6
    assert records[1].settings["training"]["practice_rounds"] == 0


def test_classification_shows_each_face_once_and_resumes(lab):
    seen = lab.sit(7, task="classification").seen + lab.sit(task="classification").seen
    assert sorted(t.row for t in seen) == [*range(20)]
    log = lab.subject().logs["classification"]
    assert set(log.response) == {"male"}
    assert list(log.correct) == [int(face) % 2 == 1 for face in log.face]
    assert lab.log().empty


def test_a_record_from_a_newer_release_or_none_at_all_is_refused(lab):
    lab.sit(1)
    path = lab.file().with_name("S01_001_session.json")
    path.write_text(json.dumps({"format": 4}))
    with pytest.raises(InputError, match="newer"):
        lab.sit()
    path.unlink()
    with pytest.raises(InputError, match="Restore them from a backup"):
        lab.sit()


def test_a_file_that_a_crash_left_empty_is_never_written_to_again(lab):
    lab.file().parent.mkdir()
    lab.file().touch()
    lab.sit(1)
    assert list(lab.subject().records) == [2]


def test_a_person_cannot_take_a_simulated_observers_id(lab):
    lab.sit(1, simulated=True)
    with pytest.raises(InputError, match="is a simulated observer"):
        lab.sit()


def test_two_launches_for_one_subject_cannot_overlap(study, cli):
    with locked(open_study(study), "S01"):
        assert "running already" in cli("run", "--subject", "S01", "--study", study, code=1)


@pytest.mark.parametrize("typed", ["s01", "S1", "S-01", "SO1", "S001"])
def test_a_mistyped_id_starts_no_second_participant(lab, cli, typed):
    lab.sit(1)
    assert "there is 'S01'" in cli("run", "--subject", typed, "--study", lab.folder, code=1)
    assert [path.name for path in (lab.folder / "subjects").glob("[!.]*")] == ["S01"]


@pytest.mark.parametrize(
    "typed", ["../x", "Ann Lee", "con", "LPT1", "a.b", "=1", "x" * 33, "Zoë", ""]
)
def test_an_id_must_be_a_safe_file_name(study, cli, typed):
    assert "cannot be a subject ID" in cli("run", "--subject", typed, "--study", study, code=1)


def test_a_lost_trial_file_is_noticed_and_its_return_counts_nothing_twice(lab, tmp_path, capsys):
    lab.sit(5)
    lab.crash()
    away = tmp_path / "away"
    away.mkdir()
    shutil.move(lab.file(), away)
    with pytest.raises(InputError, match="has no trial file"):
        lab.sit()
    lab.file().write_text("")
    lab.sit(8)
    shutil.copy(away / lab.file().name, lab.file())
    assert list(zip(lab.log().session, lab.log().trial, strict=True)) == [
        (1 if trial <= 5 else 2, trial) for trial in range(1, 9)
    ]
    assert "5 trials in two sessions" in capsys.readouterr().err


def test_logs_that_a_spreadsheet_saved_keep_their_faces_and_their_last_row(lab):
    lab.sit(task="classification")
    before = lab.subject().logs["classification"]
    (path,) = lab.file().parent.glob("*.csv")
    text = pd.read_csv(path).assign(notes="").to_csv(index=False).rstrip()
    path.unlink()
    path.with_suffix(".txt").write_text(text)
    pd.testing.assert_frame_equal(lab.subject().logs["classification"], before)


@pytest.mark.parametrize("setting", ['classes = ["male", "female"]', 'faces = "london"'])
def test_a_stimulus_set_built_under_other_settings_is_refused(lab, cli, setting):
    lab.configure(f"[stimuli]\n{setting}")
    printed = cli("run", "--pilot", "--study", lab.folder, code=1)
    assert f"was built with {setting.split()[0]}" in printed


def test_a_resumed_placer_learns_nothing_from_training_trials(lab):
    lab.shorten()
    lab.configure(ADAPTIVE)
    untrained = lab.sit(subject="S02", blocks=3, phase="test").seen
    lab.sit(blocks=3, phase="training", rule=lambda _: "left")
    assert lab.sit(blocks=3, phase="test").seen == untrained

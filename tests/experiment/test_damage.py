"""Damaged or misplaced data gives the same trials, or a message with the file and the remedy."""

import re
import shutil
from random import Random

import pandas as pd
import pytest

from analysis.exclusions import exclusion_table
from decision_images import Study
from experiment.records.comparing import refuse_different_setups
from experiment.records.subjects import read_subjects
from experiment.sessions.progress import warn_of_incomplete
from experiment.study.folder import open_study
from lab_common import files
from lab_common.errors import InputError

NO_TRAINING = "practice_rounds = 0\nmin_blocks = 0\nmax_blocks = 0"
EXCLUDE = '[analysis]\nexclude = [{{subject = "S01", {} reason = "lost"}}]'


def edit(path, change):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def with_cell(column, value, row=3):
    def change(log):
        log.loc[row, column] = value(log.loc[row, column]) if callable(value) else value
        return log

    return change


def other_side(side):
    return "left" if side == "right" else "right"


def other_flag(flag):
    return str(1 - int(flag))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_cell("session", "2"), "row 5 is not of session 1"),
        (with_cell("trial", "3"), "row 5 answers an earlier row"),
        (lambda log: log[log.correct == "1"], r"lacks training block 1, trial \d+"),
        (lambda log: log[1:], "lacks training block 1, trial 1,"),
        (with_cell("correct", other_flag), "row 5: correct is"),
        (with_cell("response_side", other_side), "row 5: correct is"),
        (with_cell("male_side", other_side), "row 5: male_side is"),
        (with_cell("level", "0.7"), "row 5: level is 0.7"),
        (with_cell("level", lambda level: str(1.01 * float(level))), "row 5: level is"),
        (with_cell("classifier", "lsq"), "row 5: condition is lsq"),
        (with_cell("orientation", "inverted"), r"row 5: condition is \w+, inverted"),
        (with_cell("trial", "300"), "row 5: trial is 300"),
        (with_cell("simulated", "1"), "row 5: simulated is True"),
    ],
)
def test_a_log_is_checked_against_its_schedule_even_after_a_crash(lab, change, message):
    lab.sit(40)
    lab.crash()
    edit(lab.file(), change)
    with pytest.raises(InputError, match=rf"S01_001_trials.csv.*{message}.*Restore it"):
        lab.log()


def test_edits_that_agree_with_the_schedule_show_in_the_seal(lab):
    lab.sit(40)
    whole = lab.file().read_bytes()
    edit(lab.file(), lambda log: log[:-1])
    with pytest.raises(InputError, match="holds 39 trials, but the session ended with 40"):
        lab.log()
    lab.file().write_bytes(whole)
    for cells in {"correct": other_flag, "response_side": other_side}, {"rt": ""}:
        for column, value in cells.items():
            edit(lab.file(), with_cell(column, value))
        with pytest.raises(InputError, match="has been changed since the session ended"):
            lab.log()
        lab.file().write_bytes(whole)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_cell("confidence", "0"), "confidence is '0'"),
        (with_cell("response", "female"), "response is female"),
        (with_cell("face", "999"), "face is 999"),
    ],
)
def test_a_classification_log_is_checked_too(lab, change, message):
    lab.sit(task="classification")
    lab.crash()
    edit(lab.file(ending="classification.csv"), change)
    with pytest.raises(InputError, match=message):
        lab.subject()


def test_a_lost_session_is_refused_until_it_is_excluded(lab):
    lab.configure("", NO_TRAINING)
    for _ in range(3):
        lab.sit(10)
    for path in lab.file().parent.glob("S01_002*"):
        path.unlink()
    with pytest.raises(InputError, match=r"no file of session 2.*session = 2"):
        lab.log()
    lab.configure(EXCLUDE.format("session = 2,"), NO_TRAINING)
    assert list(lab.subject().counted("discrimination").session.unique()) == [1, 3]
    assert list(Study(lab.folder).analyse().exclusions.session) == [2]


@pytest.mark.parametrize("ending", ["trials.csv", "session.json"])
def test_the_remedy_for_a_damaged_training_session_lets_the_study_go_on(lab, ending):
    lab.sit(10), lab.sit(10), lab.sit(10, phase="test")
    path = lab.file(2, ending)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError) as refusal:
        lab.log()
    lab.configure(f"[analysis]\nexclude = [{re.search('{.*}', str(refusal.value))[0]}]")
    lab.sit(10)
    assert list(exclusion_table([lab.subject()], open_study(lab.folder)).trials) == [0]
    assert len(lab.subject().counted("discrimination")) == 20


def test_a_new_session_never_gets_the_number_of_an_excluded_one(lab):
    lab.configure(EXCLUDE.format("session = 2,"), NO_TRAINING)
    lab.sit(3), lab.sit(2)
    assert list(lab.subject().counted("discrimination").session) == [1, 1, 1, 3, 3]


@pytest.mark.parametrize("task", ["discrimination", "classification"])
def test_two_sittings_with_one_number_are_refused_and_the_remedy_works(lab, tmp_path, task):
    lab.sit(3)
    lab.sit(4, task=task)
    away = {path: path.read_text() for path in lab.file().parent.glob("S01_002*")}
    for path in away:
        path.unlink()
    lab.sit(6)
    for path, text in away.items():
        copy = path.with_stem(f"{path.stem} (booth 2)")
        copy.write_text(text.replace('"started": "2', '"started": "1'))
    with pytest.raises(InputError, match="two sittings with one number") as refusal:
        lab.log()
    moved = "*booth*" if "two files" in str(refusal.value) else "*booth*.json"
    for path in lab.file().parent.glob(moved):
        path.unlink()
    assert len(lab.log()) == 9
    assert len(lab.subject().counted("classification")) == (4 if task == "classification" else 0)
    assert lab.subject().setup("classification") is None


def test_neither_a_stale_record_nor_a_blocks_exclusion_hides_lost_rows(lab):
    lab.sit(5, phase="test")
    shutil.copy(lab.file(ending="session.json"), lab.file(ending="session (1).json"))
    lab.crash()
    lab.configure(EXCLUDE.format("session = 1, block = 2,"))
    edit(lab.file(), lambda log: log[:-1])
    with pytest.raises(InputError, match="holds 4 trials"):
        lab.log()


def test_a_withdrawn_subjects_damaged_files_stop_nothing(lab):
    lab.sit(10)
    lab.file().write_text("nonsense")
    lab.configure(EXCLUDE.format(""))
    assert lab.subject().counted("discrimination").empty


@pytest.mark.parametrize("place", ["", "booth 2/S01", "S01/S01", "_old"])
def test_misplaced_files_are_refused(lab, cli, place):
    lab.sit(3)
    paths = list(lab.file().parent.iterdir())
    (target := lab.folder / "subjects" / place).mkdir(parents=True, exist_ok=True)
    for path in paths:
        shutil.move(path, target)
    for command in ["status"], ["analyse"], ["run", "--subject", "S01"]:
        printed = cli(*command, "--study", lab.folder, code=1)
        assert f"{target / 'S01_001_session.json'} is not directly in the folder of S01" in printed


@pytest.mark.parametrize("name", ["pilot_classification", "a_001_trials", "x_session", "007"])
def test_any_valid_id_reads_back(lab, cli, name):
    lab.sit(3, subject=name)
    lab.sit(4, subject=name, task="classification")
    lab.sit(2, subject=name)
    assert re.search(
        rf"{name} +classification block 1, trial 5", cli("status", "--study", lab.folder)
    )
    assert list(lab.log(name).session) == [1, 1, 1, 3, 3]


@pytest.mark.parametrize(
    ("settings", "shown", "named"),
    [
        ('[experiment]\nquestion = "female"', {}, "question"),
        ("[display]\nrise_s = 0.1", {}, "rise_s"),
        ("[display]\nwidth_deg = 6", {}, "width_deg"),
        ("[display]\nmean_luminance_cd_m2 = 30", {}, "mean_luminance_cd_m2"),
        ("", {"mean_luminance_cd_m2": None, "background_grey": 186}, "the background"),
    ],
)
def test_subjects_with_another_set_up_are_not_pooled(lab, cli, tmp_path, settings, shown, named):
    lab.sit(5, phase="test")
    lab.configure(settings)
    with pytest.raises(InputError, match=f"could not be pooled with S01.* {named}"):
        lab.sit(5, subject="S02", shown=shown, phase="test")
    shutil.move(lab.file().parent, tmp_path)  # as on a computer that has not synced
    lab.sit(5, subject="S02", shown=shown, phase="test")
    shutil.move(tmp_path / "S01", lab.folder / "subjects")
    printed = cli("analyse", "--study", lab.folder, code=1)
    assert re.search(f"S01 and S02 cannot be pooled.* {named}", printed)


def test_other_levels_or_another_measured_booth_are_no_bar_to_pooling(lab):
    lab.sit(5, phase="test")
    lab.shorten()
    booth = {"screen": {"computer": "other", "screen": 0}, "background_grey": 120}
    lab.sit(5, subject="S02", shown=booth | {"mean_luminance_cd_m2": 50.3}, phase="test")
    refuse_different_setups(subjects := read_subjects(open_study(lab.folder)), lab.store)
    assert len(subjects) == 2


def test_a_calibration_that_moves_the_background_stops_a_subjects_session(lab):
    lab.sit(3)
    with pytest.raises(InputError, match="was grey level 170, now 186"):
        lab.sit(3, shown={"mean_luminance_cd_m2": None, "background_grey": 186})
    lab.sit(3, shown={"mean_luminance_cd_m2": 49.8, "background_grey": 176})  # a dimmer screen
    assert list(lab.log().session) == [1, 1, 1, 2, 2, 2]


def test_a_newcomer_must_suit_everyone_before_them(lab):
    for name, grey in ("S01", 186), ("S02", 189):
        lab.sit(1, subject=name, shown={"mean_luminance_cd_m2": None, "background_grey": grey})
    with pytest.raises(InputError, match="could not be pooled with S02"):
        lab.sit(1, subject="S03", shown={"mean_luminance_cd_m2": None, "background_grey": 183})
    lab.configure(EXCLUDE.format("").replace("S01", "S02"))
    lab.sit(1, subject="S03", shown={"mean_luminance_cd_m2": None, "background_grey": 183})


def test_a_second_booth_with_no_photometer_is_refused_or_told_of(lab, capsys):
    booth = {"screen": {"computer": "other", "screen": 0}, "mean_luminance_cd_m2": None}
    lab.sit(1)
    with pytest.raises(InputError, match="only one of the two screens"):
        lab.sit(1, shown=booth)
    shutil.rmtree(lab.file().parent)
    lab.sit(1, shown={"mean_luminance_cd_m2": None}), lab.sit(1, shown=booth)
    assert "No photometer has shown" in capsys.readouterr().err


def test_subjects_must_share_an_axis_unless_it_is_their_own(lab):
    lab.sit(1)
    setup = lab.subject().setup("discrimination")
    axes = {"svm": "a", "svm, own": "b", "search": "c"}
    assert setup.model_copy(update={"stimuli": axes}).shared()["stimuli"] == {"svm": "a"}


def test_a_background_that_moved_between_stored_sessions_is_told_of(lab, capsys):
    lab.sit(2), lab.sit(2, phase="test")
    record = lab.file(2, "session.json")
    record.write_text(record.read_text().replace('m2": 50.0,\n    "view', 'm2": 150,\n    "view'))
    refuse_different_setups([lab.subject()], lab.store)
    assert "to session 2, there is a change in the background" in capsys.readouterr().err


@pytest.mark.parametrize("merged", [True, False])
def test_two_people_with_one_id_are_parted_with_nothing_lost(lab, cli, tmp_path, merged):
    folder, first = lab.file().parent, tmp_path / "first"
    theirs = lab.sit(20, seed=1).seen
    shutil.move(folder, first)
    others = lab.sit(10, seed=2).seen + lab.sit(15).seen
    record = lab.file(ending="session.json")
    record.write_text(record.read_text().replace('"started": "2', '"started": "3'))  # later
    if merged:  # as a sync client leaves them
        for path in first.iterdir():
            shutil.move(path, folder / f"{path.stem} (conflicted copy){path.suffix}")
    else:
        folder.rename(folder.with_name("S01 (1)"))
        shutil.move(first, folder)
    raw = sorted(path.read_bytes() for path in lab.folder.glob("subjects/*/S01_*"))
    named = re.search('part "?(S01[^"N]*)"? NEW_ID', cli("status", "--study", lab.folder, code=1))
    cli("part", named[1].strip(), "S07", "--study", lab.folder)

    assert sorted(path.read_bytes() for path in lab.folder.glob("subjects/*/S01_*")) == raw
    for name, seen in ("S01", theirs), ("S07", others):
        seen += lab.sit(5, subject=name).seen
        assert list(lab.log(name).level) == [trial.level for trial in seen]
    assert set(Study(lab.folder).trials().subject) == {"S01", "S07"}
    assert "nobody to part" in cli("part", "S01", "S08", "--study", lab.folder, code=1)


@pytest.mark.parametrize("steps", [1, 3, 4])
def test_parting_that_was_killed_is_finished_by_running_it_again(lab, monkeypatch, steps):
    lab.sit(6, seed=1)
    for path in list(lab.file().parent.iterdir()):
        text = path.read_text().replace('"started": "2', '"started": "1')
        path.unlink()
        (lab.folder / f"{path.stem} (1){path.suffix}").write_text(text)
    lab.sit(9, seed=2)
    for path in lab.folder.glob("S01*"):
        shutil.move(path, lab.file().parent)

    stray = lab.file(2)
    stray.write_text(lab.file().read_text())
    with pytest.raises(InputError, match="the schedule of neither"):
        Study(lab.folder).part("S01", "S07")
    stray.unlink()

    def killed(changes):
        apply(dict(list(changes.items())[:steps] if len(changes) > 1 else changes))

    apply = files._apply
    with monkeypatch.context() as patch:
        patch.setattr(files, "_apply", killed)
        Study(lab.folder).part("S01", "S07")
    if steps < 4:
        Study(lab.folder).part("S01", "S07")
    assert Study(lab.folder).trials().subject.value_counts().to_dict() == {"S01": 6, "S07": 9}
    with pytest.raises(InputError, match="S07 already"):
        Study(lab.folder).part("S01", "S07")


def test_parting_a_mere_copy_makes_no_second_subject(lab):
    lab.sit(1)
    shutil.copytree(lab.file().parent, lab.folder / "subjects" / "S01 (1)")
    Study(lab.folder).part("S01 (1)", "S07")
    with pytest.raises(InputError, match="are one subject"):
        Study(lab.folder).trials()


def resave(path, rng):
    log = pd.read_csv(path).sample(frac=1, random_state=0).rename(columns=str.upper)
    if rng.random() < 0.3:
        log.to_excel(path.with_suffix(".xlsx"), index=False)
        path.unlink()
    else:
        sep, decimal = rng.choice([";,", ",.", "\t."])
        log.to_csv(path, sep=sep, decimal=decimal, index=False, encoding="utf-8-sig")


def edit_a_cell(path, rng):
    log = pd.read_csv(path, dtype=str)
    column = rng.choice([c for c in log if c not in ("rt", "duration_s", "dropped_frames", "time")])
    value = rng.choice([*log[column].dropna(), "", "0", "2", "test", "left"])
    edit(path, with_cell(column, value, rng.randrange(max(len(log), 1))))


def cut(path, rng):
    path.write_bytes(path.read_bytes()[: rng.randrange(path.stat().st_size)])


def move(path, rng):
    subjects = path.parents[1]
    target = rng.choice([subjects, path.parent / "new", subjects / "S02", subjects.parent])
    target.mkdir(exist_ok=True)
    shutil.move(path, target)


def lose_session(path, rng):
    for each in path.parent.glob(f"{path.name[:7]}*"):
        each.unlink()


def copy_beside(path, rng):
    name = rng.choice(["Copy of {}", "{} (1)", "{} (Ann's conflicted copy)", "old_{}", "{}_backup"])
    shutil.copy(path, path.with_stem(name.format(path.stem)))


def keep_a_worked_copy(path, rng):
    shutil.copy(path, copy := path.with_stem(f"{path.stem} worked"))
    rng.choice(TO_LOGS)(copy, rng)


def back_up(path, rng):
    subjects = path.parents[1]
    place = rng.choice(["S01/backup", "S01 backup", "_old/S01", "backup/2027/S01", "S02/S01"])
    (subjects / place).mkdir(parents=True, exist_ok=True)
    for each in path.parent.glob("S01_*"):
        shutil.copy(each, subjects / place)


def add_a_file(path, rng):
    name = rng.choice(USERS_FILES)
    (path.parent / name).parent.mkdir(exist_ok=True)
    (path.parent / name).write_bytes(rng.choice([b"", b"fine, he said", b"{}", b"\x00\xff%PDF"]))


def gather_the_trials(path, rng):
    name = rng.choice(["all_trials.csv", "S01/all_trials.csv", "S01/S01_all_2027_trials.csv"])
    Study(path.parents[2]).trials().to_csv(path.parents[1] / name, index=False)


USERS_FILES = [
    *("consent_20270102_signed.pdf", "S01_search_notes.txt", "missed_trials.xlsx", ".DS_Store"),
    *("S01_001_trials_fits.csv", "S01_002_session_notes.json", "S01_20270102_trials.csv"),
    *("~$S01_002_trials.xlsx", "../notes_001_session.json", "../S02/consent.pdf", "../Thumbs.db"),
]
HARMLESS = [resave, copy_beside, keep_a_worked_copy, back_up, add_a_file, gather_the_trials]
TO_ANY_FILE = [cut, move, lose_session, lambda path, _: path.unlink()]
TO_LOGS = [
    edit_a_cell,
    lambda path, rng: edit(path, lambda log: log.sample(frac=0.8, random_state=1)),
]


@pytest.mark.parametrize("seed", range(3))
def test_damage_is_never_silent_and_innocent_acts_block_nobody(lab, tmp_path, capsys, seed):
    def counted():
        study = open_study(lab.folder)
        warn_of_incomplete(subjects := read_subjects(study), study.settings)
        logs = [subject.counted(task) for subject in subjects for task in subject.logs]
        return [log.drop(columns="session").to_csv(index=False) for log in logs]

    rng, subjects = Random(seed), lab.folder / "subjects"
    lab.shorten()
    lab.configure("[experiment]\ntest_blocks = 3", "min_blocks = 1\nmax_blocks = 1")
    lab.sit(task="classification")
    lab.sit(blocks=4)
    unbroken = counted()
    shutil.rmtree(subjects)
    for task, trials in ("classification", 20), ("discrimination", 40):
        while trials:
            trials -= len(lab.sit(rng.randrange(18), task=task, blocks=4).seen)
            if rng.random() < 0.5:
                lab.crash(max(lab.subject().records))
    assert counted() == unbroken
    shutil.copytree(subjects, tmp_path / "backup")
    sessions = max(lab.subject().records)

    for turn in range(24):
        is_innocent = turn % 2
        damage = rng.choice(HARMLESS if is_innocent else TO_ANY_FILE + TO_LOGS)
        paths = sorted(subjects.glob("S01/*" if damage in TO_ANY_FILE else "S01/*.csv"))
        damage(rng.choice(paths), rng)
        capsys.readouterr()
        try:
            same, message = counted() == unbroken, capsys.readouterr().err
        except InputError as error:
            same, message = False, str(error)
        if is_innocent:
            assert same and not message, damage
            assert len(lab.sit(1, phase="pilot").seen) == 1
            assert max(lab.subject().records) == sessions + 1
        elif not same:
            assert str(subjects) in message
            assert re.search("[Rr]estore|Move", message), message
        assert len(lab.sit(1, subject="S09", seed=9).seen) == 1  # whatever happened to S01
        shutil.rmtree(subjects)
        shutil.copytree(tmp_path / "backup", subjects)
        for stray in lab.folder.glob("S01_*"):
            stray.unlink()

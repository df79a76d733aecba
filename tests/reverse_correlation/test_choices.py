"""Tables of choices, as people keep them."""

import pandas as pd
import pytest

from analysis.reverse_correlation.choices import read_choices
from decision_images import InputError


@pytest.fixture
def read(tmp_path):
    def read(*texts, between=None, **where):
        paths = [tmp_path / str(number) / "table.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8")
        return read_choices(paths, between, where, {}).drop(columns="series")

    return read


CLEAN = "subject,stimulus,response\nA,2,1\nA,1,-1\nB,1,1\n"


@pytest.mark.parametrize(
    "text",
    [
        "Subject;Stimulus;Response\nA;2;+1\n\nA;1;−1\nB;1;1\n",
        "My study\nsubject,stimulus,response\nA,2.0,1.0\nA,1.0,-1.0\nB,1.0,1.0\n",
        "participant\tstim\tresponse\nA\t2\tori\nA\t1\tinv\nB\t1\tOriginal\n",
        "subject,chosen\nA,rcic_b_1_00002_ori.png\nA,x/rcic_b_1_00001_inv.png\nB,00001_ORI.jpg\n",
        "subject,stimulus\nA,rcic_00002_ori.png\nA,rcic_00001_inv.png\nB,rcic_00001_ori.png\n",
        "subject,stimulus,response\nA,2,1\nA,1,-1\nA,3,\nB,1,1\n",
        "subject,response,chosen\nA,0,2_ori.png\nA,1,1_inv.png\nB,1,1_ori.png\n",
    ],
)
def test_other_spellings_give_the_same_trials(read, text):
    pd.testing.assert_frame_equal(read(text), read(CLEAN))


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("subject,stimulus,response\nA,0,1\nA,1,-1\n", "count from 1"),
        ("subject,stimulus,response\nA,1,0\nA,2,1\n", "-1 for the inverse"),
        ("subject,stimulus,response\nA,1,1\nA,2,2\n", "-1 for the inverse"),
        ("stimulus,response\n1_ori.png,f\n2_inv.png,j\n", "a column `chosen`"),
        ("response,chosen\n1,1_inv.png\n-1,2_inv.png\n", "contradicts chosen"),
        ("subject,stimulus,response\n,1,1\nA,2,1\n", "Fill it in"),
        ("subject,stimulus,response,simulated\nA,1,1,1\nB,1,1,0\n", "never mixed"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_remedy(read, text, remedy):
    with pytest.raises(InputError, match=remedy):
        read(text)


def test_two_tables_with_the_same_subjects_are_kept_apart_when_the_remedy_is_followed(read):
    with pytest.raises(InputError, match="--between file"):
        read(CLEAN, CLEAN)
    assert read(CLEAN, CLEAN, between="file").subject.nunique() == 4


def test_sides_and_times_are_read_in_either_form(read):
    original = read("stimulus,response,original_side,rt\n1,1,left,0.8\n2,-1,left,0.3\n")
    chosen = read("stimulus,response,chosen_side,RT (ms)\n1,1,Left,800\n2,-1,Right,300\n")
    pd.testing.assert_frame_equal(original, chosen)
    assert original.side.tolist() == [-1, -1] and original.rt_s.tolist() == [0.8, 0.3]


def test_files_of_one_person_each_are_chosen_and_compared_together(read, capsys):
    texts = [f"stimulus,response,asked\n1,1,{asked}\n2,-1,{asked}\n" for asked in "aab"]
    assert read(*texts).subject.nunique() == 3
    assert "differ in asked" in "".join(capsys.readouterr())
    assert read(*texts, asked={"a"}).subject.nunique() == 2


def test_a_row_for_each_person_is_read_as_qualtrics_writes_it(read):
    trials = read(
        'ResponseId,Q1,Q2\nResponse ID,Which?,Which?\n"{""ImportId"":""_recordId""}",{},{}\n'
        "R_1,2_ori.png,1_inv.png\nR_2,,1_ori.png\n"
    )
    pd.testing.assert_frame_equal(trials, read(CLEAN.replace("A", "R_1").replace("B", "R_2")))

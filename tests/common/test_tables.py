import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import Workbook

from lab_common.errors import InputError
from lab_common.files import decode
from lab_common.tables import Table, read_table, write_table

CLEAN = "name,level,n_trials\nJürgen,0.05,8\n007,1.429,16\n"
SAVED_AS = {
    "clean": CLEAN.encode(),
    "german excel": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "quoted decimal commas": 'name,level,n_trials\nJürgen,"0,05",8\n007,"1,429",16'.encode(),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.replace("\n", ",\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "typed": "A, v2\n\n Name , LEVEL,N Trials\n\nJürgen , 0.05,8.0\n,,\n007,1.429,16".encode(),
    "spaces": CLEAN.replace(",", "   ").encode(),
    "header again": CLEAN.replace("007", "name,level,n_trials\n007").encode(),
}


def read(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content)
    return read_table(tmp_path / "t.csv", "name", "level")


def assert_clean(table):
    assert list(table.text("name")) == ["Jürgen", "007"]
    assert list(table.numbers("level")) == [0.05, 1.429]
    assert list(table.integers("n_trials")) == [8, 16]


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them_read_like_a_clean_one(tmp_path, way):
    assert_clean(read(tmp_path, SAVED_AS[way]))


def test_a_workbook_reads_like_a_clean_file(tmp_path):
    frame = pd.DataFrame({"Name": ["Jürgen", "007"], "level": [0.05, 1.429], "n_trials": [8, 16]})
    frame.to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1, index=False)
    assert_clean(read_table(tmp_path / "t.xlsx", "name", "level"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,level\n\na,high\n", "row 3: level is 'high'"),
        (b"name,level\na,\n", "row 2: level is empty"),
        (b"name,level\na,inf\n", "row 2: level is 'inf'"),
        (b"name,level\na,0,05\n", "row 2: there are more cells"),
        (b'name,level\na,"1,250"\n', "decimals or thousands"),
        (b"name;level;x\na;1.250;0,5\n", "decimals or thousands"),
        (b"name;level\na;1.000\nb;2.000\n", "decimals or thousands"),
        (b"name,level\na,500\nb,2.000\n", "decimals or thousands"),
        (b"name,levle\na,1\n", "no column 'level'. Its header reads: name, levle"),
        (b"name,level,Level\na,1,2\n", "more than one column 'level'"),
        (b"", "It is empty"),
        (b"\x89PNG\0\0\0\x81", "not a text"),
        (b"PK\x03\x04 broken", "not a readable .xlsx"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content).numbers("level")


@pytest.mark.parametrize(
    "content", [b"name,level\na,1.000\nb,2.500", b"name;level;x\na;1.000;0.5\nb;2.500;1"]
)
def test_three_decimals_are_read_where_nothing_speaks_for_thousands(tmp_path, content):
    assert list(read(tmp_path, content).numbers("level")) == [1, 2.5]


def test_a_frame_reads_like_a_clean_file():
    frame = pd.DataFrame({"Name": ["Jürgen", "007"], "level": [0.05, 1.429], "N trials": [8, 16]})
    table = Table.of_frame(frame.assign(gap=[None, 1.5]).set_index("Name"))
    assert_clean(table)
    assert list(table.text("gap")) == ["", "1.5"]


def test_only_a_table_of_bare_numbers_is_given_names(tmp_path, capsys):
    path = tmp_path / "t.csv"
    path.write_text("\n0,5;3\n1,5;4\n")
    table = read_table(path, "level", unnamed=["level", "n"])
    assert table.numbers("level").tolist() == [0.5, 1.5]
    assert "taken as level, n" in capsys.readouterr().err
    path.write_text("n;contrast\n3;0,5\n")
    with pytest.raises(InputError, match="no column 'level'"):
        read_table(path, "level", unnamed=["level", "n"])


def test_a_header_can_be_known_by_a_rule(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("Ratings\na;b;c\n1;2;3\n")
    assert list(read_table(path, is_header=lambda names: len(names) == 3).cells) == ["a", "b", "c"]
    with pytest.raises(InputError, match="no usable header"):
        read_table(path, is_header=lambda names: len(names) == 4)


def test_empty_rows_do_not_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("lab_common.tables.reading.MAX_ROWS", 3)
    assert_clean(read(tmp_path, CLEAN.encode() + b",,\r\n" * 9))
    workbook = Workbook()
    for line in CLEAN.split():
        workbook.active.append(line.split(","))
    workbook.active["XFD5000"].number_format = "0.00"
    workbook.save(tmp_path / "t.xlsx")
    assert_clean(read_table(tmp_path / "t.xlsx", "name", "level"))


def test_too_many_rows_are_refused_before_they_fill_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("lab_common.tables.reading.MAX_ROWS", 1000)
    content = CLEAN.encode() * 20_000
    tracemalloc.start()
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(content)


@pytest.mark.parametrize("limit", ["files.MAX_BYTES", "tables.reading.MAX_ROWS"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"lab_common.{limit}", 2)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, CLEAN.encode())


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_numbers_survive_writing_and_reading(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(pd.DataFrame({"level": values}), path)
    assert list(read_table(path, "level").numbers("level")) == values


def test_written_text_cannot_run_as_a_formula(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "-2", "@x", "plain"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=a", "'=1+1", "-2", "'@x", "plain"]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
@example("a,−1.0")
def test_valid_utf_8_is_never_taken_for_another_encoding(text):
    assert decode(Path(), text.encode()) == text

"""lab_common.files, on which a stimulus set's wholeness rests."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from lab_common.errors import InputError
from lab_common.files import atomic_writes, remove, sync, write_text


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def old(tmp_path):
    for name in "abc":
        write_text(tmp_path / name, "old")
    return contents(tmp_path)


def change(folder, then=lambda: None):
    with atomic_writes():
        write_text(folder / "a", "new")
        remove(folder / "b")
        then()
        write_text(folder / "c", "new")


def interrupt():
    raise KeyboardInterrupt


def test_ctrl_c_before_the_end_changes_nothing(tmp_path, old):
    with pytest.raises(KeyboardInterrupt):
        change(tmp_path, interrupt)
    assert contents(tmp_path) == old


def test_ctrl_c_among_the_renames_changes_everything(tmp_path, old, monkeypatch):
    def replace(source, target):
        os.replace(source, target)  # noqa: PTH105
        if source != target and target.name == "a":
            interrupt()

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        change(tmp_path)
    assert contents(tmp_path) == {"a": "new", "c": "new"}


@pytest.mark.parametrize("name", "abc")
def test_an_open_file_is_named_before_anything_changes(tmp_path, old, hold_open, name):
    hold_open(tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is open in another program.*Close it"):
        change(tmp_path)
    with pytest.raises(InputError, match="Close it"):
        write_text(tmp_path / name, "new")
    assert contents(tmp_path) == old


def test_sync_flushes_and_on_macos_empties_the_drives_cache(tmp_path, monkeypatch):
    calls = []
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, command: calls.append(command))
    with (tmp_path / "log").open("w") as file, monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda number: calls.append(os.fstat(number).st_size))
        patch.setitem(sys.modules, "fcntl", fcntl)
        patch.setattr(sys, "platform", "darwin")
        file.write("row")
        sync(file)
    assert calls == [3, 51]


def test_a_file_that_a_scanner_holds_for_a_moment_is_waited_for(tmp_path, old, monkeypatch):
    refusals = dict.fromkeys("ac", 2)

    def replace(source, target):
        if source != target and refusals[target.name]:
            refusals[target.name] -= 1
            raise PermissionError
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace)
    change(tmp_path)
    assert contents(tmp_path) == {"a": "new", "c": "new"}

"""The dialogs that a launch with no arguments opens."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from experiment.tasks import TASKS
from lab_common.errors import InputError

_NEW = "A new participant"
_PICK = "Choose…"


class Choice(NamedTuple):
    subject: str | None
    """The subject's ID. Only a pilot session may go without one."""
    task: str
    pilot: bool


def choose_session(
    known: Sequence[str], what_next: Callable[[str, str], str], task: str
) -> Choice | None:
    """Ask in a dialog which subject and task to run. Returns None on Cancel.

    `what_next(subject, task)` says which block is due. It is called only for the chosen subject.
    """
    _check_qt()
    from psychopy import gui

    dialog = gui.Dlg(title="decision-images")
    # Nobody is chosen at first, so that a hasty OK cannot add trials to the wrong person.
    names = [_PICK, *known, _NEW] if known else [_NEW]
    who = dialog.addField("who", label="Participant", choices=names)
    typed = dialog.addField("id", label="New ID (a pseudonym)")
    tasks = dialog.addField("task", label="Task", choices=TASKS, initial=task)
    pilot = dialog.addField("pilot", label="Pilot (not in the results; needs no ID)", initial=False)
    due = dialog.addText("")
    who.setSizeAdjustPolicy(who.SizeAdjustPolicy.AdjustToContents)
    dialog.requiredMsg.hide()

    def chosen() -> Choice:
        name = names[who.currentIndex()]
        subject = {_NEW: typed.text().strip(), _PICK: ""}.get(name, name)
        return Choice(subject or None, tasks.currentText(), pilot.isChecked())

    def refresh() -> None:
        choice = chosen()
        if (name := names[who.currentIndex()]) in known:
            due.setText(f"Next for {name}: {what_next(name, choice.task)}")
        else:
            due.setText("")
        typed.setEnabled(who.currentText() == _NEW)
        dialog.okBtn.setEnabled(bool(choice.subject or choice.pilot))

    for change in (
        who.currentIndexChanged,
        typed.textEdited,
        tasks.currentIndexChanged,
        pilot.toggled,
    ):
        change.connect(refresh)
    refresh()
    if not _is_accepted(dialog):
        return None
    if who.currentText() == _NEW and (name := chosen().subject) in known:
        raise InputError(
            f"{name} is taken. Choose them in the list, or give a new person a new ID."
        )
    return chosen()


def describe_participant(subject: str, columns: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Ask in a dialog for a subject's row of participants.csv. Returns None on Cancel.

    `columns` maps each column's title to the values to offer in a drop-down list, if any.
    """
    from psychopy import gui

    dialog = gui.Dlg(title="decision-images: participant")
    dialog.addText(f"About {subject}, for participants.csv")
    readers = []
    for number, (title, levels) in enumerate(columns.items()):
        # Escape the title, or the dialog (Qt) would read a < in it as the start of an HTML tag.
        label = f"<span>{escape(title)}</span>"
        if levels:
            box = dialog.addField(str(number), label=label, choices=["", *levels])
            box.setEditable(True)
            readers.append(box.currentText)
        else:
            readers.append(dialog.addField(str(number), label=label).text)
    dialog.requiredMsg.hide()
    return [read().strip() for read in readers] if _is_accepted(dialog) else None


def _is_accepted(dialog: Any) -> bool:
    from psychopy import gui

    accepted = dialog.show() is not None
    # Let Qt handle its waiting events, or the closed dialog would stay on the screen.
    gui.QtWidgets.QApplication.processEvents()
    return accepted


def _check_qt() -> None:
    """Check in a subprocess that Qt can start, as Qt aborts if it lacks a screen or a library."""
    start = "from PyQt6.QtWidgets import QApplication; QApplication([])"
    tried = subprocess.run([sys.executable, "-c", start], capture_output=True, check=False)
    if tried.returncode:
        reason = tried.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(
            f"The dialog cannot open ({reason}). It needs a screen and, on Linux, Qt's system "
            "libraries. To do without it, give `--subject ID`."
        )

"""The dialog that a launch with no arguments opens."""

import subprocess
import sys
from collections.abc import Mapping

from lab_common.errors import InputError

_NEW = "A new participant"
_PICK = "Choose…"


def choose_subject(known: Mapping[str, str]) -> tuple[str, bool] | None:
    """The ID and whether this is a pilot, or None on Cancel. `known` says what comes next."""
    _check_qt()
    from psychopy import gui

    names = {f"{name}: {due}": name for name, due in known.items()}
    dialog = gui.Dlg(title="decision-images")
    # Nobody is chosen at first, so that a hasty OK cannot add trials to the wrong person.
    choices = [_PICK, *names, _NEW] if names else [_NEW]
    who = dialog.addField("who", label="Participant", choices=choices)
    typed = dialog.addField("id", label="New ID (a pseudonym)")
    pilot = dialog.addField("pilot", label="Pilot (not in the results)", initial=False)

    def chosen() -> str:
        is_new = who.currentText() == _NEW
        return typed.text().strip() if is_new else names.get(who.currentText(), "")

    def refresh() -> None:
        typed.setEnabled(who.currentText() == _NEW)
        dialog.okBtn.setEnabled(bool(chosen()))

    who.currentIndexChanged.connect(refresh)
    typed.textEdited.connect(refresh)
    refresh()
    accepted = dialog.show() is not None
    gui.QtWidgets.QApplication.processEvents()  # or the closed dialog stays on the screen
    return (chosen(), pilot.isChecked()) if accepted else None


def _check_qt() -> None:
    """Qt aborts its process if it lacks a screen or a library, so it is tried in another."""
    start = "from PyQt6.QtWidgets import QApplication; QApplication([])"
    tried = subprocess.run([sys.executable, "-c", start], capture_output=True, check=False)
    if tried.returncode:
        reason = tried.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(
            f"The dialog cannot open ({reason}). It needs a screen and, on Linux, Qt's system "
            "libraries. To do without it, give `--subject ID`."
        )

"""The files of a running session, kept whole whatever other programs do to them.

Sync clients and editors replace a file with an older copy, and people move folders. A file that was
kept open would notice neither. So for each row the log is opened again by its name, and its
contents are checked first.
"""

from datetime import datetime
from itertools import count
from pathlib import Path

from experiment.records.file_names import FORMER_ID_FILE, log_name, own_files, record_name
from experiment.records.subject import SessionRecord
from experiment.records.trial_log import as_line, header, parse_log, seal_of
from experiment.tasks import task_named
from experiment.tasks.base import Cells
from lab_common.errors import InputError
from lab_common.files import sync, write_bytes
from lab_common.notices import warn

_MAX_COPIES = 100


class LiveLog:
    def __init__(self, folder: Path, record: SessionRecord) -> None:
        self._record, self._task = record, task_named(record.task)
        self._header = header(self._task)
        self._content = bytearray(as_line(self._header))
        self._record_path = folder / record_name(record.subject, record.session)
        self._path = first = folder / log_name(record.subject, record.session, self._task)
        self._spare_paths = (first.with_stem(f"{first.stem}_{n}") for n in count(2))
        ours = [file.path for file in own_files(folder)]
        ours += [*folder.glob("*.npz"), *folder.glob(FORMER_ID_FILE)]
        self._other_files = {path: path.read_bytes() for path in ours}
        folder.mkdir(parents=True, exist_ok=True)
        self._save()
        # Create the trial log first, and the *_session.json file second. If the second is ever
        # found without the first, the log must have been lost, and not merely never written.
        self._write_record(record)

    def append(self, row: Cells) -> None:
        """Log one trial. A person's row is on disk when this returns.

        A simulation's rows are not written until `close`.
        """
        row = {**row, "time": datetime.now().astimezone().isoformat(timespec="milliseconds")}
        self._content += as_line(row[name] for name in self._header)
        if not self._record.simulated:
            self._save()

    def close(self) -> None:
        """Save the log, and put its trial count and checksum in the session's *_session.json file.

        These two, called the seal, reveal any later edit to the log. A session that ends in an
        error never calls this, and so has no seal, as after a crash.
        """
        self._save()
        seal = seal_of(parse_log(bytes(self._content), self._task), self._task)
        try:
            self._write_record(self._record.model_copy(update={"seal": seal}))
        except (OSError, InputError) as error:
            warn(f"The trials are saved, but their number is not on record: {error}")

    def _write_record(self, record: SessionRecord) -> None:
        self._other_files[self._record_path] = content = record.to_bytes()
        write_bytes(self._record_path, content)

    def _save(self) -> None:
        try:
            has_begun = self._record_path in self._other_files
            if has_begun and not (self._path.exists() and self._record_path.exists()):
                self._restore_other_files()
            for _ in range(_MAX_COPIES):
                if self._append_missing():
                    return
                taken, self._path = self._path, next(self._spare_paths)
                warn(f"Another program has changed or locked {taken}. Going on in {self._path}.")
            raise PermissionError("its folder cannot be written to")
        except OSError as error:
            raise InputError(
                f"Could not write to {self._path}: {error.strerror or error}. All earlier trials "
                "are safe. Free some disk space, then launch the same subject to resume."
            ) from None

    def _append_missing(self) -> bool:
        """Append to the file whatever it still lacks of the log that is held in memory.

        Returns False if the file is locked, or if another program has changed its contents.
        """
        try:
            with self._path.open("a+b") as file:
                file.seek(0)
                found = file.read(len(self._content) + 1)
                if not self._content.startswith(found):
                    return False
                file.write(self._content[len(found) :])
                sync(file)
        except PermissionError:
            return False
        return True

    def _restore_other_files(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        for path, content in self._other_files.items():
            if not path.exists():
                write_bytes(path, content)
        warn(
            f"Files of {self._path.parent} were moved or deleted during the session, and are "
            "written there again. If you moved the study, copy that folder to its new place."
        )

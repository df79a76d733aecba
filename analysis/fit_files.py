"""The files that one run of `fit` writes.

Each run records its files' hashes, so that the next run overwrites only files that `fit` wrote and
that nobody has changed since.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lab_common.errors import InputError
from lab_common.files import atomic_writes, remove, versions, write_bytes, write_json
from lab_common.hashing import checksum


@dataclass(frozen=True)
class FitFiles:
    thresholds: Path
    pooled: Path
    contrasts: Path
    effects: Path
    means: Path
    follow_ups: Path
    record: Path
    plots: Path

    @classmethod
    def checked(cls, out: Path) -> FitFiles:
        """Name the files after `out`, and raise if one would overwrite a file of the user's.

        This is checked before fitting, so that no work is wasted.
        """
        ends = (
            "_pooled.csv",
            "_contrasts.csv",
            "_effects.csv",
            "_means.csv",
            "_follow_ups.csv",
            "_settings.json",
            "_plots",
        )
        files = cls(out, *(out.with_name(out.stem + end) for end in ends))
        always = [files.thresholds, files.pooled, files.contrasts, files.record]
        _refuse_overwriting(always, files._replaceable())
        return files

    def write(self, contents: Mapping[Path, bytes], settings: Mapping[str, object]) -> None:
        """Write each file in `contents`, and remove the other files that the last run wrote."""
        own = self._replaceable()
        _refuse_overwriting(contents, own)
        hashes = {self._name(path): checksum(content) for path, content in contents.items()}
        with atomic_writes():
            for stale in own - contents.keys():
                remove(stale)
            for path, content in contents.items():
                write_bytes(path, content)
            write_json(self.record, {**settings, "versions": versions(), "sha256": hashes})

    def _replaceable(self) -> set[Path]:
        """The files that may be overwritten, as the last run wrote them and nobody has edited them.

        That run's settings file lists a hash of each output, and may itself be overwritten.
        """
        try:
            hashes = dict(json.loads(self.record.read_bytes())["sha256"])
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return set()
        paths = [
            self.thresholds,
            self.pooled,
            self.contrasts,
            self.effects,
            self.means,
            self.follow_ups,
            *self.plots.glob("*"),
        ]
        listed = [path for path in paths if path.is_file() and self._name(path) in hashes]
        return {
            self.record,
            *(p for p in listed if checksum(p.read_bytes()) == hashes[self._name(p)]),
        }

    def _name(self, path: Path) -> str:
        return path.relative_to(self.record.parent).as_posix()


def _refuse_overwriting(paths: Iterable[Path], own: set[Path]) -> None:
    if others := [str(path) for path in paths if path.exists() and path not in own]:
        raise InputError(
            f"The results would overwrite {', '.join(others[:4])}, which fit did not write, or "
            "which was changed since. Choose another --out, or move what is in the way."
        )

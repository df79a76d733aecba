"""Which image file a table means by an ID, and which of its columns holds the IDs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from unicodedata import normalize

from lab_common.errors import InputError
from lab_common.phrases import listed
from lab_common.tables import Table

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".pgm", ".ppm", ".bmp", ".webp")
_FACE_WORDS = r"(file|filename|image|img|photo|picture|face|stimulus|stim|item|target)"
FACE_COLUMN = re.compile(rf"{_FACE_WORDS}(_?(id|name|file|path|no|number))?")

_PARTS = re.compile(r"\d+|[^\W\d_]+")
_INNER_PLACES = (1, 2, 3, 4, 5, -1, -2, -3)

Key = tuple[str, ...]


@dataclass(frozen=True)
class Match:
    file: int
    spelling: str
    """The ID as the file's name spells it, with any leading zeros that a spreadsheet dropped."""
    is_folder: bool = False


Matches = Mapping[str, Sequence[Match]]
# A look-up table from an ID's words and numbers to the files that it may mean. Each file comes with
# a rank: 0 if the ID is the file's whole name, and higher for ever shorter pieces of that name.
Index = dict[Key, list[tuple[int, Match]]]


class Files:
    """The names of the image files, relative to their folder and with forward slashes."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = [normalize("NFC", name) for name in names]  # macOS splits off accents
        self.paths = [PurePosixPath(name) for name in self.names]
        self._folders = {name_parts(str(path.parent)) for path in self.paths}
        self._uses = Counter(n for p in self.paths for n in {p.stem, str(p.with_suffix(""))})

    def match(self, ids: Iterable[str]) -> Matches:
        """The files that each ID fits. An ID that fits none is absent.

        Every ID must be at the same position in its file's name, such as the start. Otherwise a
        stray ID 3 would match 001_03.jpg.
        """
        bare = {face_id: self._bare(face_id) for face_id in ids}
        found = self._match_at(self._starts, bare)
        if len(found) >= min(len(bare), len(self.names)):
            return found
        others = [self._match_at(index, bare) for index in self._other_places]
        most = max(map(len, others))
        if most <= len(found):
            return found
        merged: dict[str, dict[int, Match]] = defaultdict(dict)
        # The IDs may match equally well at two positions in the file names, such as the second word
        # and the last. If those lead to different files, an ID gets the files of both.
        for matches in (each for each in others if len(each) == most):
            for face_id, fits in matches.items():
                merged[face_id] = {fit.file: fit for fit in fits} | merged[face_id]
        return {face_id: list(fits.values()) for face_id, fits in merged.items()}

    def own_id(self, file: int) -> str:
        """An ID made from the file's name, with only as much of its path as makes it unique."""
        path = self.paths[file]
        short = (path.stem, str(path.with_suffix("")))
        return next((name for name in short if self._uses[name] == 1), self.names[file])

    def refuse_several(self, table: Table, matches: Matches, remedy: str) -> None:
        for face_id, fits in matches.items():
            if len(fits) > 1:
                first, second = (self.names[fit.file] for fit in fits[:2])
                raise InputError(
                    f"{table.path}: the ID '{face_id}' fits both {first} and {second}. {remedy}"
                )

    def _match_at(self, index: Index, bare: Mapping[str, str]) -> Matches:
        """Match IDs to files, looking at only one position in the file names, such as the start.

        Each file goes to the ID that spells out most of its name. An ID with several files keeps
        those whose whole name it matches, and then those that it spells exactly, if there are any.
        """
        keys = {face_id: _known_key(text, index) for face_id, text in bare.items()}
        claims: dict[int, tuple[int, Key, Match]] = {}
        for key in set(keys.values()):
            for shorter, fit in index.get(key, ()):
                if fit.file not in claims or shorter < claims[fit.file][0]:
                    claims[fit.file] = (shorter, key, fit)
        claimed: dict[Key, list[Match]] = defaultdict(list)
        for _, (_, key, fit) in sorted(claims.items()):
            claimed[key].append(fit)
        matches = {}
        for face_id, key in keys.items():
            if fits := claimed.get(key):
                fits = [f for f in fits if self._is_whole(f)] or fits
                exact = [f for f in fits if f.spelling.casefold() == bare[face_id].casefold()]
                matches[face_id] = exact or fits
        return matches

    def _is_whole(self, fit: Match) -> bool:
        return not fit.is_folder and fit.spelling.endswith(self.paths[fit.file].stem)

    def _bare(self, face_id: str) -> str:
        """Strip an ID down to what can be compared with the file names.

        This removes the .0 that a spreadsheet adds to a number, an ending such as .jpg, and any
        leading folders that are not inside the folder of faces.
        """
        text = normalize("NFC", face_id).replace("\\", "/")
        text = re.sub(r"^(\d+)[.,]0+$", r"\1", text)
        if tag := re.search(r"""<img [^>]*src=["']([^"']+)""", text):
            text = tag[1]
        path = PurePosixPath(text)
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            return text
        tails = ("/".join(path.parts[start:-1]) for start in range(len(path.parts) - 1))
        folder = next((tail for tail in tails if name_parts(tail) in self._folders), "")
        return str(PurePosixPath(folder, path.stem))

    @cached_property
    def _starts(self) -> Index:
        """An index of how the names start: a/001_03.jpg is found by a/001_03, 001_03 or 001."""
        return _index([str(p.with_suffix("")), p.stem, *_runs(p.stem, 0)] for p in self.paths)

    @cached_property
    def _other_places(self) -> list[Index]:
        """Look-up tables for IDs that are not at the start of a file's name.

        The first finds files by their folder. Each of the others finds them by one position in the
        name, such as the second word or the last.
        """
        folders = ([str(p.parent), *reversed(p.parent.parts)] for p in self.paths)
        inner = (_index(_runs(p.stem, place) for p in self.paths) for place in _INNER_PLACES)
        return [_index(folders, is_folder=True), *inner]


def name_parts(text: str) -> Key:
    """A name's words and numbers, without case, separators and leading zeros."""
    return tuple(part.lstrip("0") or "0" for part in _PARTS.findall(text.casefold()))


def _known_key(text: str, index: Index) -> Key:
    """An ID's words and numbers, without the X that the language R puts before a name like 001."""
    key = name_parts(text)
    return key[1:] if key not in index and re.match(r"[Xx]\d", text) else key


def _runs(stem: str, place: int) -> list[str]:
    """The pieces of a file name that start at its word or number `place`, longest first.

    If `place` is negative, it counts from the end, and the pieces end there instead.
    """
    parts = list(_PARTS.finditer(stem))
    if not -len(parts) <= place < len(parts):
        return []
    if place >= 0:
        return [stem[parts[place].start() : last.end()] for last in reversed(parts[place:])]
    return [stem[first.start() : parts[place].end()] for first in parts[: len(parts) + place + 1]]


def _index(spellings: Iterable[Sequence[str]], *, is_folder: bool = False) -> Index:
    index = defaultdict(list)
    for file, longest_first in enumerate(spellings):
        for shorter, spelling in enumerate(longest_first):
            if key := name_parts(spelling):
                index[key].append((shorter, Match(file, spelling, is_folder)))
    return index


def face_column(
    table: Table, columns: Iterable[str], files: Files, setting: str
) -> tuple[str, Matches]:
    """Find the table's column of picture IDs, and the files that each of its IDs matches.

    Any column of running numbers would match numbered files. So a column of file names is
    preferred, then one of other text, then numbers under a heading such as `face`, then any
    numbers. If two columns match equally well but disagree, the user is told to name one as
    `setting`.
    """
    columns = [column for column in columns if list(table.cells).count(column) < 2]
    found = {column: files.match(table.text(column).unique()) for column in columns}
    most = max(map(len, found.values()), default=0)
    if not most:
        raise InputError(
            f"{table.path}: no image has an ID from {listed(columns) or 'its columns'}. "
            f"Write IDs as the files are named, such as {files.names[0]}."
        )
    ranks = {c: _rank(c, matches) for c, matches in found.items() if 2 * len(matches) >= most}
    best = max(ranks, key=lambda column: (ranks[column], len(found[column])))
    for rival in ranks:
        if ranks[rival] != ranks[best] or len(found[rival]) < 0.9 * len(found[best]):
            continue
        for ours, theirs in table.cells[[best, rival]].drop_duplicates().to_numpy():
            one = {fit.file for fit in found[best].get(ours, ())}
            other = {fit.file for fit in found[rival].get(theirs, ())}
            if one and other and not one & other:
                raise InputError(
                    f"{table.path}: the columns '{best}' and '{rival}' both fit the images, but "
                    f"one row is {files.names[min(one)]} by the first and "
                    f"{files.names[min(other)]} by the second. "
                    f"Name the right one as {setting} under [stimuli] in study.toml."
                )
    return best, found[best]


def _rank(column: str, ids: Matches) -> int:
    """How likely the column is to hold the IDs, from 0 for bare numbers to 3 for file names."""
    if 2 * sum(any(suffix in i.lower() for suffix in IMAGE_SUFFIXES) for i in ids) > len(ids):
        return 3
    if 2 * sum(any(map(str.isalpha, i)) for i in ids) > len(ids):
        return 2
    return 1 if FACE_COLUMN.fullmatch(column) else 0

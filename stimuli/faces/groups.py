"""Finding pictures that must stay in one fold: those of one person, and near-copies.

Otherwise a classifier could be tested on a face that it had in effect been trained on.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lab_common.arrays import Bools, Floats, Ints
from lab_common.errors import InputError
from lab_common.notices import say, warn, working
from lab_common.phrases import listed
from stimuli.faces.face_set import MIN_PER_CLASS
from stimuli.faces.labels import PERSON_COLUMNS, Entry
from stimuli.faces.matching import Files, name_parts
from stimuli.faces.prepare import unit_rows
from stimuli.faces.settings import FaceSettings

COPY_COSINES = (0.75, 0.96)
"""Two faces are near-copies if their cosine is above a limit, which is set within this range.

Faces of different people reach 0.66 in the London Set, and 0.94 among the synthetic faces.
"""
# Sort the other faces by how alike they are to one face. If one's cosine is this many times the
# next one's, that counts as a clear gap. Among the London faces, the ratio stays under 1.5.
_GAP = 1.8
_MOST_POSES = 12

Pairs = list[tuple[int, int]]


def group_faces(
    entries: Sequence[Entry], images: Floats, files: Files, settings: FaceSettings
) -> Ints | None:
    """(faces,) a group number, shared by pictures of one person and by near-copies.

    None if no two pictures belong together.
    """
    if settings.persons == "none":
        return None
    pairs = _same_person(entries, files, settings)
    persons = _joined(pairs, len(entries))
    with working("Looking for near-copies"):
        copies = [(i, j) for i, j in near_copies(images) if persons[i] != persons[j]]
    if copies:
        names = listed((f"{entries[i].id} and {entries[j].id}" for i, j in copies), 10)
        warn(f"These look like one picture or person, so they stay in one fold: {names}.")
    return _joined(pairs + copies, len(entries)) if pairs or copies else None


def _joined(pairs: Pairs, count: int) -> Ints:
    """(count,) a group number for each face, shared by all faces that a chain of pairs links."""
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    links = coo_array((np.ones(len(pairs)), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def _same_person(entries: Sequence[Entry], files: Files, settings: FaceSettings) -> Pairs:
    """Pairs of faces that show one person, going by table columns, folders or file names.

    The setting `persons` may say which of these clues to use. Otherwise a clue is used if it is a
    column such as `person`, or if it splits the faces into enough groups to be people. Grouping
    faces needlessly only lowers the accuracy a little, whereas splitting one person's pictures
    between folds inflates it.
    """
    paths = [files.paths[entry.file] for entry in entries]
    columns = sorted({column for entry in entries for column in entry.persons})
    clues = {f"the column '{c}'": [e.persons.get(c, "") for e in entries] for c in columns}
    certain = {f"the column '{column}'" for column in PERSON_COLUMNS}
    if settings.persons in ("", "folder"):
        clues["their folders"] = ["/".join(path.parent.parts) for path in paths]
    if settings.persons == "folder" and not any(clues["their folders"]):
        raise InputError('persons = "folder" in study.toml, but the images are in no subfolders.')
    if not settings.persons and not certain & clues.keys():
        clues["their names"] = _persons_in_names([path.stem for path in paths], entries)
    pairs = []
    for clue, names in clues.items():
        sizes = Counter(filter(None, names))
        if max(sizes.values(), default=0) < 2:
            continue
        if settings.persons or clue in certain or len(sizes) >= 2 * MIN_PER_CLASS:
            say(f"By {clue}, the faces show {len(sizes)} persons. Each stays in one fold.")
            last = {name: i for i, name in enumerate(names)}
            pairs += [(i, last[name]) for i, name in enumerate(names) if name]
        elif len(sizes) > 2:
            warn(
                f"By {clue}, the faces fall into {len(sizes)} groups. If those are persons, say so "
                "with `persons` under [stimuli] in study.toml, or accuracies will be too high."
            )
    return pairs


def _persons_in_names(stems: Sequence[str], entries: Sequence[Entry]) -> list[str]:
    """Guess who is in each picture from a piece of its file name, such as 001 in 001_03.jpg.

    A piece can name the person only if pictures that share it have the same label. Of such pieces,
    the one that groups the most faces wins, and then the one that makes the most groups. Returns an
    empty list if there is none.
    """
    up_to_first_number = [re.sub(r"(?<=\d)\D.*", "", stem).casefold() for stem in stems]
    words = [name_parts(stem) for stem in stems]
    parts = [up_to_first_number]
    for place in 0, 1, 2, -1, -2, -3:
        parts.append([own[place] if -len(own) <= place < len(own) else "" for own in words])

    def merit(names: list[str]) -> tuple[bool, int, int]:
        sizes = Counter(filter(None, names))
        labelled = {(name, entry.label) for name, entry in zip(names, entries, strict=True) if name}
        joined = sum(size for size in sizes.values() if size > 1)
        is_possible = len(labelled) == len(sizes) and joined > 0
        return is_possible, joined * (len(sizes) >= 2 * MIN_PER_CLASS), len(sizes)

    best = max(parts, key=merit)
    return best if merit(best)[0] else []


def near_copies(images: Floats) -> Pairs:
    """Find pairs of pictures that are nearly the same, even if one is mirrored.

    Likeness is the cosine between the fine detail in which each differs from the mean face. Where
    faces vary in few ways, different ones are alike by chance, so the cosine that is needed rises
    with the typical one. A pair below it still counts if its two faces are far more alike than
    either is to any other, as two poses of a person are. So does a pair that is far more opposed,
    as a noise pattern and its inverse are.
    """
    small = images.reshape(-1, 64, 4, 64, 4).mean(axis=(2, 4))
    detail = small - gaussian_filter(small, (0, 3, 3))
    mean = detail.mean(axis=0)
    plain, mirrored = unit_rows(detail - mean), unit_rows(detail[:, :, ::-1] - mean)
    threshold = np.clip(4 * np.median(abs(plain[:100] @ plain.T)), *COPY_COSINES)
    pairs, outstanding = set(), set()
    # Compare 500 faces at a time with all the others, to limit the memory used.
    for start in range(0, len(images), 500):
        block = plain[start : start + 500]
        cosines = block @ plain.T
        pairs |= _places(np.maximum(cosines, block @ mirrored.T) > threshold, start)
        outstanding |= _places(_above_gap(abs(cosines)), start)
    pairs |= {(i, j) for i, j in outstanding if (j, i) in outstanding}
    return sorted({(min(i, j), max(i, j)) for i, j in pairs if i != j})


def _above_gap(similarity: Floats) -> Bools:
    """Mark each row's few most similar faces, if a clear gap separates them from all the others."""
    count = min(_MOST_POSES, similarity.shape[1] // MIN_PER_CLASS)
    nearest = -np.sort(-similarity)[:, 1 : count + 2]  # the very nearest is the face itself
    before_gap = np.where(nearest[:, :-1] > _GAP * nearest[:, 1:], nearest[:, :-1], np.inf)
    return similarity >= before_gap.min(axis=1, keepdims=True, initial=np.inf)


def _places(marks: Bools, first_row: int) -> set[tuple[int, int]]:
    return {(first_row + row, column) for row, column in np.argwhere(marks).tolist()}

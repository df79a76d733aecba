"""The faces that the settings ask for."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

from lab_common.errors import InputError
from lab_common.notices import say, warn, working
from lab_common.phrases import listed
from stimuli.faces.face_set import FaceSet
from stimuli.faces.settings import FaceSettings
from stimuli.faces.synthetic import synthetic_faces


def load_faces(settings: FaceSettings, base: Path) -> FaceSet:
    """Aligned, masked and equalised faces, in order of ID. Relative paths start from `base`."""
    table, judged = (
        base / Path(name).expanduser() if name else None
        for name in (settings.labels, settings.judgements)
    )
    if not judged and (settings.trait or settings.answers):
        raise InputError(
            "`trait` and `answers` describe a table of judgements. Give one with --judgements, or "
            "name the classes of a labels table as `classes` under [stimuli] in study.toml."
        )
    if settings.faces == "synthetic":
        return _synthetic(judged, settings)
    # These modules import pandas, which is slow to load, and synthetic faces do not need it.
    from stimuli.faces import london
    from stimuli.faces.folder import load_folder

    if settings.faces == "london":
        say(f"{london.CREDIT}\n{london.TERMS}")
        folder, own_table = london.fetch()
        faces = load_folder(folder, table or own_table, judged, settings)
        return replace(faces, source="Face Research Lab London Set", credit=london.CREDIT)
    folder = base / Path(settings.faces).expanduser()
    if not settings.faces or not folder.is_dir():
        raise InputError(
            f"There is no folder of faces at '{settings.faces}' (looked from {base.resolve()}). "
            'Give "synthetic", "london" or a folder of images.'
        )
    return load_folder(folder, table, judged, settings)


def _synthetic(judged: Path | None, settings: FaceSettings) -> FaceSet:
    genders = [name.casefold() for name in settings.classes] == ["female", "male"]
    if settings.labels or settings.label_column or not genders:
        raise InputError(
            'The synthetic faces have their own labels, with the classes ["female", "male"]. '
            "For other labels or classes, name a folder of images with --faces."
        )
    with working("Drawing synthetic faces"):
        faces = synthetic_faces(contrast=settings.contrast)
    return _with_judgements(faces, judged, settings) if judged else faces


def _with_judgements(faces: FaceSet, table: Path, settings: FaceSettings) -> FaceSet:
    from stimuli.faces.matching import Files
    from stimuli.judgements.reading import read_judgements

    judgements = read_judgements(table, Files(faces.ids), settings)
    judged = judgements.counts.sum(axis=0) > 0
    if not judged.all():
        # The synthetic faces' IDs are numbers, so a table about the user's own numbered photographs
        # could match some of them by accident. Learning from it would give nonsense.
        raise InputError(
            f"{table} has no response for the synthetic faces "
            f"{listed(compress(faces.ids, ~judged), 3)}. Name the judged faces with --faces."
        )
    warn(f"{table.name} is taken to be about the synthetic faces. If not, give --faces.")
    return replace(faces, judgements=judgements)

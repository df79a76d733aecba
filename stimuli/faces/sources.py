"""The faces that the settings ask for."""

from dataclasses import replace
from pathlib import Path

from lab_common.errors import InputError
from lab_common.notices import say, working
from stimuli.faces.face_set import FaceSet
from stimuli.faces.settings import FaceSettings
from stimuli.faces.synthetic import synthetic_faces


def load_faces(settings: FaceSettings, base: Path) -> FaceSet:
    """Aligned, masked and equalised faces, in order of ID. Relative paths start from `base`."""
    if settings.faces == "synthetic":
        return _synthetic(settings)
    from stimuli.faces import london  # these bring pandas, which a first pilot need not wait for
    from stimuli.faces.folder import load_folder

    table = base / Path(settings.labels).expanduser() if settings.labels else None
    if settings.faces == "london":
        say(f"{london.CREDIT}\n{london.TERMS}")
        folder, own_table = london.fetch()
        faces = load_folder(folder, table or own_table, settings)
        return replace(faces, source="Face Research Lab London Set", credit=london.CREDIT)
    folder = base / Path(settings.faces).expanduser()
    if not settings.faces or not folder.is_dir():
        raise InputError(
            f"There is no folder of faces at '{settings.faces}' (looked from {base.resolve()}). "
            'Give "synthetic", "london" or a folder of images.'
        )
    return load_folder(folder, table, settings)


def _synthetic(settings: FaceSettings) -> FaceSet:
    genders = [name.casefold() for name in settings.classes] == ["female", "male"]
    if settings.labels or settings.label_column or not genders:
        raise InputError(
            'The synthetic faces have their own labels, with the classes ["female", "male"]. '
            "For other labels or classes, name a folder of images with --faces."
        )
    with working("Drawing synthetic faces"):
        return synthetic_faces(contrast=settings.contrast)

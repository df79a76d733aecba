"""The 2AFC stimuli as picture files, for papers, talks and online studies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from experiment.records.subject import Subject
from experiment.records.subjects import earlier_subjects, poolable_subjects, usable_subjects
from experiment.study.conditions import (
    SEARCH,
    Condition,
    conditions_or_papers,
    in_paper_order,
    levels_by_condition,
)
from experiment.study.folder import StudyFolder
from experiment.tasks.discrimination.axes import ShownAxes
from experiment.tasks.discrimination.images import ConditionImages
from experiment.tasks.discrimination.task import Discrimination
from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.files import atomic_writes, is_empty, replacing
from lab_common.notices import track, warn
from lab_common.tables import write_table
from stimuli.faces.tones import from_srgb, to_srgb
from stimuli.store.contents import Axis
from stimuli.store.provenance import Provenance

MIN_FIDELITY = 0.9
"""The least acceptable cosine between a saved pair's difference and the intended difference.

Below it, rounding to 256 greys adds noise of about half the signal or more.
"""
# The level of each frame of the animation, as a fraction of the highest level.
_MORPH = np.sin(np.linspace(0, 2 * np.pi, 40, endpoint=False))
_FRAME_MS = 80
# The luminance of each of the 256 grey values in a picture file.
_LUMINANCES = from_srgb(np.arange(256) / 255)


def export_stimuli(study: StudyFolder, folder: Path) -> pd.DataFrame:
    """Write the pair of faces for each row of conditions.csv, and an animation of each condition.

    Returns the table that lists the pictures, which is also written to manifest.csv.
    """
    require_empty_folder(folder)
    levels = levels_by_condition(conditions_or_papers(study.conditions_file))
    if not (axes := list(_axes(in_paper_order(levels), study))):
        raise InputError(
            "conditions.csv has only participants' own axes, and nobody has one yet. Export once "
            "they have, or add a row for a classifier."
        )
    rows = []
    with atomic_writes():
        for images, subject, made in track(axes, "Writing the pictures"):
            condition = images.condition
            highest = max(levels[condition])
            images.check_level(highest)
            stem = condition.name.replace(", ", "_").replace(" ", "")
            if subject:
                stem += f"_{subject.id}"
            about = _described(condition, subject, study, made)
            for level in levels[condition]:
                pair = {signed: as_picture(images.at(signed)) for signed in (-level, level)}
                fidelity = fidelity_of(pair[-level], pair[level], images.step)
                for signed, picture in pair.items():
                    sign = "plus" if signed > 0 else "minus"  # a + does not survive in every URL
                    path = folder / f"{stem}_{sign}{level}.png"
                    write_png(picture, path)
                    rows.append({"file": path.name, **about, "level": signed, "fidelity": fidelity})
            frames = [as_picture(images.at(share * highest)) for share in _MORPH]
            _write_morph(frames, folder / f"morph_{stem}.gif")
        manifest = pd.DataFrame(rows)
        write_table(manifest, folder / "manifest.csv")
    _warn_of_limits(manifest)
    return manifest


def require_empty_folder(folder: Path) -> None:
    """Raise unless the folder is empty, so that no old file is taken for part of this export."""
    if not is_empty(folder):
        raise InputError(f"{folder} is not empty. Export to a new folder.")


def _axes(
    conditions: Sequence[Condition], study: StudyFolder
) -> Iterator[tuple[ConditionImages, Subject | None, Provenance]]:
    """Yield each condition's images, whose they are, and a note of how their axis was made.

    The subject is None if everyone is shown the same axis.
    """
    earlier = earlier_subjects(study, Discrimination.name, simulated=False)
    shared, subjects = ShownAxes(study.store, None, earlier), []
    if any(condition.is_personal for condition in conditions):
        subjects = poolable_subjects([s for s in usable_subjects(study) if not s.is_left_out])
        if not subjects:
            warn("There are no participants yet, so there are no pictures of their own axes.")
    own = [(subject, ShownAxes(study.store, subject, ())) for subject in subjects]
    for condition in conditions:
        if not condition.is_personal:
            yield shared.images(condition), None, shared.provenance
            continue
        for subject, axes in own:
            try:
                images = axes.images(condition)
            except InputError as error:
                warn(f"{subject.id} has no pictures for {condition.name}. {error}")
            else:
                yield images, subject, axes.provenance


def _described(
    condition: Condition,
    subject: Subject | None,
    study: StudyFolder,
    made: Provenance,
) -> dict[str, object]:
    """A picture's description in the manifest.

    Defaults are spelt out, as whoever reads the manifest does not have study.toml.
    """
    if condition.classifier != SEARCH and not condition.dataset:
        condition = condition._replace(dataset=made.dataset)
    if condition.plateau_s is None:
        condition = condition._replace(plateau_s=study.settings.display.plateau_s)
    simulated = made.simulated and condition.dataset == "subject"
    added = made.added.get(Axis(condition.classifier, condition.dataset).key)
    return condition._asdict() | {
        "subject": subject.id if subject else "",
        "simulated": int(subject.simulated if subject else simulated),
        "origin": added.description if added else "",
    }


def as_picture(luminance: Floats) -> Image.Image:
    return Image.fromarray(np.rint(255 * to_srgb(luminance)).astype(np.uint8))


def fidelity_of(minus: Image.Image, plus: Image.Image, step: Floats) -> float:
    """How well two 8-bit pictures keep the intended difference in luminance, `step`.

    This is the cosine between `step` and the pictures' actual difference, so 1 is perfect.
    """
    held = _LUMINANCES[np.asarray(plus)] - _LUMINANCES[np.asarray(minus)]
    return round(float(np.vdot(held, step) / (np.linalg.norm(held) * np.linalg.norm(step) or 1)), 3)


def write_png(picture: Image.Image, path: Path) -> None:
    chunks = PngInfo()
    chunks.add(b"sRGB", b"\0")
    with replacing(path) as file:
        picture.save(file, "png", pnginfo=chunks)


def _write_morph(frames: Sequence[Image.Image], path: Path) -> None:
    with replacing(path) as file:
        frames[0].save(file, "gif", append_images=frames[1:], duration=_FRAME_MS, loop=0)


def _warn_of_limits(manifest: pd.DataFrame) -> None:
    faint = manifest[(manifest.fidelity < MIN_FIDELITY) & (manifest.level > 0)]
    listed = [
        f"{classifier} at {', '.join(f'{level:g}' for level in sorted(set(own.level)))}"
        for classifier, own in faint.groupby("classifier", sort=False)
    ]
    if listed:
        warn(
            f"8 bits cannot carry these levels: {'; '.join(listed)}. Rounding noise there is "
            "about half the signal or more (see `fidelity` in manifest.csv), so measure no "
            "thresholds with those files. The experiment's own window dithers, and shows them."
        )
    if manifest.simulated.any():
        warn("Some of these axes were learnt from simulated observers. manifest.csv marks them.")

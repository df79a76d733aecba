"""The results of reverse correlation as files."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from analysis.export.pictures import write_png
from analysis.figures.reverse_correlation import images_figure
from analysis.figures.templates import on_face
from analysis.reverse_correlation.results import NOT_INDEPENDENT, ClassificationImages, Images
from lab_common.arrays import Floats
from lab_common.files import (
    atomic_writes,
    remove,
    replacing,
    versions,
    write_arrays,
    write_json,
    write_text,
)
from lab_common.notices import SIMULATED, track, working
from lab_common.plotting import save_figure
from lab_common.tables import write_table

_TABLES = ("observers", "groups", "axes", "axes_by_group")
_OUTPUT_PATTERNS = (
    *(f"{name}.csv" for name in _TABLES),
    *("images.*", "classical.npz", "group_*.np[yz]", "maps.npz", "analysis.json"),
    *("pictures/person_*.png", "pictures/group_*.png", "pictures/README.txt"),
)
_AT_ONCE = 16  # the number of images made at a time, as they are large


def write_results(found: ClassificationImages, folder: Path, sources: dict[str, object]) -> None:
    """Replace the files of any earlier run by these results, in one atomic step.

    `sources` describes the inputs, and is recorded in analysis.json.
    """
    with atomic_writes():
        remove(*(path for pattern in _OUTPUT_PATTERNS for path in folder.glob(pattern)))
        for name in _TABLES:
            if len(table := getattr(found, name)):
                write_table(table.assign(simulated=int(found.simulated)), folder / f"{name}.csv")
        for prefix, images in ("", found.of_people), ("group_", found.of_groups):
            new = _named_images(images.names, images.templates, found.new_images)
            write_arrays(folder / f"{prefix}images.npz", new)
            classical = _named_images(images.names, images.classical, found.noise.sums)
            write_arrays(folder / f"{prefix}classical.npz", classical)
        write_arrays(folder / "maps.npz", _maps(found))
        for kind, images in ("person", found.of_people), ("group", found.of_groups):
            _write_pictures(found, images, folder / "pictures", kind)
        for row, stem in _stems(found.of_groups).items():
            with replacing(folder / f"group_{stem}_axis.npy") as file:
                np.save(file, found.group_axis(found.of_groups.names[row]))
        with working("Drawing the figure"):
            save_figure(images_figure(found), folder / "images", simulated=found.simulated)
        record = {
            "landmarks": found.landmarks.round(1).tolist(),
            "smooth_share": found.smooth_share,
        }
        write_json(folder / "analysis.json", sources | record | {"versions": versions()})


def _named_images(
    names: Sequence[str], rows: Floats, make: Callable[[Floats], Floats]
) -> Iterator[tuple[str, Floats]]:
    """Yield each name with the image that `make` builds from its row, a few images at a time."""
    for start in track(range(0, len(rows), _AT_ONCE), "Writing the images"):
        some = slice(start, start + _AT_ONCE)
        yield from zip(names[some], make(rows[some]), strict=True)


def _maps(found: ClassificationImages) -> Iterator[tuple[str, np.ndarray]]:
    for kind, images in ("person", found.of_people), ("group", found.of_groups):
        for row in track(images.passing, "Making the maps"):
            yield f"{kind} {images.names[row]}", found.maps.of_image(images.responses[row])
    for (first, second), signs in found.differences.items():
        yield f"{first} minus {second}", signs


def _write_pictures(found: ClassificationImages, images: Images, folder: Path, kind: str) -> None:
    stems = _stems(images)
    rows, names = list(stems), list(stems.values())
    for name, weights, make in (
        ("new", images.templates, found.new_images),
        ("classical", images.classical, found.noise.sums),
    ):
        for stem, image in _named_images(names, weights[rows], make):
            picture = Image.fromarray(np.uint8(np.rint(255 * on_face(found.noise.base, image))))
            write_png(picture, folder / f"{kind}_{stem}_{name}.png")
    if rows:
        mark = f"{SIMULATED}.\n" if found.simulated else ""
        write_text(folder / "README.txt", f"{mark}{NOT_INDEPENDENT}\n")


def _stems(images: Images) -> dict[int, str]:
    """A safe file name for each person or group whose image predicts choices better than chance.

    Names that would differ only in case get a number, as some file systems ignore case.
    """
    stems, taken = {}, set()
    for row in images.passing:
        stem = re.sub(r"[^\w-]+", "-", images.names[row])[:60]
        stems[row] = f"{stem}.{row + 1}" if stem.casefold() in taken else stem
        taken.add(stem.casefold())
    return stems

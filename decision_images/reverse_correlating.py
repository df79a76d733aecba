"""`reverse-correlate`: checks its options, then runs it with the study's faces and axes."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from analysis.reverse_correlation import alignment, rcicr
from analysis.reverse_correlation.analysis import reverse_correlate
from analysis.reverse_correlation.choices import read_choices
from analysis.reverse_correlation.files import write_results
from analysis.reverse_correlation.noise import read_pairs
from analysis.reverse_correlation.results import ClassificationImages
from decision_images.building.preparing import ensure_stimuli
from experiment.study.folder import StudyFolder
from lab_common.errors import InputError
from lab_common.notices import warn, working
from lab_common.phrases import listed
from lab_common.tables import column_name
from lab_common.tables.rows import parse_where
from stimuli.faces.face_set import SIZE_PX
from stimuli.stimulus_set import shared_axes

Source = str | PathLike[str]


def reverse_correlate_tables(
    study: StudyFolder,
    tables: pd.DataFrame | Source | Iterable[Source],
    *,
    rdata: Source | None,
    seed: int | None,
    base: Source | None,
    pairs: Source | None,
    landmarks: str | Sequence[float] | None,
    between: str | None,
    where: str | Sequence[str] | None,
) -> ClassificationImages:
    noise_sources = sum(given is not None for given in (rdata, seed, pairs))
    lacks_base = seed is not None and base is None
    has_needless_base = pairs is not None and base is not None
    if noise_sources != 1 or lacks_base or has_needless_base:
        raise InputError(
            "Say where the noise came from, in one way: --rcicr FILE.Rdata, or --seed N with "
            "--base IMAGE, or --pairs DIR."
        )
    given = [tables] if isinstance(tables, str | PathLike) else tables
    paths = [] if isinstance(given, pd.DataFrame) else [Path(path).expanduser() for path in given]
    noise = None if pairs is None else read_pairs(Path(pairs).expanduser())
    trials = read_choices(
        tables if isinstance(tables, pd.DataFrame) else paths,
        column_name(between) if between else None,
        parse_where(where),
        noise.files if noise else {},
    )
    _check_names(trials, seed)
    with working("Making the noise"):
        if rdata is not None:
            noise = rcicr.read_rdata(Path(rdata).expanduser(), str(base or ""))
        elif noise is None:
            base_file = Path(base or "").expanduser()
            noise = rcicr.from_seed(int(seed or 0), base_file, int(trials.stimulus.max()))
    if landmarks is not None:
        points = alignment.given_landmarks(landmarks, len(noise.base))
    elif pairs is not None:
        points = alignment.OUR_LANDMARKS * len(noise.base) / SIZE_PX
    else:
        points = alignment.found_landmarks(noise.base)

    ensure_stimuli(study, figures=False)
    store, build = study.store, study.store.current
    if build.provenance.settings.alignment == "none" and pairs is None:
        warn("The study's faces are taken to have their pupils at (96, 108) and (160, 108).")
    if build.provenance.settings.faces == "synthetic":
        warn(
            "The new images and the axes rest on drawn faces, so which axis wins says little about "
            "real ones. For those, first run `decision-images stimuli --faces london`.",
            kind="Note",
        )
    faces, axes = store.faces(build.faces).images, shared_axes(store, build)
    found = reverse_correlate(trials, noise, points, faces, axes, study.settings.analysis)
    sources: dict[str, object] = {
        "tables": [path.name for path in paths],
        "rcicr": rdata and Path(rdata).name,
        "base": base and Path(base).name,
        "pairs": pairs and Path(pairs).name,
        "seed": None if seed is None else int(seed),
        "between": between,
        "where": where,
        "faces": build.provenance.source,
    }
    write_results(found, study.results_folder / "reverse_correlation", sources)
    return found


def _check_names(trials: pd.DataFrame, seed: int | None) -> None:
    """Warn if the pictures' names show a mix of base faces or seeds, or a seed other than `seed`.

    The R package rcicr writes the base face's name and the seed into each picture's name. That part
    of the name is in the column `series`.
    """
    named = trials[trials.series != ""]
    if named.groupby("group").series.nunique().max() > 1:
        warn(
            f"Pictures of different base faces or seeds were taken together: "
            f"{listed(named.series.unique(), 4)}. To keep them apart, use --between or --where."
        )
    seeds = {series.rpartition("_")[2] for series in named.series.unique()}
    if seed is not None and seeds and str(seed) not in seeds:
        warn(f"The pictures' names give the seed as {listed(sorted(seeds), 4)}, and not {seed}.")

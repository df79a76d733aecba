"""A stimulus set's files in the results folder, and whether they are still its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lab_common.files import write_json
from lab_common.hashing import fingerprint
from stimuli.store.provenance import Provenance

CAPTIONS = {
    "figure1": "Figure 1. The decision images.",
    "figure2": "Figure 2. The generalised portraits.",
    "prediction": "How well each learner predicts the mean judgement of faces that it never saw.",
    "significance": "Where each image, and each difference between two, is beyond chance.",
    "observers": "Each person's own image, and how well it predicts them.",
    "axes": "How stable each axis is, and the cosines between the axes.",
    "pairs": "The stimuli, as an ordinary monitor shows them.",
    "synthesis": "From faces to a number and back, by a Gaussian network.",
    "hyperbf": "The geometric features, and the weights that HyperBF gave them.",
}
_TABLES = ("prediction.csv", "axes.csv", "observers.csv", "observers.npz")
_STAMP = ".stimulus_set.json"


class StoredFigure(NamedTuple):
    path: Path
    caption: str
    uses_subjects: frozenset[str]
    """Those of this study's subjects whose answers may have shaped it."""


@dataclass(frozen=True)
class StimulusResults:
    figures: list[StoredFigure]
    """All but the sheet of faces, which holds the photographs."""
    prediction: pd.DataFrame


def result_files(folder: Path) -> list[Path]:
    """Every file that any stimulus set may have there."""
    figures = [f"{stem}.{suffix}" for stem in CAPTIONS for suffix in ("png", "pdf")]
    return [folder / name for name in (*figures, "faces.png", *_TABLES)]


def stamp(folder: Path, identity: Mapping[str, str]) -> None:
    """Record that the files now in the folder were made from `identity`."""
    write_json(folder / _STAMP, _contents(folder, identity))


def outdated(folder: Path, identity: Mapping[str, str]) -> set[str]:
    """The files, and the parts of `identity`, that are no longer as they were stamped."""
    try:
        stamped = dict(json.loads((folder / _STAMP).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        stamped = {}
    now = _contents(folder, identity)
    return {name for name in now | stamped if now.get(name) != stamped.get(name)}


def _contents(folder: Path, identity: Mapping[str, str]) -> dict[str, str]:
    files = {path.name: path.read_bytes() for path in result_files(folder) if path.exists()}
    files |= {name: text.encode() for name, text in identity.items()}
    return {name: fingerprint(content) for name, content in files.items()}


def read_results(folder: Path, made: Provenance) -> StimulusResults:
    learnt = frozenset(made.subjects)
    uses_subjects = dict.fromkeys(CAPTIONS, learnt)
    uses_subjects |= {"observers": learnt.union(made.own_subjects), "hyperbf": frozenset()}
    figures = [
        StoredFigure(path, caption, uses_subjects[stem])
        for stem, caption in CAPTIONS.items()
        if (path := folder / f"{stem}.png").exists()
    ]
    return StimulusResults(figures, pd.read_csv(folder / "prediction.csv", dtype={"dataset": str}))

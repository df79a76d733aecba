"""A stimulus set's figures and tables in the results folder, and whether they are up to date."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lab_common.files import write_json
from lab_common.hashing import fingerprint

CAPTIONS = {
    "figure1": "Figure 1. The decision images.",
    "figure2": "Figure 2. The generalised portraits.",
    "prediction": "How well each learner predicts the mean judgement of held-out pictures.",
    "significance": "Where a ridge regression's image is beyond chance.",
    "observers": "Each person's own image, and how well it predicts them.",
    "axes": "How stable each axis is, and the cosines between the axes.",
    "pairs": "The stimuli, as an ordinary monitor shows them.",
    "synthesis": "From faces to a number and back, by a Gaussian network.",
    "hyperbf": "The geometric features, and the weights that HyperBF gave them.",
}
_TABLES = (
    *("accuracy.csv", "prediction.csv", "networks.csv", "axes.csv"),
    *("observers.csv", "observers.npz"),
)
_STAMP = ".stimulus_set.json"


@dataclass(frozen=True)
class StimulusResults:
    figures: list[tuple[Path, str]]
    """Each figure's path and caption. The sheet of faces is omitted, as it holds photographs."""
    accuracies: pd.DataFrame
    prediction: pd.DataFrame
    note: str


def result_files(folder: Path) -> list[Path]:
    """The paths of all figures and tables that a stimulus set may write in the folder."""
    figures = [f"{stem}.{suffix}" for stem in CAPTIONS for suffix in ("png", "pdf")]
    return [folder / name for name in (*figures, "faces.png", *_TABLES)]


def stamp(folder: Path, identity: Mapping[str, str], note: str = "") -> None:
    """Save hashes of the result files and their inputs, so that `outdated` can spot any change.

    `identity` holds, as named texts, everything that the files were made from. `note` is saved with
    the hashes, for `read_results` to return.
    """
    write_json(folder / _STAMP, {"fingerprints": _fingerprints(folder, identity), "note": note})


def outdated(folder: Path, identity: Mapping[str, str]) -> set[str]:
    """Name the result files, and the inputs in `identity`, that changed since they were written.

    They are compared with the hashes that `stamp` saved at that time.
    """
    stamped, now = _stamped(folder).get("fingerprints", {}), _fingerprints(folder, identity)
    return {name for name in now | stamped if now.get(name) != stamped.get(name)}


def read_results(folder: Path) -> StimulusResults:
    figures = {folder / f"{stem}.png": caption for stem, caption in CAPTIONS.items()}
    return StimulusResults(
        [(path, caption) for path, caption in figures.items() if path.exists()],
        pd.read_csv(folder / "accuracy.csv"),
        pd.read_csv(folder / "prediction.csv", dtype={"dataset": str}),
        _stamped(folder)["note"],
    )


def _stamped(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _STAMP).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return {}


def _fingerprints(folder: Path, identity: Mapping[str, str]) -> dict[str, str]:
    files = {path.name: path.read_bytes() for path in result_files(folder) if path.exists()}
    files |= {name: text.encode() for name, text in identity.items()}
    return {name: fingerprint(content) for name, content in files.items()}

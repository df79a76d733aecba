"""Decision images from faces, the 2AFC experiment on them, and its analysis."""

from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING


def _refuse_shadowed_packages() -> None:
    """Raise an error if a module of the user's, such as analysis.py, hides one of our packages.

    Our packages have common names, and Python looks in the user's own folder first.
    """
    for name in "analysis", "experiment", "stimuli", "lab_common":
        spec = find_spec(name)
        ours = Path(__file__).resolve().parents[1] / name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != ours:
            raise ImportError(
                f"{spec.origin} hides the package '{name}', which is part of decision-images. "
                f"Rename yours, to my_{name} for example, and start Python again."
            )


_refuse_shadowed_packages()

from decision_images.study import Study  # noqa: E402
from lab_common.errors import InputError  # noqa: E402

if TYPE_CHECKING:
    from analysis.psychometric import (
        Estimate,
        Fit,
        Options,
        fit_from_posterior,
        fit_groups,
        p_elevation,
        sensitivity,
        tabulate,
        threshold_elevation,
    )
    from analysis.psychometric import fit as fit_counts
    from analysis.psychometric.plots import draw_diagnostics
    from decision_images.fitting import fit
    from stimuli.stimulus_set import StimulusSet, load_stimulus_set

__all__ = [
    "Estimate",
    "Fit",
    "InputError",
    "Options",
    "StimulusSet",
    "Study",
    "draw_diagnostics",
    "fit",
    "fit_counts",
    "fit_from_posterior",
    "fit_groups",
    "load_stimulus_set",
    "p_elevation",
    "sensitivity",
    "tabulate",
    "threshold_elevation",
]

_IMPORT_PATHS = {
    "fit": "decision_images.fitting:fit",
    "fit_counts": "analysis.psychometric:fit",
    "draw_diagnostics": "analysis.psychometric.plots:draw_diagnostics",
    "load_stimulus_set": "stimuli.stimulus_set:load_stimulus_set",
    "StimulusSet": "stimuli.stimulus_set:StimulusSet",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that --help need not wait for pandas and Numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(_IMPORT_PATHS.get(name, f"analysis.psychometric:{name}"))

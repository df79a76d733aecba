"""Decision images from faces, the 2AFC experiment on them, and its analysis."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING


def _refuse_shadows() -> None:
    """Our packages have plain names, and Python looks in the user's own folder first."""
    for name in "analysis", "experiment", "stimuli", "lab_common":
        spec = find_spec(name)
        ours = Path(__file__).resolve().parents[1] / name / "__init__.py"
        if spec and spec.origin and Path(spec.origin).resolve() != ours:
            raise ImportError(
                f"{spec.origin} hides the package '{name}', which is part of decision-images. "
                f"Rename yours, to my_{name} for example, and start Python again."
            )


_refuse_shadows()

from decision_images.study import Study  # noqa: E402

if TYPE_CHECKING:
    from decision_images.fitting import fit

__all__ = ["Study", "fit"]


def __getattr__(name: str) -> object:
    """`fit` brings pandas and Numba, which --help should not wait for."""
    if name == "fit":
        from decision_images.fitting import fit

        return fit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

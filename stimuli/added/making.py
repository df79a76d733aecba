"""Making an axis from each thing that a user may add: an image, model, network or estimator."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor

from lab_common.arrays import Floats
from lab_common.errors import InputError
from lab_common.hashing import fingerprint
from lab_common.notices import track
from stimuli.added.joining import AddedAxis
from stimuli.added.models import Model, function_name
from stimuli.added.probing import probe
from stimuli.added.readout import fit_readout, network_scores
from stimuli.build import Build, dataset_origins
from stimuli.evidence.tables import SPLITS
from stimuli.learners.hyperplane import decision_images
from stimuli.learners.validation import cross_validate, split_half_cosines
from stimuli.store.contents import Axis
from stimuli.store.provenance import AxisOrigin

if TYPE_CHECKING:
    from stimuli.added.network import Network


def given_axis(name: str, image: Floats, source: object, build: Build) -> AddedAxis:
    what = f"the file {Path(source).name}" if isinstance(source, str | Path) else "an array"
    origin = AxisOrigin(kind="image", source=what, fingerprint=fingerprint(image))
    return AddedAxis(Axis(name, build.dataset), image, origin)


def model_axis(name: str, model: Model, build: Build) -> AddedAxis:
    image, agreement = probe(model, name, build.problem.space)
    origin = AxisOrigin(kind="model", source=function_name(model), agreement=agreement)
    return AddedAxis(Axis(name, build.dataset), image, origin)


def network_axis(name: str, source: str, network: Network, build: Build) -> AddedAxis:
    scores = network_scores(network, build)
    image, agreement = probe(fit_readout(network, build), name, build.problem.space)
    origin = AxisOrigin(
        kind="network",
        source=Path(source).resolve().name if Path(source).is_dir() else source,
        fingerprint=network.fingerprint,
        learnt_from=dataset_origins(build)[build.dataset].description,
        agreement=agreement,
        networks=tuple(scores),
    )
    return AddedAxis(Axis(name, build.dataset), image, origin)


def estimator_axes(name: str, estimator: BaseEstimator, build: Build) -> list[AddedAxis]:
    """Train the user's scikit-learn estimator, to get one axis for each source of labels.

    It is tested on the same folds of held-out faces as the built-in classifiers.
    """
    try:
        seeds = {
            key: 0
            for key, seed in estimator.get_params().items()
            if key.endswith("random_state") and seed is None
        }
        # What a learner is trained on depends on its name. So a regressor borrows the name "ridge",
        # to get each face's mean judgement, and a classifier borrows "svm", to get class labels.
        role = "ridge" if is_regressor(estimator) else "svm"
        problem = replace(build.problem, estimators={role: clone(estimator).set_params(**seeds)})
        folds = problem.folds(build.settings.folds)
        results = cross_validate(problem, track(folds, f"Cross-validating {name}"))
        halves = split_half_cosines(problem, track(range(SPLITS), "Resampling the pictures"))
    except Exception as error:
        raise InputError(
            f"The learner '{name}' failed with {error!r}. It must be a scikit-learn classifier or "
            "regressor that can learn from the principal components of half of the pictures. A "
            "plain function goes in `models`."
        ) from error
    added = []
    for (dataset, _), result in results.items():
        if not (plane := result.fit.hyperplane):
            raise InputError(
                f"The learner '{name}' has no slope at the mean picture for the {dataset} dataset, "
                "and so no decision image. If a penalty has set all its weights to 0, lower it. A "
                "tree or a nearest-neighbour rule never has a slope, so train it yourself and give "
                "its score as one of `models`."
            )
        cosines = halves[dataset, role]
        origin = AxisOrigin(
            kind="estimator",
            source=_described(estimator),
            learnt_from=dataset_origins(build)[dataset].description,
            accuracies=(result.training_accuracy, result.cv_accuracy),
            stability=(float(np.mean(cosines)), min(cosines), max(cosines)),
            folds=build.settings.folds,
            offset=plane.offset,
            is_tangent=plane.is_tangent,
        )
        image = decision_images({name: plane}, problem.space)[name]
        added.append(AddedAxis(Axis(name, dataset), image, origin, result.cv_distances))
    return added


def _described(estimator: BaseEstimator) -> str:
    return " ".join(repr(estimator).split())

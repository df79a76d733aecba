"""Adding the user's own axes to those that the built-in classifiers learnt.

They are kept as finished images, so the files and code that made them are not needed again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from lab_common.arrays import Floats
from stimuli.build import Build, own_axes
from stimuli.evidence.prediction import predict
from stimuli.learners.hyperplane import Hyperplane, generalised_portraits
from stimuli.learners.validation import Result, TrainedLearner, accuracy
from stimuli.store.contents import Axis
from stimuli.store.provenance import AxisOrigin


@dataclass(frozen=True)
class AddedAxis:
    axis: Axis
    image: Floats
    origin: AxisOrigin
    cv_distances: Floats | None = None
    """(faces,) each face's distance from the boundary between the classes, while it was held out.

    The faces are sorted by ID. Only an axis that a scikit-learn estimator learnt has these.
    """


# Use one thread, as `build_stimuli` does. With more, rounding errors in the pixels would depend on
# the computer's number of cores.
@threadpool_limits.wrap(limits=1)
def with_added(build: Build, added: Sequence[AddedAxis]) -> Build:
    """Add the user's axes, with their scores, to a copy of all that was learnt from the faces."""
    results, predictions = dict(build.results), dict(build.predictions)
    for one in added:
        key = dataset, _ = one.axis.dataset, one.axis.classifier
        # A neural network's axis was fitted to all these faces. No held-out face is left to test it
        # on, so it gets no scores.
        if one.origin.kind != "network":
            results[key] = _as_result(one, build)
            predictions[key] = predict(
                results[key], build.judged[dataset], build.classes_within(dataset)
            )
    build = replace(
        build,
        results=results,
        predictions=predictions,
        axes={**build.axes, **{one.axis: one.image for one in added}},
        added={one.axis: one.origin for one in added},
    )
    learnt = [
        a.classifier
        for a in build.added
        if a.dataset == "subject" and a.classifier in build.hyperplanes("subject")
    ]
    return replace(build, axes={**build.axes, **own_axes(build, learnt)})


def _as_result(one: AddedAxis, build: Build) -> Result:
    """Score an axis that the user added, so that it can be listed beside the classifiers.

    The result holds each face's position along the axis, and how often that gives the right class.
    """
    space, origin = build.problem.space, one.origin
    along = np.array([np.vdot(face, one.image) for face in build.faces.images])[build.order]
    along -= along.mean()
    if one.cv_distances is None or not origin.accuracies:
        # The axis was not trained on these faces, so the mean face serves as the class boundary.
        share = accuracy(along[None], build.problem.datasets[one.axis.dataset].labels)
        return Result(TrainedLearner(None, along[None]), along, share, share)
    codes = space.whole.codes
    normal = along @ codes / np.sum(codes**2, axis=0) @ space.whole.basis
    plane = Hyperplane(normal, origin.offset, generalised_portraits(normal), origin.is_tangent)
    return Result(TrainedLearner(plane, along[None]), one.cv_distances, *origin.accuracies)

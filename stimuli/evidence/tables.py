"""Tables and maps of how well the trained classifiers do, and of how their axes compare."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from lab_common.arrays import Floats, Ints
from lab_common.notices import track
from stimuli.build import Build
from stimuli.evidence.maps import coarse, significance_map, unexplained
from stimuli.evidence.prediction import ceiling
from stimuli.evidence.statistics import centred, correlations
from stimuli.learners.validation import split_half_cosines
from stimuli.names import figure_name
from stimuli.store.contents import Axis

SPLITS = 5
COINCIDING = 0.95
"""Above this cosine, two axes nearly coincide.

An observer whose template is one of them has thresholds that differ by only 5% between the two.
"""


def accuracies(build: Build) -> pd.DataFrame:
    """Each classifier's accuracies and offset, as in classifiers.csv.

    The offset is the mean face's signed distance from the boundary between the classes. Columns
    with no prefix are for the true dataset, or for the only dataset if there is no true one.
    """
    rows: dict[str, dict[str, object]] = {}
    plain = next(iter(build.problem.datasets))
    for (dataset, name), result in build.results.items():
        prefix = "" if dataset == plain else f"{dataset}_"
        plane = result.fit.hyperplane
        row = rows.setdefault(name, {"classifier": name})
        row[f"{prefix}training_accuracy"] = result.training_accuracy
        row[f"{prefix}cv_accuracy"] = result.cv_accuracy
        row[f"{prefix}offset"] = plane.offset if plane else np.nan
        if prefix:
            row[f"{prefix}simulated"] = int(build.is_simulated(dataset))
    return pd.DataFrame(rows.values())


def distances(build: Build) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {"dataset": title, "classifier": name, "face": build.ids, "label": build.problem.labels}
        ).assign(distance=result.cv_distances, simulated=int(build.is_simulated(title)))
        for (title, name), result in build.results.items()
    )


def predictions(build: Build) -> pd.DataFrame:
    ceilings = {dataset: _ceiling(build, dataset) for dataset in build.problem.datasets}
    rows = []
    for (dataset, name), prediction in build.predictions.items():
        score = prediction.score
        row = {"dataset": dataset, "classifier": name, "r": score.r, "r2": score.r2}
        row |= {"ceiling": ceilings[dataset], "p_permutation": score.p}
        row["simulated"] = int(build.is_simulated(dataset))
        for label, within in prediction.within.items():
            of = f"within_{build.training.faces.classes[label > 0]}"
            row |= {f"r_{of}": within.r, f"r2_{of}": within.r2, f"p_{of}": within.p}
        if dataset == "subject" and (dataset, name) in build.results:
            row |= _against_measures(build, name)
        rows.append(row)
    return pd.DataFrame(rows)


def _against_measures(build: Build, classifier: str) -> dict[str, float]:
    """Whether faces far from the boundary between the classes are judged faster and more surely.

    This is the paper's test. Returns the rank correlations of that distance with the raters' median
    response time and confidence.
    """
    if not (table := build.training.faces.judgements) or not build.group:
        return {}
    kept = np.isin(table.raters, build.group.people)
    far = abs(build.results["subject", classifier].cv_distances)
    found = {}
    for name, values in table.measures.items():
        medians = pd.DataFrame(values[kept][:, build.order]).median()
        ranks = pd.DataFrame({"far": far, name: medians}).dropna().rank()
        found[f"rho_{name}"] = float(correlations(*ranks.to_numpy().T))
    return found


def axes(build: Build) -> pd.DataFrame:
    """Each axis's stability and its cosines with the other axes, as in axes.csv.

    Stability is the cosine between axes learnt from two halves of the faces. An axis that the user
    added has one only if an estimator learnt it.
    """
    halves = split_half_cosines(build.problem, track(range(SPLITS), "Resampling the pictures"))
    stabilities = {
        Axis(n, d): (float(np.mean(own)), min(own), max(own)) for (d, n), own in halves.items()
    }
    stabilities |= {axis: made.stability for axis, made in build.added.items() if made.stability}
    rows = []
    true = build.images("true")
    for dataset in build.problem.datasets:
        images = build.images(dataset)
        for name, image in images.items():
            mean, least, greatest = stabilities.get(Axis(name, dataset), [np.nan] * 3)
            row = {"dataset": dataset, "classifier": name, "stability": mean}
            row |= {"stability_min": least, "stability_max": greatest}
            row["true_data_cosine"] = np.vdot(image, true[name]) if name in true else np.nan
            row["simulated"] = int(build.is_simulated(dataset))
            rows.append(
                row | {f"cosine_{of}": np.vdot(image, other) for of, other in images.items()}
            )
    return pd.DataFrame(rows)


def networks(build: Build) -> pd.DataFrame:
    """How well each neural network that the user added predicts held-out faces.

    These are the scores of the whole network, and not of the single axis that was made from it.
    """
    rows = [
        (
            origin.source,
            score.input,
            score.r2,
            score.r2_linear,
            _ceiling(build, axis.dataset),
            score.p_gain,
            axis.dataset,
            int(build.is_simulated(axis.dataset)),
        )
        for axis, origin in build.added.items()
        for score in origin.networks
    ]
    names = ["network", "input", "r2", "r2_linear", "ceiling", "p_gain", "dataset", "simulated"]
    return pd.DataFrame(rows, columns=names)


def _ceiling(build: Build, dataset: str) -> float:
    return ceiling(build.group.responses) if build.group and dataset == "subject" else np.nan


def coinciding(images: Mapping[str, Floats]) -> list[str]:
    return [
        f"{figure_name(first)} and {figure_name(second)} ({between:.3f})"
        for first, second in combinations(images, 2)
        if (between := np.vdot(images[first], images[second])) > COINCIDING
    ]


def observers(build: Build, classifier: str) -> tuple[pd.DataFrame, Floats]:
    """A table with a row for everyone who judged faces, and each one's own decision image.

    Each image is a row of weights, one per face, which `FaceSpace.combine` turns into pixels.
    People who were left out come last in the table, and have no image.
    """
    assert build.group
    raters = build.group if build.group.origin.kind == "raters" else None
    normal = build.gain(classifier) * build.hyperplanes("subject")[classifier].normal
    rows, expansions = [], []
    for judges in filter(None, [raters, build.subjects]):
        own = build.own_images(judges, classifier)
        columns = {
            "observer": judges.people,
            "kind": judges.origin.kind,
            "faces": np.isfinite(judges.responses).sum(axis=1),
            "r_mean": correlations(judges.responses, build.group.dataset.means),
            "r_group": own.r_group,
            "r_own": own.r_own,
            "simulated": int(judges.origin.simulated),
        }
        rows.append(pd.DataFrame(columns))
        expansions.append(own.slopes[:, None] * normal + own.departures)
    if raters:
        rows.append(_left_out(raters.left_out, "raters", simulated=False))
    if answers := build.training.answers:
        rows.append(_left_out(build.left_out, "subjects", simulated=answers.simulated))
    weights = centred(np.vstack(expansions))
    lengths = np.sqrt(np.sum(weights @ build.problem.space.gram * weights, axis=1, keepdims=True))
    table = pd.concat(rows, ignore_index=True).astype({"faces": "Int64"})
    return table, weights / np.maximum(lengths, 1e-300)


def _left_out(reasons: Mapping[str, str], kind: str, *, simulated: bool) -> pd.DataFrame:
    table = pd.DataFrame(reasons.items(), columns=["observer", "left_out"], dtype=str)
    return table.assign(kind=kind, simulated=int(simulated))


def significance_maps(build: Build) -> dict[str, Ints]:
    """For each dataset, a map of the pixels that go with its labels by more than chance.

    The maps are keyed by their captions. If there are both true labels and judgements, one more map
    shows the pixels that go with the judgements among faces of the same true class.
    """
    faces = coarse(build.faces.images)[build.order]
    maps = {}
    for dataset, judged in build.judged.items():
        maps[f"{dataset} data"] = significance_map(judged, faces, judged.means)
        if dataset == "subject" and "true" in build.judged:
            beyond = unexplained(judged.means, build.problem.labels[judged.faces])
            maps["subject data,\nless true class"] = significance_map(judged, faces, beyond)
    return maps


def reach(build: Build, levels: Mapping[tuple[str, str], Sequence[float]]) -> pd.DataFrame:
    """Compare the levels shown along each axis with how far the real faces lie along it.

    `levels` is keyed by (dataset, classifier). A real face's distance is measured from the boundary
    between the classes, while the face was held out.
    """
    rows = []
    for (dataset, name), own in levels.items():
        if (dataset, name) not in build.results:  # a network's axis has no held-out distances
            continue
        far = abs(build.results[dataset, name].cv_distances)
        rows.append((dataset, name, min(own), max(own), np.median(far), np.mean(far < max(own))))
    columns = ["dataset", "classifier", "lowest", "highest", "median_distance", "faces_nearer"]
    return pd.DataFrame(rows, columns=columns)

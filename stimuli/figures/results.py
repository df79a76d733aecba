"""Writing a stimulus set's figures and tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from lab_common.files import replacing
from lab_common.plotting import save_figure
from lab_common.tables import write_table
from stimuli.build import Build
from stimuli.evidence import tables
from stimuli.faces.sheet import draw_faces
from stimuli.figures.axes import axes_figure
from stimuli.figures.evidence import observers_figure, prediction_figure, significance_figure
from stimuli.figures.paper import figure1, figure2
from stimuli.learners.hyperplane import train
from stimuli.learners.validation import assign_folds
from stimuli.lecture.hyperbf_figure import draw_hyperbf
from stimuli.lecture.synthesis import Attribute
from stimuli.lecture.synthesis_figure import synthesis_figure
from stimuli.names import figure_name

_OWN_SHOWN = 5


@threadpool_limits.wrap(limits=1)  # more threads only slow small matrices down
def write_results(build: Build, folder: Path) -> pd.DataFrame:
    """Write the stimulus set's figures and tables in the folder, and return the one in axes.csv.

    The sheet of stimulus pairs is not written here, as it depends on the study's conditions.
    """
    scores, axes = tables.predictions(build), tables.axes(build)
    write_table(tables.accuracies(build), folder / "accuracy.csv")
    write_table(scores, folder / "prediction.csv")
    write_table(axes, folder / "axes.csv")
    if len(networks := tables.networks(build)):
        write_table(networks, folder / "networks.csv")
    for stem, figure in _of_every_dataset(build, scores, axes, networks):
        save_figure(figure, folder / stem, simulated=build.is_simulated("subject"))
    draw_faces(build.faces, folder / "faces")
    if (features := build.problem.features) is not None:
        network = train(build.problem.estimators["hyperbf"], features, build.problem.labels)
        draw_hyperbf(build.faces, network, folder / "hyperbf")
    if build.attribute:
        _draw_synthesis(build, build.attribute, folder)
    if build.hyperplanes("subject") and (build.subjects or build.training.faces.judgements):
        _write_observers(build, folder)
    return axes


def _of_every_dataset(
    build: Build, scores: pd.DataFrame, axes: pd.DataFrame, networks: pd.DataFrame
) -> Iterator[tuple[str, Figure]]:
    datasets, classes = build.problem.datasets, build.faces.classes
    chance = [
        (d, name) for d in datasets for name in build.hyperplanes(d) if build.is_chance(d, name)
    ]
    given = [axis.classifier for axis, origin in build.added.items() if not origin.learnt_from]
    yield "figure1", figure1({d: build.images(d) for d in datasets}, classes, chance, given)
    planes = {dataset: build.hyperplanes(dataset) for dataset in datasets}
    yield "figure2", figure2(planes, build.problem.space, classes)
    yield "axes", axes_figure(axes)
    maps = tables.significance_maps(build)
    yield "significance", significance_figure(maps, build.mean_face, classes[1])
    if build.group or len(networks):
        shown = networks.dataset.iloc[-1] if len(networks) else "subject"
        own = (table[table.dataset == shown] for table in (scores, networks))
        yield "prediction", _prediction_figure(build, shown, *own)


def _prediction_figure(
    build: Build, dataset: str, scores: pd.DataFrame, networks: pd.DataFrame
) -> Figure:
    judged, faces = build.judged[dataset], build.training.faces
    values = {
        "judged": judged.means,
        "predicted": build.predictions[dataset, scores.classifier.iloc[0]].values,
    }
    name = build.faces.classes[1]
    if dataset == "true" or not build.group:
        points, measure = (pd.DataFrame(values) + 1) / 2, f"True label (1 is {name})"
    elif build.group.origin.responses == "ratings":
        divide = np.nanmean(build.group.ratings) - judged.means.mean()
        points, measure = pd.DataFrame(values) + divide, f"Mean rating ({name})"
    else:
        points, measure = (pd.DataFrame(values) + 1) / 2, f"Share of answers that say {name}"
    labels = faces.labels[build.order][judged.faces]
    within = np.array([faces.classes[0], "", faces.classes[1]])[labels + 1]
    return prediction_figure(
        scores.dropna(axis="columns", how="all"), points.assign(within=within), measure, networks
    )


def _draw_synthesis(build: Build, attribute: Attribute, folder: Path) -> None:
    name, plane = next(iter(build.hyperplanes(build.dataset).items()))
    folds = assign_folds(
        attribute.known.astype(int), build.settings.folds, persons=build.problem.persons
    )
    figure = synthesis_figure(
        build.problem.space, attribute, plane.normal, figure_name(name), folds
    )
    simulated = attribute.simulated or build.is_simulated(build.dataset)
    save_figure(figure, folder / "synthesis", simulated=simulated)


def _write_observers(build: Build, folder: Path) -> None:
    name = next(iter(build.hyperplanes("subject")))
    table, weights = tables.observers(build, name)
    write_table(table, folder / "observers.csv")
    people = table[: len(weights)]
    with replacing(folder / "observers.npz") as file:
        np.savez(file, observers=people.observer.to_numpy(str), faces=build.ids, weights=weights)
    if len(people) > 1:
        sources = filter(None, [build.group, build.subjects])
        may_have_guessed = people.observer.isin(
            [name for judges in sources for name in judges.possible_guessers]
        )
        people = people.iloc[np.lexsort([people.r_group - people.r_own, may_have_guessed])]
        shown = people.index[: min(_OWN_SHOWN, (~may_have_guessed).sum())]
        own = list(build.problem.space.combine(weights[shown])) if len(shown) else []
        figure = observers_figure(people, [build.images("subject")[name], *own], name)
        save_figure(figure, folder / "observers", simulated=build.is_simulated("own"))

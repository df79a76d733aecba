"""Run the associative memory and the view-based network, and write their figures and tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from lab_common.notices import working
from lab_common.plotting import save_figure
from lab_common.tables import write_table
from stimuli.faces.face_set import BACKGROUND
from stimuli.faces.synthetic import synthetic_faces
from stimuli.lecture.figures import draw_memory, draw_views
from stimuli.lecture.memory import LOADS, measure_recall
from stimuli.lecture.views import measure_rotation


def lecture(folder: Path | str, *, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Write `memory` and `views` in the folder, each as a figure and a CSV. Returns the tables."""
    for_keys, for_wires = np.random.default_rng(seed).spawn(2)
    with working("Storing faces and views"):
        memory = measure_recall(synthetic_faces(max(LOADS)).images - BACKGROUND, for_keys)
        views = measure_rotation(for_wires)
        tables = {"memory": memory.table, "views": views.table}
        for name, figure in ("memory", draw_memory(memory)), ("views", draw_views(views)):
            write_table(tables[name].round(6), Path(folder, f"{name}.csv"))
            save_figure(figure, Path(folder, name))
    return tables

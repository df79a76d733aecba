"""Each subject's progress through the study, and any problems in their sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from math import sqrt
from pathlib import Path

import pandas as pd

from experiment.records.comparing import refuse_different_setups
from experiment.records.subject import Subject
from experiment.records.subjects import poolable_subjects, readable_subjects, refuse_lost_or_doubled
from experiment.records.withdrawals import withdrawals
from experiment.sessions.progress import is_stable, progress_of
from experiment.study.folder import StudyFolder
from experiment.study.settings import Settings
from experiment.tasks import TASKS, task_named
from experiment.tasks.discrimination.taste import OPPOSITE, in_own_direction
from lab_common.errors import InputError
from lab_common.notices import working
from lab_common.phrases import counted, series
from stimuli.templates.guessing import FAST_S, MANY_FAST

# A preference for one side is reported beyond this z score, which means p < 0.001. The limit is
# strict because the check is repeated after every session, each time risking a false alarm.
_BIAS_Z = 3.29
_DONE = ("finished", "left out")


@dataclass(frozen=True)
class Status:
    table: pd.DataFrame
    """A row of plain words for each subject and task."""
    accuracies: list[str]
    """A line for each subject and phase, giving the percent correct in each block."""
    notes: list[str]
    """Whatever else the experimenter should know."""
    faults: list[str]
    """The files that `analyse` would refuse, each with its remedy."""
    figure_file: Path | None

    @property
    def lines(self) -> list[str]:
        return [*self.accuracies, *self.notes]

    @property
    def overview(self) -> pd.DataFrame:
        """The table's main columns, with the subjects who have not finished listed first."""
        if self.table.empty:
            return self.table
        ordered = self.table.sort_values("next", key=lambda due: due.isin(_DONE), kind="stable")
        names = {"pilot trials": "pilot", "training blocks": "training", "test blocks": "test"}
        return ordered[["subject", "next", "task", *names]].rename(columns=names)

    @property
    def headline(self) -> str:
        if self.table.empty:
            return "No subject's trials can be shown."
        due = self.table.next.groupby(self.table.subject)
        left_out = int(due.agg(lambda own: (own == "left out").all()).sum())
        finished = int(due.agg(lambda own: (own == "finished").all()).sum())
        counts = {
            "finished": finished,
            "under way": due.ngroups - finished - left_out,
            "left out": left_out,
        }
        each = series(f"{count} {state}" for state, count in counts.items() if count)
        return f"{counted(due.ngroups, 'subject')}: {each}."

    def __repr__(self) -> str:
        return "\n".join([self.table.to_string(index=False), *self.lines, *self.faults])

    def _repr_html_(self) -> str:
        text = escape("\n".join([*self.lines, *self.faults]))
        return f"{self.table.to_html(index=False)}<pre>{text}</pre>"


def status_of(study: StudyFolder) -> Status:
    subjects, unread = readable_subjects(study)
    faults = list(unread.values())
    try:
        refuse_lost_or_doubled(study, subjects, unread)
    except InputError as error:
        faults.append(str(error))
    subjects = [in_own_direction(subject, study.settings) for subject in subjects]
    if accuracies := [line for subject in subjects for line in accuracy_lines(subject)]:
        accuracies.insert(0, "Percent correct by block, unfinished ones in brackets:")
    lines = [note for subject in subjects for note in notes(subject, study.settings)]
    if withdrew := withdrawals(study):
        lines.append(f"Withdrawn: {', '.join(withdrew)}.")
    try:
        refuse_different_setups(
            [subject for subject in subjects if not subject.simulated], study.store
        )
    except InputError as error:
        lines.append(str(error))
    figure_file = draw_learning_curves(subjects, study.results_folder)
    return Status(status_table(subjects, study.settings), accuracies, lines, faults, figure_file)


def accuracy_by_block(subject: Subject, task: str) -> pd.DataFrame:
    """Phase, block, accuracy and trials of each training and test block, in the order run."""
    blocks = subject.trials(task, "training", "test").groupby(["phase", "block"], sort=False)
    return blocks.correct.agg(accuracy="mean", trials="size").reset_index()


def accuracy_lines(subject: Subject) -> Iterator[str]:
    for task in subject.begun_tasks:
        size = subject.block_size(task)
        for phase, own in accuracy_by_block(subject, task).groupby("phase", sort=False):
            cells = (
                f"{100 * row.accuracy:.0f}" if row.trials >= size else f"({100 * row.accuracy:.0f})"
                for row in own.itertuples()
            )
            yield f"  {subject.id} {task_named(task).phase_name(phase):8}  {' '.join(cells)}"


def draw_learning_curves(subjects: Sequence[Subject], folder: Path) -> Path | None:
    """Plot accuracy by block, for the tasks that have a training phase.

    Returns the path of the PNG file, or None if nobody has begun such a task.
    """
    trained = [task for task in TASKS if task_named(task).has_training]
    drawn = poolable_subjects([s for s in subjects if set(trained) & set(s.begun_tasks)])
    if not drawn:
        return None
    curves = {
        f"{subject.id}, {task}" if len(trained) > 1 else subject.id: accuracy_by_block(
            subject, task
        )
        for subject in drawn
        for task in trained
        if task in subject.begun_tasks
    }
    # matplotlib is slow to import, so it is imported only if there is something to draw.
    with working("Drawing the learning curves"):
        from analysis.figures.learning_curves import learning_curves
        from lab_common.plotting import save_figure

        save_figure(
            learning_curves(curves),
            folder / "learning_curves",
            simulated=drawn[0].simulated,
            model=drawn[0].model,
        )
    return folder / "learning_curves.png"


def _trials_to_check(subject: Subject, task: str) -> pd.DataFrame:
    """The subject's training and test trials or, if there are none yet, their pilot trials."""
    real = subject.trials(task, "training", "test")
    return real if len(real) else subject.trials(task, "pilot")


def side_bias(trials: pd.DataFrame) -> str:
    """The share of left responses, which is a half for an unbiased observer."""
    if trials.empty:
        return "-"
    left = (trials.response_side == "left").mean()
    is_biased = abs(left - 0.5) * 2 * sqrt(len(trials)) > _BIAS_Z
    return f"{left:.0%} left (biased)" if is_biased else f"{left:.0%} left"


def timing_faults(trials: pd.DataFrame) -> str:
    timed = trials.dropped_frames.dropna()
    if timed.empty:
        return "not timed"
    return f"{(timed > 0).sum()} of {len(timed)} trials dropped frames" if timed.any() else "none"


def status_table(subjects: Sequence[Subject], settings: Settings) -> pd.DataFrame:
    """A row of plain words for each task that each subject has been launched on."""
    rows = []
    for subject in subjects:
        launched = [t for t, log in subject.logs.items() if len(log) or subject.records_of(t)]
        kind = subject.model or ("simulated" if subject.simulated else "")
        for task in launched:
            progress = progress_of(subject, task, settings)
            rows.append(
                {
                    "subject": f"{subject.id} ({kind})" if kind else subject.id,
                    "next": "left out" if subject.is_left_out else progress.what_next,
                    "task": task,
                    "pilot trials": len(subject.trials(task, "pilot")),
                    "training blocks": len(progress.finished("training")),
                    "test blocks": f"{len(progress.finished('test'))} of {progress.test_blocks}",
                    "side bias": side_bias(_trials_to_check(subject, task)),
                    "timing faults": timing_faults(subject.logs[task]),
                }
            )
    return pd.DataFrame(rows)


def notes(subject: Subject, settings: Settings) -> list[str]:
    """What the experimenter should know about this subject's sessions."""
    found = [f"session {n}: {r.overruled}" for n, r in subject.records.items() if r.overruled]
    for task in subject.begun_tasks:
        progress, rule = progress_of(subject, task, settings), settings.training
        training = progress.accuracies("training")
        if training and len(training) >= rule.max_blocks and not is_stable(training, rule):
            found.append("training reached its maximum before accuracy had settled above chance.")
        if progress.guessing_warning:
            found.append(f"{progress.guessing_warning}.")
        trials = subject.trials(task, "training", "test")
        if "direction" in trials and (trials.direction == OPPOSITE).any():
            found.append("prefers the opposite end of an axis, and is scored in that direction.")
    for task, log in subject.logs.items():
        bias = side_bias(_trials_to_check(subject, task))
        if bias.endswith("(biased)"):
            found.append(f"{bias} in the {task} task.")
        fast = (_trials_to_check(subject, task).rt < FAST_S).mean()
        if fast > MANY_FAST:
            found.append(f"Very fast: {fast:.0%} of {task} answers took under {FAST_S} s.")
        if log.dropped_frames.any():
            found.append(f"{timing_faults(log)} in the {task} task.")
    return [f"{subject.id}: {note}" for note in found]

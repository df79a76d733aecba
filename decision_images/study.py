"""`Study`, the Python interface to everything that a study does without a screen.

Methods import what they need when they run, so that importing this module, and `--help`, are quick.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from experiment.tasks import DEFAULT_TASK
from lab_common.notices import warn, working

if TYPE_CHECKING:
    import pandas as pd
    from sklearn.base import BaseEstimator

    from analysis.planning.levels import ProposedLevels
    from analysis.planning.plan import Plan
    from analysis.results import Results
    from analysis.reverse_correlation.results import ClassificationImages
    from analysis.status import Status
    from decision_images.withdrawing import Withdrawn
    from experiment.calibration.model import Calibration
    from experiment.study.folder import StudyFolder
    from stimuli.added.given import Given
    from stimuli.added.models import Model
    from stimuli.evidence.summary import StimulusSummary


class Study:
    """A study, which is a folder of settings, conditions, stimuli, trials and results.

    Most methods do what the command of the same name does, and take its options as arguments. Each
    reads the folder's files afresh when it is called. Bad input raises `InputError`, a `ValueError`
    whose message names the remedy.

    Args:
        folder: The study's folder, which must exist. If it has no `study.toml`, the default
            settings apply. To start a new study, use `Study.create`.
    """

    def __init__(self, folder: str | Path = ".") -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._open()

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def results_folder(self) -> Path:
        """The folder for results: `results/`, or a temporary one if that is read-only."""
        return self._open().results_folder

    def _open(self) -> StudyFolder:
        from experiment.study.folder import open_study

        return open_study(self.folder)

    @classmethod
    def create(
        cls, folder: str | Path, *, placement: Literal["fixed", "adaptive"] = "fixed"
    ) -> Study:
        """Start a new study, as the command `init` does.

        This writes `study.toml`, with a comment on each setting, and the paper's conditions in
        `conditions.csv`, unless that file exists.

        Args:
            folder: Where the study goes. The folder is made if need be, and must not hold a
                `study.toml` yet.
            placement: How the levels of test trials are chosen. `"fixed"` takes those in
                `conditions.csv`. `"adaptive"` chooses each level from the subject's earlier
                answers.

        Returns:
            The new study.
        """
        from experiment.study.folder import create_study

        create_study(Path(folder).expanduser(), placement)
        return cls(folder)

    @classmethod
    def demo(
        cls, folder: str | Path = "demo", *, faces: str | Path | None = None, seed: int = 0
    ) -> Study:
        """Make a study in which four simulated observers have done the paper's experiments.

        They classify every face, and then do the two-alternative forced-choice (2AFC) task. The
        command `demo` also analyses the study; here, call `analyse` for that.

        Args:
            folder: Where the study goes: a new or empty folder, or that of an earlier demo, whose
                simulated observers are then replaced.
            faces: `"synthetic"`, `"london"` or a folder of photographs. By default, the faces that
                the folder's `study.toml` names, which in a new demo are synthetic.
            seed: The seed of the observers' random numbers.

        Returns:
            The study, ready to be analysed.
        """
        from decision_images.demo_study import collect_demo

        collect_demo(Path(folder).expanduser(), None if faces is None else str(faces), seed)
        return cls(folder)

    def calibrate(
        self,
        *,
        gamma: float | None = None,
        readings: str | Path | None = None,
        monitor: str | None = None,
    ) -> Calibration:
        """Calibrate this computer's screen from existing measurements, and save the calibration.

        Give exactly one of the arguments. To measure at the screen, with a photometer or by eye,
        use the command `calibrate`.

        Args:
            gamma: The screen's known gamma, such as 2.2.
            readings: The path of a table of photometer readings: grey (0 to 255) and luminance
                (cd/m²).
            monitor: The name of a PsychoPy monitor whose calibration is to be taken.

        Returns:
            The calibration that was saved. Its `summary` describes it in words.
        """
        from experiment.display.calibrating import calibrate

        return calibrate(self._open(), gamma=gamma, readings=readings, monitor=monitor)

    def build_stimuli(
        self,
        *,
        faces: str | Path | None = None,
        labels: str | Path | None = None,
        judgements: str | Path | None = None,
        classifiers: str | Sequence[str] | None = None,
        trait: str | None = None,
        where: str | Sequence[str] | None = None,
        axes: Mapping[str, Given] | None = None,
        learners: Mapping[str, BaseEstimator] | None = None,
        models: Mapping[str, Model] | None = None,
        network: str | Path | Sequence[str | Path] = (),
    ) -> StimulusSummary:
        """Build the stimulus set and its figures, as the command `stimuli` does.

        Each classifier learns an axis, or decision image, from the faces. The stimuli are the mean
        face plus or minus a multiple of an axis. A setting that is not given here comes from
        `study.toml`, or else stays as it was in the last build.

        The last four arguments add axes of your own, which later builds keep. In `axes`, `learners`
        and `models`, each key is the name by which `conditions.csv` calls that axis.

        Args:
            faces: `"synthetic"`, `"london"` or a folder of photographs.
            labels: The path of the table of picture IDs and classes. By default, the one table in
                the faces' folder.
            judgements: The path of a table of people's answers or ratings, to learn from. Labels
                are then optional.
            classifiers: The classifiers to train, as a list of names, a string such as
                `"svm,rvm,lsq"`, or `"all"`. A new study gets the paper's four, and with judgements
                also ridge or logistic regression.
            trait: What people judged, as a word that completes "looks more ...", such as
                `"attractive"`.
            where: One or more `"COLUMN=VALUE"`, to keep only those rows of the judgements or,
                without judgements, of the labels. An earlier choice of rows by other columns still
                applies.
            axes: Images to use as axes. Each is a 256 × 256 array, or the path of a `.npy` file or
                a picture. Lighter means more of the second class.
            learners: scikit-learn estimators, to be trained and cross-validated like the built-in
                classifiers.
            models: Functions from images, (n, 256, 256) in relative luminance from 0 to 1, to n
                scores that are higher for the second class. Each one's axis is found by probing it
                with random faces.
            network: A pretrained network, or a list of them, each as a Hugging Face name or a
                folder. Its axis is that of a linear read-out fitted to the labels or judgements.
                This needs the `networks` extra.

        Returns:
            A summary that prints as a table and a few sentences. Its DataFrames `accuracies`,
                `prediction` and `axes` are those of `classifiers.csv`, `prediction.csv` and
                `axes.csv`. Its `levels` compares the conditions' levels with the real faces'
                distances from each hyperplane.
        """
        with working("Loading the classifiers"):
            from decision_images.building.additions import Additions
            from decision_images.building.build import build_stimulus_set

        sources = [network] if isinstance(network, str | Path) else network or ()
        additions = Additions(
            {} if axes is None else axes,
            {} if learners is None else learners,
            {} if models is None else models,
            tuple(map(_network_source, sources)),
        )
        return build_stimulus_set(
            self._open(),
            additions=additions,
            faces=faces,
            labels=labels,
            judgements=judgements,
            classifiers=classifiers,
            trait=trait,
            where=where,
        )

    def simulate(
        self,
        subjects: int = 4,
        *,
        task: str = DEFAULT_TASK,
        blocks: int | None = None,
        seed: int = 0,
        pilot: bool = False,
        template: Given | None = None,
        model: Model | None = None,
        network: str | Path | None = None,
    ) -> list[str]:
        """Run simulated observers through a task, and log their trials as people's are logged.

        Earlier observers of the same kind who have not done the task go first, and then new ones
        are made. The stimulus set is built if there is none. A study in which people have begun
        this task is refused. Give at most one of `template`, `model` and `network`.

        Args:
            subjects: How many observers to run.
            task: `"discrimination"` (the two-alternative forced-choice task), `"classification"` or
                `"search"`.
            blocks: The number of test blocks for each observer, from 1 to 100. By default, the
                study's number. With `pilot`, the number of pilot blocks, by default one.
            seed: The seed of the random numbers.
            pilot: Whether to run pilot blocks only, in place of training and test.
            template: The image by which the observers weight each stimulus's pixels: a 256 × 256
                array, or the path of a `.npy` file or a picture. By default, a template is drawn at
                random for each observer.
            model: A function to be the participant. It maps images, (n, 256, 256) in relative
                luminance from 0 to 1, to n scores that are higher for the second class. The
                observers are copies of it that differ only in their decision noise, and they skip
                training.
            network: A pretrained network to be the participant, as a Hugging Face name or a folder.
                This needs the `networks` extra.

        Returns:
            The IDs of the observers that were run, such as `["sim01", "sim02"]`.
        """
        from decision_images.simulating import simulate_subjects
        from stimuli.added.given import read_axis

        return simulate_subjects(
            self._open(),
            subjects,
            task=task,
            blocks=blocks,
            seed=seed,
            pilot=pilot,
            template=None if template is None else read_axis(template, "The template"),
            model=model,
            network=None if network is None else _network_source(network),
        )

    def levels(self, *, phase: str = "pilot", out: str | Path | None = None) -> ProposedLevels:
        """Propose eight levels for each condition from pilot data, in a new conditions file.

        To use the file, rename it to `conditions.csv` before anyone starts training.

        Args:
            phase: The trials to learn from: `"pilot"`, `"training"` or `"test"`.
            out: The file to write, which must not exist. By default, `conditions_proposed.csv` in
                the study's folder, with a number added if that name is taken.

        Returns:
            The proposal. Its `file` is the path that was written, and its `table` has a row of
                levels for each condition.
        """
        from analysis.planning.levels import propose_conditions

        return propose_conditions(self._open(), phase, Path(out).expanduser() if out else None)

    def plan(
        self,
        *,
        elevation: float = 1.3,
        effect: str | None = None,
        spread: float | None = None,
        threshold: float | None = None,
        classifier: str | None = None,
        observers: int = 12,
        blocks: int = 6,
        power: float = 0.8,
        alpha: float = 0.05,
        simulations: int = 250,
        seed: int = 0,
    ) -> Plan:
        """Find by simulation how many observers and blocks it takes to detect an effect.

        The simulation uses the study's conditions and placement of levels. It writes `plan.csv` and
        `plan.png` in the results folder.

        Args:
            elevation: The ratio of thresholds to detect, from 0.1 to 10, but not 1.
            effect: A main effect or interaction to plan for, such as `"orientation"` or
                `"orientation:group"`. By default, the plan is for one condition against its
                reference.
            spread: The standard deviation of the log ratio between observers, by default 0.15. For
                a main effect of groups, it is that of the log threshold, by default 0.3.
            threshold: The reference's typical 75% threshold. By default, the middle of its levels.
            classifier: The classifier or condition whose threshold is elevated, such as `"svm,
                inverted"`. By default, the first that has a reference. It cannot be combined with
                `effect`.
            observers: The most observers to try in each group, from 2 to 100.
            blocks: The most test blocks to try, from 1 to 20.
            power: The power wanted, from 0.5 to 0.99.
            alpha: The significance level of the two-sided test, from 0.001 to 0.2.
            simulations: The number of observers to simulate, from 50 to 5,000. Each simulated study
                is a sample of them.
            seed: The seed of the random numbers.

        Returns:
            The plan. Its `table` has the power for each criterion, number of blocks and number of
                observers. `cheapest()` gives the fewest observers that reach `power`, and
                `figure()` draws the power curves.
        """
        with working("Loading"):
            from analysis.planning.plan import plan_study

        return plan_study(
            self._open(),
            elevation=elevation,
            effect=effect,
            spread=spread,
            threshold=threshold,
            classifier=classifier,
            observers=observers,
            blocks=blocks,
            power=power,
            alpha=alpha,
            simulations=simulations,
            seed=seed,
        )

    def status(self) -> Status:
        """Find how far each subject has got, and draw `learning_curves.png` in the results folder.

        Returns:
            The status. Its `table` has a row for each subject and task, `accuracies` gives percent
                correct by block, and `notes` has anything else that the experimenter should know.
                `faults` describes the files that `analyse` would refuse, each with its remedy.
        """
        from analysis.status import status_of

        return status_of(self._open())

    def trials(self, task: str = DEFAULT_TASK) -> pd.DataFrame:
        """Read and check every subject's trials of one task.

        Args:
            task: `"discrimination"` (the two-alternative forced-choice task), `"classification"` or
                `"search"`.

        Returns:
            A row for each trial of any phase. Beside the log's columns, `counted` marks the trials
                that enter the results, and `excluded` those that an exclusion leaves out.
        """
        from experiment.records.subjects import all_trials

        return all_trials(self._open(), task)

    def part(self, subject: str, new_id: str) -> pd.DataFrame:
        """Separate two people who were given the same ID.

        No trial is lost, and no file is rewritten.

        Args:
            subject: The name of the folder in `subjects/` that holds the later person's sessions,
                as given in the message that reported the clash.
            new_id: An unused ID for the person who began later.

        Returns:
            The sessions that now belong to `new_id`, with the columns `session`, `task` and
                `started`.
        """
        from experiment.records.split_subject import part

        return part(self._open(), subject, new_id)

    def withdraw(self, subject: str, *, erase: bool = False, yes: bool = True) -> Withdrawn:
        """Leave a subject out of all results and exports for good.

        The study's earlier results are deleted, so call `analyse` again. If the current axes were
        learnt from this subject's answers, they are learnt again without them.

        Args:
            subject: The ID of the subject who withdraws.
            erase: Whether to delete their data too. This cannot be undone.
            yes: Whether to erase without asking. Unlike the command, this method does not ask
                unless you pass `yes=False`.

        Returns:
            A record of what was done, which prints as a few sentences. After erasing, its
                `lasting_axes` are the axes that the subject's answers shaped and that others have
                been tested on. Its `still_named_in` lists the files that still hold the ID.
        """
        with working("Loading"):
            from decision_images.withdrawing import withdraw

        return withdraw(self._open(), subject, erase=erase, yes=yes)

    def analyse(self) -> Results:
        """Fit every subject's test trials, and write the tables and Figure 3 in the results folder.

        Returns:
            The results. `sentences` says what was found. The DataFrames `thresholds`, `pooled`,
                `contrasts`, `effects`, `means` and `follow_ups` are those of the CSV files of the
                same names. `figure3()`, `plot_functions()`, `plot_elevations()` and
                `plot_interaction()` draw new figures.
        """
        with working("Loading"):
            from analysis.outputs import write_results
            from analysis.results import analyse_study

        study = self._open()
        results = analyse_study(study)
        had_report = (study.results_folder / "report.html").exists()
        write_results(results, study.results_folder)
        if had_report:
            warn(
                "report.html was of the last analysis, and is deleted. `report` makes it again.",
                kind="Note",
            )
        return results

    def report(self) -> Path:
        """Analyse the study afresh, and write it all up on one self-contained HTML page.

        Returns:
            The path of the page, which is `report.html` in the results folder.
        """
        with working("Loading"):
            from analysis.report.page import write_report
            from decision_images.building.figures import stimulus_results

        return write_report(self._open(), stimulus_results)

    def export(self, folder: str | Path) -> Path:
        """Write the trials as a data set in the Brain Imaging Data Structure (BIDS), for sharing.

        Subjects and pictures are renumbered, and no photograph is included. Subjects who have
        withdrawn, or are excluded as a whole, are left out.

        Args:
            folder: A new or empty folder for the data set.

        Returns:
            The path of the key that links the study's IDs to the new numbers. Keep it private.
        """
        from analysis.export.bids import export_bids

        return export_bids(self._open(), Path(folder).expanduser())

    def export_stimuli(self, folder: str | Path) -> pd.DataFrame:
        """Write every stimulus as an sRGB PNG, and an animated morph along each axis.

        Args:
            folder: A new or empty folder for the pictures.

        Returns:
            The manifest, with a row for each PNG. It is also written as `manifest.csv`.
        """
        from analysis.export.pictures import export_stimuli

        return export_stimuli(self._open(), Path(folder).expanduser())

    def export_pairs(self, folder: str | Path, pairs: int = 300, *, seed: int = 0) -> pd.DataFrame:
        """Write pairs of face-like pictures as PNGs, for reverse correlation in an online study.

        Each pair is the mean face plus and minus a random pattern that varies as faces do. Keep the
        folder, as `reverse_correlate` reads the patterns from it. The stimulus set is built if
        there is none.

        Args:
            folder: A new or empty folder for the pictures.
            pairs: How many pairs to write, from 1 to 3,000.
            seed: The seed of the random patterns.

        Returns:
            A row for each pair, which is also written as `pairs.csv`. `stimulus` is the pair's
                number, `original` and `inverse` name its files, and `fidelity` says how well their
                difference survives rounding to 8 bits.
        """
        with working("Loading"):
            from analysis.export.pairs import export_pairs
            from decision_images.building.preparing import ensure_stimuli

        study = self._open()
        ensure_stimuli(study, figures=False)
        return export_pairs(study.store, Path(folder).expanduser(), pairs, seed)

    def reverse_correlate(
        self,
        tables: pd.DataFrame | str | Path | Sequence[str | Path],
        *,
        rcicr: str | Path | None = None,
        seed: int | None = None,
        base: str | Path | None = None,
        pairs: str | Path | None = None,
        landmarks: str | Sequence[float] | None = None,
        between: str | None = None,
        where: str | Sequence[str] | None = None,
    ) -> ClassificationImages:
        """Make classification images from choices between noisy faces, and test them.

        Say where the noise came from in exactly one way: `rcicr`, or `seed` with `base`, or
        `pairs`. The results are written in `reverse_correlation/` in the results folder. The
        stimulus set is built if there is none.

        Args:
            tables: The choices, as a DataFrame or the paths of one or more tables. Each row is a
                trial, with `subject`, `stimulus` (the pair's number, from 1) and `response` (1 for
                the original, −1 for the inverse). A column `chosen`, with the chosen file's name,
                may replace the last two.
            rcicr: The `.Rdata` file that the R package rcicr wrote with the stimuli.
            seed: The seed that rcicr was given, if you lack that file. rcicr's default noise is
                then assumed.
            base: With `seed`, the path of the base face, at the size of the stimuli. With `rcicr`,
                the base face's name in that file, if it has several.
            pairs: The folder that `export_pairs` wrote.
            landmarks: The base face's two pupils and then its mouth, in pixels from the top left,
                as six numbers or as `"X,Y,X,Y,X,Y"`. By default they are found automatically.
            between: A column that divides people into groups, each of which gets its own image.
            where: One or more `"COLUMN=VALUE"`, to keep only those rows.

        Returns:
            The images and their tests. The DataFrames `observers`, `groups`, `axes` and
                `axes_by_group` are those of the CSV files of the same names. `image(subject)` gives
                a person's classification image, `classical(subject)` the one that rcicr would make,
                and `group_axis(group)` a group's image for `build_stimuli(axes=...)`.
        """
        with working("Loading"):
            from decision_images.reverse_correlating import reverse_correlate_tables

        return reverse_correlate_tables(
            self._open(),
            tables,
            rdata=rcicr,
            seed=seed,
            base=base,
            pairs=pairs,
            landmarks=landmarks,
            between=between,
            where=where,
        )


def _network_source(network: str | Path) -> str:
    """A network's folder, or else its Hugging Face name, whose / must stay a / on Windows too."""
    folder = Path(network).expanduser()
    return str(folder) if folder.is_dir() else str(network)

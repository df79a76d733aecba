"""Everything that a study does without a screen.

Methods import what they need when they run, so that importing this, and `--help`, are quick.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from experiment.tasks import DEFAULT_TASK
from lab_common.notices import working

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
    """A study's folder. Each method reads its files as they are when it is called.

    Keyword arguments are the options of the command of the same name. Bad input raises
    `InputError`, a `ValueError` whose message names the remedy.
    """

    def __init__(self, folder: str | Path = ".") -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._open()

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def results_folder(self) -> Path:
        """Where results are written: `results/`, or a temporary folder if that is read-only."""
        return self._open().results_folder

    def _open(self) -> StudyFolder:
        from experiment.study.folder import open_study

        return open_study(self.folder)

    @classmethod
    def create(
        cls, folder: str | Path, *, placement: Literal["fixed", "adaptive"] = "fixed"
    ) -> Study:
        """Start a new study, with commented settings and the paper's conditions."""
        from experiment.study.folder import create_study

        create_study(Path(folder).expanduser(), placement)
        return cls(folder)

    @classmethod
    def demo(
        cls, folder: str | Path = "demo", *, faces: str | Path | None = None, seed: int = 0
    ) -> Study:
        """The paper's whole loop with four simulated observers, ready to be analysed."""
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
        """Calibrate this computer's screen from one of the three."""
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
        """Build the stimulus set and its figures. What is not given stays as it was last built.

        `axes` are arrays or files, `learners` scikit-learn estimators, and `models` functions from
        images to scores. Each goes by the name that conditions.csv is to call it.
        """
        with working("Loading the classifiers"):
            from decision_images.building.additions import Additions
            from decision_images.building.build import build_stimulus_set

        sources = [network] if isinstance(network, str | Path) else network or ()
        additions = Additions(
            {} if axes is None else axes,
            {} if learners is None else learners,
            {} if models is None else models,
            tuple(map(_source, sources)),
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
        """Run simulated observers, and return their IDs.

        `template` may be an array. With a `model` or a `network`, that is the participant.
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
            network=None if network is None else _source(network),
        )

    def levels(self, *, phase: str = "pilot", out: str | Path | None = None) -> ProposedLevels:
        """Propose eight levels for each condition from pilot data, in a new conditions file."""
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
        """Find by simulation how many observers and blocks it takes to detect an effect."""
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
        """Where each subject stands. It also draws their learning curves."""
        from analysis.status import status_of

        return status_of(self._open())

    def trials(self, task: str = DEFAULT_TASK) -> pd.DataFrame:
        """Every subject's checked trials. `counted` marks those that enter results."""
        from experiment.records.subjects import all_trials

        return all_trials(self._open(), task)

    def part(self, subject: str, new_id: str) -> pd.DataFrame:
        """Part two people who were given one ID. Returns the sessions that are now `new_id`'s."""
        from experiment.records.split_subject import part

        return part(self._open(), subject, new_id)

    def withdraw(self, subject: str, *, erase: bool = False, yes: bool = True) -> Withdrawn:
        """Leave a subject out for good. `erase` deletes their data, after asking if not `yes`."""
        with working("Loading"):
            from decision_images.withdrawing import withdraw

        return withdraw(self._open(), subject, erase=erase, yes=yes)

    def analyse(self) -> Results:
        """Fit every subject's test trials, and write the tables and Figure 3."""
        with working("Loading"):
            from analysis.outputs import write_results
            from analysis.results import analyse_study

        results = analyse_study(study := self._open())
        write_results(results, study.results_folder)
        return results

    def report(self) -> Path:
        """Analyse afresh, and write it all up on one self-contained page. Returns its path."""
        with working("Loading"):
            from analysis.report.page import write_report
            from decision_images.building.figures import stimulus_results

        return write_report(self._open(), stimulus_results)

    def export(self, folder: str | Path) -> Path:
        """Write the trials as a BIDS data set. Returns the path of the private key to its IDs."""
        from analysis.export.bids import export_bids

        return export_bids(self._open(), Path(folder).expanduser())

    def export_stimuli(self, folder: str | Path) -> pd.DataFrame:
        """Write every stimulus as an sRGB PNG, and morphs. Returns the manifest."""
        from analysis.export.pictures import export_stimuli

        return export_stimuli(self._open(), Path(folder).expanduser())

    def export_pairs(self, folder: str | Path, pairs: int = 300, *, seed: int = 0) -> pd.DataFrame:
        """Write face-like pairs as PNGs, for reverse correlation online. Returns pairs.csv."""
        with working("Loading"):
            from analysis.export.pairs import export_pairs
            from decision_images.building.preparing import ensure_stimuli

        ensure_stimuli(study := self._open(), figures=False)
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
        """Make classification images from choices between noisy faces, and test them."""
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


def _source(network: str | Path) -> str:
    """A folder, or else a name on Hugging Face, whose / must stay a / on Windows too."""
    folder = Path(network).expanduser()
    return str(folder) if folder.is_dir() else str(network)

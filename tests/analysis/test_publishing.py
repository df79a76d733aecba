import html
import json
import os
import re
import shutil
import subprocess
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.image import AxesImage
from PIL import Image

from decision_images import Study
from lab_common.plotting import Page
from stimuli.faces.synthetic import synthetic_faces
from tests.experiment.conftest import Lab

REASON = "<script>document.title='ran'</script> & <b>co</b>"
QUICK = "practice_rounds = 0\nmin_blocks = 0\nmax_blocks = 0"
STIMULI = (
    '[stimuli]\nfaces = "faces"\nalignment = "none"\nclassifiers = ["svm", "prot"]\nfolds = 3\n'
)
FACES = synthetic_faces(16)


@pytest.fixture(scope="module", autouse=True)
def figures_as_checksums():
    """Rendering takes most of the time, and what matters here is which data a figure holds."""

    def save(figure, file, **options):
        held = [image.get_array() for image in figure.findobj(AxesImage)]
        held += [line.get_xydata() for axes in figure.axes for line in axes.lines]
        file.write(sha256(b"".join(np.asarray(array).tobytes() for array in held)).digest())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Page, "savefig", save)
        yield


def photographed(folder):
    made = Lab(Study.create(folder).folder)
    (folder / "faces").mkdir()
    for name, image in zip(FACES.ids, FACES.images, strict=True):
        Image.fromarray(np.uint8(255 * image)).save(folder / "faces" / f"{name}.png")
    levels = (0.1, 0.25, 0.5, 1, 2)
    rows = [f"{name},{level},8" for name in ("svm", "prot") for level in levels]
    made.conditions("classifier,level,repetitions", *rows)
    made.configure(STIMULI, QUICK)
    return made


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    made = photographed(tmp_path_factory.mktemp("built") / "study")
    labels = pd.DataFrame({"id": FACES.ids, "gender": np.where(FACES.labels > 0, "male", "female")})
    labels.to_csv(made.folder / "faces" / "labels.csv", index=False)
    Study(made.folder).build_stimuli()
    return made.folder


@pytest.fixture
def lab(built, tmp_path):
    return Lab(shutil.copytree(built, tmp_path / "study"))


def observer(seed, dissents=False):
    rng = np.random.default_rng(seed)

    def answer(trial):
        is_pair = hasattr(trial, "level")
        wrong = rng.random() < (0.5 * np.exp(-((trial.level / 0.5) ** 2)) if is_pair else 0.05)
        is_second = is_pair or FACES.labels[trial.row] > 0
        other = "left" if trial.male_side == "right" else "right"
        return trial.male_side if is_second != (wrong != dissents) else other

    return answer


def page_of(folder):
    return BeautifulSoup(Study(folder).report().read_text("utf-8"), "html.parser")


def methods_of(page):
    return " ".join(paragraph.text for paragraph in page("p") if paragraph.b)


def test_the_report_stands_alone_in_a_browser_and_text_stays_text(lab, cli, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("there is no chromium to open the report in")
    exclusion = f'[analysis]\nexclude = [{{subject = "sim01", block = 1, reason = "{REASON}"}}]'
    lab.configure(STIMULI + exclusion, QUICK)
    Study(lab.folder).simulate(1, task="classification")
    Study(lab.folder).simulate(1, blocks=7)
    cli("report", "--study", lab.folder)
    page = shutil.copy(lab.folder / "results" / "report.html", tmp_path / "alone.html")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    dom = subprocess.run(
        [*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True
    ).stdout
    assert "<title>Decision images: study</title>" in dom
    assert "<script" not in dom
    assert html.escape(REASON, quote=False) in dom
    assert set(re.findall(r'src="(.{22})', dom)) == {"data:image/png;base64,"}
    for caption in "Figure 1", "Figure 2", "Figure 3", "Learning curves", "A picture's held":
        assert f"<figcaption>{caption}" in dom
    assert dom.count("<figcaption>sim01: ") == 2
    assert "All observers were simulated" in dom
    assert "each observer gave 480 test trials" in dom
    assert "the analysis left out 80" in dom
    assert "There was no practice" in dom
    beside = dom[dom.index("psignifit's threshold") :]
    ours, theirs = re.findall(r"<td>([\d.]+) \[", beside)[:2]
    assert ours != theirs
    assert float(ours) == pytest.approx(float(theirs), rel=0.2)


def test_the_methods_say_what_people_saw_and_simulated_answers_are_marked_or_gone(lab):
    Study(lab.folder).simulate(2, task="classification")
    Study(lab.folder).build_stimuli()
    rows = [
        f"{name},{factors},{level},4"
        for name in ("svm", "prot")
        for factors in ("upright,whole,1", "inverted,eyes,0.2")
        for level in (0.1, 0.4, 0.8, 1.2)
    ]
    lab.conditions("classifier,orientation,region,plateau_s,level,repetitions", *rows)
    lab.configure(STIMULI, QUICK.replace("practice_rounds = 0", "practice_rounds = 2"))
    lab.sit(blocks=3, rule=observer(0))
    page = page_of(lab.folder)

    columns = np.flatnonzero(np.ptp(FACES.images, axis=(0, 1)) > 0.02)
    said = float(re.search(r"the faces in them ([\d.]+)° wide", methods_of(page))[1])
    assert said == pytest.approx(8 * np.ptp(columns) / 256, abs=0.3)
    for fact in (
        "Wichmann, Graf, Simoncelli, Bülthoff and Schölkopf (2004",
        "left unmasked, and equalised to one mean luminance and an RMS contrast of 0.32",
        "principal components and the pictures' true labels.",
        "SVM, 1 s; Prot, 1 s; SVM, inverted, eyes, 0.2 s",
        "turned by 180°",
        "for the eyes was confined",
        "One observer saw each pair",
        "began with 8 easy practice trials",
        "Seen from 60 cm, the square images were 8° wide",
        "plateau of 0.2 or 1 s",
        "nothing could be pooled",
    ):
        assert fact in methods_of(page)
    assert not re.search("simulated|classification task", methods_of(page))
    assert not re.search("sim0|simulated", "".join(map(str, page("table"))), re.IGNORECASE)
    assert "subject cv accuracy" not in page.text
    assert "SIMULATED" in page.find("figcaption", string=re.compile("Figure 1")).text
    assert "Prot, inverted, eyes, 0.2 s" in page.find(id="fits").find_next("div").text


def test_one_who_withdrew_is_only_counted_and_their_answers_shape_nothing(lab, tmp_path, capsys):
    for seed, name in enumerate(["S01", "S02"]):
        lab.sit(subject=name, seed=seed, task="classification", rule=observer(seed))
    lab.sit(blocks=3, rule=observer(0))
    twin = Lab(shutil.copytree(lab.folder, tmp_path / "twin" / "study"))
    exclusions = (
        '[analysis]\nexclude = [{subject = "JaneD", reason = "epilepsy"},'
        '{subject = "JaneD", block = 1, reason = "seizure"}]'
    )
    pages = []
    for seed, each in enumerate([lab, twin], start=5):
        each.sit(subject="JaneD", seed=seed, task="classification", rule=observer(seed))
        each.sit(subject="JaneD", seed=seed, rule=observer(seed))
        Study(each.folder).build_stimuli()
        each.configure(STIMULI + exclusions, QUICK)
        pages.append(page_of(each.folder))
    page = pages[0]
    assert str(page) == str(pages[1])
    assert not re.search("JaneD|epilepsy|seizure", page.text)
    assert "excluded as a whole: 1." in page.text
    assert "2 observers gave 16 trials of the classification task" in methods_of(page)
    assert "learnt again" in page.text and "learnt again" in capsys.readouterr().err
    assert "the answers of 2 observers" in page.text

    Study(lab.folder).build_stimuli()
    page = page_of(lab.folder)
    assert "the answers of 2 observers" in page.text
    assert "Figure 1" in page.text and "learnt again" not in page.text


def test_the_methods_count_only_those_whose_answers_made_the_stimuli(lab):
    subject_axes = STIMULI + 'dataset = "subject"\n'
    for seed, name in enumerate(["S01", "JaneD", "S03"]):
        lab.sit(subject=name, seed=seed, task="classification", rule=observer(seed))
        if name == "JaneD":
            lab.configure(subject_axes, QUICK)
            Study(lab.folder).build_stimuli()
            lab.sit(blocks=2, rule=observer(0))
    lab.configure(subject_axes + '[analysis]\nexclude = [{subject = "JaneD", reason = "x"}]', QUICK)
    page = page_of(lab.folder)
    assert "the answers of 2 observers. Of that group, 1 later withdrew" in methods_of(page)
    assert "JaneD" not in page.text and "differ from the axes that were built" in page.text


def test_a_study_of_ratings_has_a_report_before_any_trial(tmp_path):
    lab = photographed(tmp_path / "study")
    rng = np.random.default_rng(0)
    ratings = np.rint(4 + 1.5 * FACES.labels + rng.normal(0, 0.7, (6, 16)))
    table = pd.DataFrame(ratings, columns=FACES.ids)
    table.insert(0, "rater_id", [f"PROLIFIC{i}" for i in range(6)])
    table.insert(1, "rater_sex", "nonbinary")
    table.to_csv(lab.folder / "ratings.csv", index=False)
    Study(lab.folder).build_stimuli(judgements=lab.folder / "ratings.csv", trait="attractive")
    stale = lab.folder / "results" / "figure1.png"
    figure1 = stale.read_bytes()
    stale.write_bytes(b"of another set")

    page = page_of(lab.folder)
    assert stale.read_bytes() == figure1
    assert "the ratings of 6 raters" in methods_of(page)
    assert "to “attractive”" in methods_of(page)
    assert "No thresholds have been measured yet" in methods_of(page)
    assert "ceiling" in page.text
    assert not re.search("male|PROLIFIC|nonbinary|simulated|Figure 3", page.text, re.IGNORECASE)

    # A rated trait is a matter of taste, in both tasks.
    lab.configure(STIMULI, "practice_rounds = 2\nmin_blocks = 0\nmax_blocks = 0")
    dissenter = observer(0, dissents=True)
    assert not {"Right", "Wrong"} & set(lab.sit(blocks=2, rule=dissenter).texts)
    lab.sit(task="classification", rule=dissenter)
    Study(lab.folder).build_stimuli()
    assert ("svm", "own", "S01") in lab.store.current.axes
    assert "4 easy practice trials, without feedback" in methods_of(page_of(lab.folder))


def test_the_methods_say_why_someones_answers_made_no_stimulus(lab):
    for seed, name in enumerate(["S01", "S02"]):
        lab.sit(
            subject=name, seed=seed, task="classification", rule=observer(1, dissents=bool(seed))
        )
    lab.configure(STIMULI + 'dataset = "subject"', QUICK)
    Study(lab.folder).build_stimuli()
    lab.sit(blocks=2, rule=observer(0))
    methods = methods_of(page_of(lab.folder))
    assert "keys were swapped" in methods and "guess" not in methods


def test_own_axes_reach_the_report_and_both_exports_but_not_for_one_who_withdrew(lab):
    study = Study(lab.folder)
    study.simulate(3, task="search", blocks=1)
    rows = [f"{name},{level},8" for name in ("svm", "search") for level in (0.1, 0.3, 0.6, 1.5)]
    lab.conditions("classifier,level,repetitions", *rows)
    study.simulate(3, blocks=2)
    lab.configure(STIMULI + '[analysis]\nexclude = [{subject = "sim01", reason = "left"}]', QUICK)
    page = page_of(lab.folder)
    assert "In the search, 2 observers each judged 256 pairs" in methods_of(page)
    assert "sim03" in page.find(id="own").find_next("table").text
    assert "sim01" not in page.text

    study.export(lab.folder / "bids")
    derived = lab.folder / "bids" / "derivatives" / "own_axes"
    with np.load(lab.folder / "results" / "own_axes.npz") as found:
        assert np.array_equal(np.load(derived / "sub-02_axis.npy"), found["sim03"])
    assert not any(re.search(rb"sim0\d", path.read_bytes()) for path in derived.iterdir())
    assert len(list(derived.glob("*_space.tsv"))) == 2

    manifest = study.export_stimuli(lab.folder / "pictures")
    own = manifest[manifest.classifier == "search"]
    assert own.groupby("subject").simulated.sum().to_dict() == {"sim02": 8, "sim03": 8}


def test_no_figure_is_shown_of_a_set_that_the_observers_did_not_see(lab):
    Study(lab.folder).simulate(1, blocks=2)
    (path,) = lab.folder.glob("subjects/*/*_session.json")
    record = json.loads(path.read_text("utf-8"))
    record["setup"]["stimuli"]["svm"] = "0" * 16
    path.write_text(json.dumps(record), "utf-8")
    assert "of another build than these figures" in page_of(lab.folder).text
    record["setup"]["stimuli"]["prot"] = "1" * 16
    path.write_text(json.dumps(record), "utf-8")
    page = page_of(lab.folder)
    assert "not the one that these observers saw" in page.text
    assert "Figure 1" not in page.text

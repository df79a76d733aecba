import re
from functools import partial
from pathlib import Path

import pytest

import analysis.psychometric
import decision_images
from lab_common.notices import Listener, notices_sent_to
from scripts.reference_pages import PAGES
from stimuli.faces.synthetic import synthetic_faces

ROOT = Path(__file__).parents[1]
NUMBER = r"\d+(?:\.\d+)?"


@pytest.mark.parametrize("path", PAGES, ids=str)
def test_the_pages_made_from_docstrings_are_current(path):
    assert path.read_text("utf-8") == PAGES[path](), "run `python scripts/reference_pages.py`"


@pytest.mark.parametrize(
    "path", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))], ids=str
)
def test_links_lead_somewhere(path):
    link = r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)'
    for target, anchor in re.findall(link, path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, page = {}, (ROOT / "docs/tutorial.md").read_text("utf-8")
    steps = re.findall(r"(?s)```python\n(.*?)```\n\n```text\n(.*?)```", page)
    assert len(steps) == page.count("```python")
    for code, shown in steps:
        with notices_sent_to(Listener()):  # as in a notebook
            exec(code, names)
        printed = capsys.readouterr().out
        assert re.sub(NUMBER, "", printed).split() == re.sub(NUMBER, "", shown).split()
        ours, pages = ([*map(float, re.findall(NUMBER, text))] for text in (printed, shown))
        assert ours == pytest.approx(pages, abs=0.011)
    guide = (ROOT / "docs/guides/reading-results.md").read_text("utf-8")
    assert re.search(r"(?s)```text\n(.*?)```", guide)[1] in page
    pooled, contrasts = names["results"].pooled, names["results"].contrasts
    assert set(pooled.condition) == {"fld", "fld, inverted"}
    assert (pooled.elevation > 1).all()
    inversion = contrasts.query("condition == 'svm, inverted' and versus == 'svm'")
    assert list(inversion.ratio) == pytest.approx([1.5, 1.5], rel=0.25)
    inverted = names["fits"].thresholds.query("orientation == 'inverted'")
    assert list(inverted.elevation) == pytest.approx([1.5, 1.5], rel=0.35)


def test_whatever_the_manual_shows_comes_from_one_package():
    arrays = (ROOT / "docs/reference/fitting.md").read_text("utf-8").partition("## Arrays")[2]
    shown = {"Study", "InputError", "load_stimulus_set", *re.findall(r"(?m)^\| `(\w+)", arrays)}
    assert len(shown) > 8
    assert shown <= set(decision_images.__all__)
    assert all(callable(getattr(decision_images, name)) for name in decision_images.__all__)
    assert decision_images.fit_counts is analysis.psychometric.fit


def test_the_guide_to_models_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stimuli.faces.sources.synthetic_faces", partial(synthetic_faces, 24))
    names, page = {}, (ROOT / "docs/guides/models.md").read_text("utf-8")
    candidates, participant = re.findall(r"(?s)```python\n(.*?)```", page)
    exec(candidates, names)
    assert "brows" in (tmp_path / "model-study" / "conditions.csv").read_text()
    exec(participant.replace("subjects=8", "subjects=2, blocks=1"), names)
    assert (tmp_path / "model-study" / "results" / "figure3.png").exists()


def test_the_guide_to_fitting_runs_on_its_own_table(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/guides/fitting.md").read_text("utf-8")
    table = re.search(r"(?s)```csv\n(.*?)```", page)[1]
    Path("counts.csv").write_text(table)
    assert "2 of 2 functions, in counts_fits_plots" in cli("fit", "counts.csv")
    assert len(list(Path("counts_fits_plots").glob("*.png"))) == 2
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], names := {})
    assert set(names["found"].thresholds.status) == {"ok"}
    Path("contrasts.csv").write_text(table.replace("level", "contrast"))
    assert "with --level" in cli("fit", "contrasts.csv", code=1)

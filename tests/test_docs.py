import re
from pathlib import Path

import pytest

import analysis.psychometric
import decision_images
from scripts.settings_page import PAGE, page

ROOT = Path(__file__).parents[1]


def test_the_settings_page_is_current():
    assert PAGE.read_text("utf-8") == page(), "run `python scripts/settings_page.py`"


@pytest.mark.parametrize("path", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=str)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_tutorial_runs_and_finds_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8")
    ):
        exec(code, names)
    assert (tmp_path / "figure3.pdf").read_bytes().startswith(b"%PDF")
    pooled, contrasts = names["results"].pooled, names["results"].contrasts
    assert set(pooled.condition) == {"fld", "fld, inverted"}
    assert (pooled.elevation > 1).all()
    inversion = contrasts.query("condition == 'svm, inverted' and versus == 'svm'")
    assert list(inversion.ratio) == pytest.approx([1.5, 1.5], rel=0.25)
    inverted = names["fits"].thresholds.query("orientation == 'inverted'")
    assert list(inverted.elevation) == pytest.approx([1.5, 1.5], rel=0.35)


def test_whatever_the_manual_shows_comes_from_one_package():
    arrays = (ROOT / "docs/fitting.md").read_text("utf-8").partition("## Arrays")[2]
    shown = {"Study", "InputError", "load_stimulus_set", *re.findall(r"(?m)^\| `(\w+)", arrays)}
    assert len(shown) > 8
    assert shown <= set(decision_images.__all__)
    assert all(callable(getattr(decision_images, name)) for name in decision_images.__all__)
    assert decision_images.fit_counts is analysis.psychometric.fit

import html
import json
import os
import re
import shutil
import subprocess
import sysconfig

import pandas as pd
import pytest

REASON = "<script>document.title='ran'</script> & <b>co</b>"


@pytest.fixture
def finished(study, simulate):
    settings = f'[analysis]\nexclude = [{{subject = "sim01", block = 1, reason = "{REASON}"}}]'
    simulate(1, "--task", "classification")
    simulate(1, "--blocks", 5, settings=settings)
    return study


def test_the_report_stands_alone_in_a_browser_and_text_stays_text(finished, cli, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("there is no chromium to open the report in")
    cli("report", "--study", finished)
    page = shutil.copy(finished / "results" / "report.html", tmp_path / "alone.html")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom"]
    dom = subprocess.run(
        [*command, page.as_uri()], capture_output=True, encoding="utf-8", timeout=120, check=True
    ).stdout
    assert "<title>Decision images: study</title>" in dom
    assert "<script" not in dom
    assert html.escape(REASON, quote=False) in dom
    assert re.findall(r'src="(.{22})', dom) == ["data:image/png;base64,"] * 6
    assert "All observers were simulated" in dom
    assert "each observer gave 1024 test trials" in dom
    beside = dom[dom.index("psignifit's threshold") :]
    ours, theirs = re.findall(r"<td>([\d.]+) \[", beside)[:2]
    assert float(ours) == pytest.approx(float(theirs), rel=0.2)


def test_the_export_passes_the_bids_validator_and_holds_nothing_personal(finished, cli, tmp_path):
    cli("export", bids := tmp_path / "bids", "--study", finished)
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    run = subprocess.run([validator, "--json", bids], capture_output=True, text=True, timeout=120)
    issues = json.loads(run.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []
    assert run.returncode == 0

    files = [path for path in bids.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".tsv", ".md"}
    everything = "".join(path.read_text("utf-8") for path in files)
    assert not re.search(
        rf"sim01|script|\d{{4}}-\d\d-\d\d|{tmp_path.name}", everything.replace("escript", "")
    )
    assert "SIMULATED" in (bids / "dataset_description.json").read_text()
    trials = pd.read_csv(next(bids.rglob("*task-discrimination_beh.tsv")), sep="\t")
    logged = pd.read_csv(next(finished.glob("subjects/*/*_trials.csv")))
    assert trials[["level", "correct"]].equals(logged[["level", "correct"]])
    assert list(trials.excluded) == list((logged.block == 1) & (logged.phase == "test"))
    assert "is not empty" in cli("export", bids, "--study", finished, code=1)


def test_one_who_withdrew_is_not_exported_and_the_others_keep_their_numbers(study, simulate, cli):
    simulate(2, "--blocks", 1)
    cli("export", study / "first", "--study", study)
    simulate(
        1, "--blocks", 1, settings='[analysis]\nexclude=[{subject="sim01", reason="withdrew"}]'
    )
    assert "not exported: sim01" in cli("export", study / "second", "--study", study)
    assert sorted(path.name for path in (study / "second").glob("sub-*")) == ["sub-02", "sub-03"]
    key = pd.read_csv(study / "subjects" / "export_key.csv")
    assert list(key.study_id) == ["sim01", "sim02", "sim03"]

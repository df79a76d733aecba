import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("decision_images", "analysis", "experiment", "stimuli", "lab_common")
UV = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
pytestmark = pytest.mark.skipif(not UV, reason="uv is not installed")


@pytest.mark.parametrize("python", ["3.14", "3.15"])
@pytest.mark.parametrize("system", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
@pytest.mark.parametrize("pinned", [False, True])
def test_dependencies_resolve_to_wheels(system, python, pinned, monkeypatch):
    command = [UV, "pip", "compile", "pyproject.toml", "--only-binary=:all:"]
    command += ["--python-platform", system, "--python-version", python, "--python", sys.executable]
    if pinned:
        command += ["--constraints", "constraints.txt"]
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "psychopy==" in run.stdout


def test_the_wheel_holds_the_whole_product_and_runs_outside_the_checkout(tmp_path):
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    files = (f for p in PACKAGES for f in (ROOT / p).rglob("*.*"))
    source = {f.relative_to(ROOT).as_posix() for f in files if f.suffix in (".py", ".jinja")}
    assert packed == source | {"run_experiment.py"}
    code = "import run_experiment as r; print(r.__file__); r.main(['init', 'new'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert str(tmp_path / "site").encode() in printed
    assert (tmp_path / "new" / "conditions.csv").exists()

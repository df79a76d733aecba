"""Try the Windows build under Wine, on Debian, from a path with an accent.

It runs `demo` and a quick share of the tests, among them a pilot answered by clicks and touch
messages. Given arguments, it only runs pytest with them. It takes the files as git has staged them,
needs micromamba, and keeps 2 GB in the temporary folder. Wine is not Windows: it has no vsync,
touch screen or desktop scaling.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import LIBRARIES, ROOT, install_debian_packages, run

WORK = Path(tempfile.gettempdir()) / "decision-images-wine" / "expérience"
CLONE, PYTHON, PREFIX = WORK / "decision-images", WORK / "python", WORK.parent / "prefix"
SITE = PYTHON / "Lib" / "site-packages"
# Those that use the window, or that lock, replace or name files.
QUICK_TESTS = [
    *("tests/display", "tests/common", "tests/experiment", "tests/test_released.py"),
    *("tests/stimuli/test_files.py", "tests/stimuli/test_writing.py", "tests/faces/test_folder.py"),
    *("tests/analysis/test_exports.py", "tests/psychometric/test_real_tables.py"),
    *("-k", "not bids_validator"),  # it is not installed here
]


def install_windows_build() -> None:
    shutil.rmtree(CLONE, ignore_errors=True)
    run("git", "checkout-index", "--all", f"--prefix={CLONE}/")
    if (ROOT.parent / "shared").is_dir() and not (WORK / "shared").exists():
        (WORK / "shared").symlink_to(ROOT.parent / "shared")
    if not (PYTHON / "python.exe").exists():
        target = ["--prefix", str(PYTHON), "--platform", "win-64", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--quiet", *target, "python=3.14")
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.14"]
    target += ["--target", str(SITE), "--constraints", "constraints.txt"]
    run("uv", "pip", "install", "-q", *target, "-e", ".", "pytest", "hypothesis", cwd=CLONE)


def prepare_wine() -> None:
    """With stand-ins for two things that Wine 8 lacks, and that the product never uses itself."""
    os.environ.pop("PYTHONPATH", None)
    os.environ |= {
        "LC_ALL": "C.UTF-8",
        "WINEPREFIX": str(PREFIX),
        "WINEDEBUG": "-all",
        "WINEPATH": f"Z:{PYTHON};Z:{PYTHON}/Library/bin".replace("/", "\\"),
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b",  # or NumPy hangs
    }
    ports = SITE / "serial" / "tools" / "list_ports_windows.py"
    ports.unlink()  # it may be a link to uv's cache
    ports.write_text("def comports(*_, **__):\n    return []\n")
    library = PREFIX / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    if not library.exists():
        run("xvfb-run", "--auto-servernum", "sh", "-c", "wine winecfg -v win10 && wineserver -w")
        (WORK / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("x86_64-w64-mingw32-as", "-o", "empty.o", os.devnull, cwd=WORK)
        run("x86_64-w64-mingw32-ld", "-shared", "-o", library, "empty.o", "random.def", cwd=WORK)


def windows_python(*arguments: str, cwd: Path) -> None:
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1280x720x24"]
    command = [*screen, "wine", str(PYTHON / "python.exe"), *arguments]
    # Under Wine, Python starts only if its streams are pipes or a terminal.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, **pipes) as process:
        process.stdin.close()
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    subprocess.run(["wineserver", "--wait"], check=True)
    if process.returncode:
        sys.exit(process.returncode)


if not shutil.which("micromamba"):
    sys.exit("This script needs micromamba, to fetch Python for Windows.")
WINE = ["wine", "wine64", "binutils-mingw-w64-x86-64", "xvfb", "xauth"]
install_debian_packages([*LIBRARIES, *WINE])
install_windows_build()
prepare_wine()
with tempfile.TemporaryDirectory(dir=WORK) as scratch:
    if not sys.argv[1:]:
        command = "from decision_images.cli.app import main; main()"
        windows_python("-c", command, "demo", cwd=Path(scratch))
    tests = sys.argv[1:] or QUICK_TESTS
    windows_python("-m", "pytest", f"--basetemp=Z:{scratch}/tests", *tests, cwd=CLONE)

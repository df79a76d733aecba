"""Set up a fresh machine: .venv with the pinned versions, and Debian's packages where needed."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
# What OpenCV, an OpenGL window and Qt's dialog load on Linux.
LIBRARIES = [
    *("libgl1", "libgl1-mesa-dri", "libglu1-mesa", "libfontconfig1", "libegl1", "libglib2.0-0"),
    *("libdbus-1-3", "libxkbcommon-x11-0", "libxcb-cursor0", "libxcb-icccm4", "libxcb-keysyms1"),
    *("libxcb-shape0", "fonts-dejavu-core"),
]


def run(program: str, *arguments: str | Path, cwd: Path = ROOT) -> None:
    """Run a program, from .venv if it is there, and stop if it fails."""
    found = shutil.which(program, path=PROGRAMS) or program
    if code := subprocess.call([found, *arguments], cwd=cwd):
        sys.exit(code)


def install_python_packages(extras: str = "") -> None:
    if sys.version_info < (3, 14):  # noqa: UP036 - an older Python may run this script
        sys.exit("decision-images needs Python 3.14 or later. Run this script with it.")
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if not shutil.which("uv", path=PROGRAMS) or not installed_python().startswith(version):
        venv.create(PROGRAMS.parent, with_pip=True, clear=True)
        run("python", "-m", "pip", "install", "--quiet", "uv")
    pinned = ["--python", str(PROGRAMS.parent), "--constraints", "constraints.txt"]
    run("uv", "pip", "install", *pinned, "--compile-bytecode", "--editable", f".{extras}")


def installed_python() -> str:
    """The version of Python that .venv was made with."""
    python = shutil.which("python", path=PROGRAMS)
    return subprocess.check_output([python, "--version"], text=True).split()[1] if python else ""


def install_debian_packages(names: list[str]) -> None:
    """Install those that are missing. Off Debian and Ubuntu, they are left to the user."""
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev} ${Package} ${Provides}\n"]
    rows = subprocess.check_output(query, text=True).replace(",", " ").splitlines()
    present = {word for row in rows if row.startswith("ii") for word in row.split()}
    if missing := [name for name in names if name not in present]:
        print("Installing system packages:", *missing, flush=True)
        sudo = ["sudo"] if os.geteuid() else []
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *missing)

"""Set everything up, then run the linters and the tests.

With --slow, it also runs the tests of whole studies. With --networks, it also installs that extra,
and tests with facebook/dinov2-small. Other arguments go to pytest.
"""

import os
import sys

from environment import LIBRARIES, install_debian_packages, install_python_packages, run

VIRTUAL_SCREEN = ["xvfb", "xauth", "xdotool"]
PEERS = ["psignifit", "chromium"]

arguments = [argument for argument in sys.argv[1:] if argument not in ("--networks", "--slow")]
if "--slow" not in sys.argv:
    arguments += ["-m", "not slow"]
install_python_packages("[test,networks]" if "--networks" in sys.argv else "[test]")
install_debian_packages([*LIBRARIES, *VIRTUAL_SCREEN, *PEERS])
run("ruff", "check")
run("ruff", "format", "--check")
run("mypy")
run("lint-imports")
run("mkdocs", "build", "--quiet")  # it fails on a broken link
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # the workers fill the cores
run("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments)

"""Run the quick tests in a temporary environment, with other versions than the pinned ones.

    python scripts/other_versions.py 3.15      # that Python, which must be installed
    python scripts/other_versions.py lowest    # the lowest libraries that pyproject.toml allows

Run check.py first, which installs uv and the system's packages.
"""

import os
import sys
import tempfile
from pathlib import Path

from environment import PROGRAMS, run

# Between them, these use every library that the product needs, and open a real window.
QUICK_TESTS = [
    *("tests/common", "tests/test_frictions.py", "tests/test_api.py", "tests/faces/test_eyes.py"),
    *("tests/display/test_window.py", "tests/display/test_dialog.py"),
    *("tests/psychometric/test_peers.py", "tests/reverse_correlation/test_rcicr.py"),
    *("-k", "not real_choices and not thousand"),
]

if len(sys.argv) != 2:
    sys.exit(__doc__)
is_lowest = sys.argv[1] == "lowest"
pinned = ["--constraints", "constraints.txt"]
with tempfile.TemporaryDirectory() as folder:
    run("uv", "venv", "--quiet", "--python", sys.executable if is_lowest else sys.argv[1], folder)
    install = ["uv", "pip", "install", "--quiet", "--python", folder]
    run(*install, *(["--resolution", "lowest-direct"] if is_lowest else pinned), "--editable", ".")
    run(*install, "hypothesis", "pytest", "pytest-xdist")
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    python = str(Path(folder, PROGRAMS.name, "python"))
    run(python, "-m", "pytest", "--quiet", "--numprocesses=2", "--dist=loadfile", *QUICK_TESTS)

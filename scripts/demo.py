"""Set everything up, then run `decision-images demo` with this script's arguments."""

import sys
from pathlib import Path

from environment import LIBRARIES, install_debian_packages, install_python_packages, run

install_python_packages()
install_debian_packages(LIBRARIES)
run("decision-images", "demo", *sys.argv[1:], cwd=Path.cwd())

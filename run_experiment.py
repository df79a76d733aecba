"""Launch a session: `python run_experiment.py` is `decision-images run`."""

import sys

from decision_images.cli.app import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])

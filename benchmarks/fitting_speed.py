"""CPU time and memory of fitting, beside psignifit 2.5.6. About 3 minutes. Linux only.

    python benchmarks/fitting_speed.py

Each function gets a fit, 1999 resamples, BCa intervals and goodness of fit. The peer runs once a
function, so its time for 400 is scaled up from 60.
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
from fitting_common import PEER, print_table, real_sets, run_peer, simulated_sets

from analysis.psychometric import fit_groups, tabulate

COLUMNS = ("level", "n_correct", "n_trials", "block")
PEER_SAMPLE = 60
RUNS = 5


def as_table(sets):
    frames = (pd.DataFrame(dict(zip(COLUMNS, rows, strict=True))) for rows in sets)
    return pd.concat(frame.assign(function=i) for i, frame in enumerate(frames))


def api_s(table):
    start = time.process_time()
    tabulate(fit_groups(table, ["function"]))
    return time.process_time() - start


def command(table, *options):
    """CPU seconds and peak MB of the whole process."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "counts.csv"), index=False)
        program = Path(sys.executable).with_name("decision-images")
        arguments = [program, "fit", "counts.csv", "--by", "function", *options]
        process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("The fit command failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def peer_s(sets):
    sample = sets[:PEER_SAMPLE]
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for rows in sample:
        run_peer(*rows[:3], "th_lims", "sl_lims", "st_cpe")
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start) * len(sets) / len(sample)


def main():
    kinds = {
        "Simulated, 8 rows": simulated_sets(400),
        "Simulated, 48 rows": simulated_sets(400, by_block=True),
        "Real, 9 to 24 rows": list(islice(cycle(real_sets()), 400)),
    }
    for package in "analysis", "decision_images", "lab_common":  # as after a user's first run
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    api_s(as_table(simulated_sets(1)))  # compiles the fitter, or loads it
    rows = []
    for name, all_sets in kinds.items():
        for count in (16, 400) if all_sets else ():
            sets = all_sets[:count]
            table = as_table(sets)
            plots = ("--plots", "0") if count == 16 else ()
            runs = [(peer_s(sets), *command(table, *plots)) for _ in range(RUNS)]
            peer, whole, memory = np.median(runs, axis=0)
            times = (f"{s:.2f} ({peer / s:.1f}x)" for s in (api_s(table), whole))
            worst = min(theirs / ours for theirs, ours, _ in runs)
            rows.append((name, count, f"{peer:.2f}", *times, f"{worst:.1f}x", f"{memory:.0f}"))
    print("CPU seconds and speed-up; 16 functions with no plots, and 400 with default options\n")
    header = ["Data", "Functions", "psignifit 2.5.6", "API", "`fit`", "Worst run", "Peak MB"]
    print_table(header, rows)


if __name__ == "__main__":
    if not PEER:
        sys.exit("This benchmark needs psignifit 2.5.6: apt-get install psignifit")
    main()

"""How often each claim is made of data that hold no effect. Takes about 20 minutes.

    python -m benchmarks.null_rates [RUNS] [WORD]

With a WORD, it runs only the simulations that have it in their name.
"""

import logging
import sys

from threadpoolctl import threadpool_limits

from tests.null_claims import KNOWN_EXCESS, SIMULATIONS, rates


def main(runs: str = "1000", word: str = "") -> None:
    print("| Data | Claims (%) |\n|---|---|")
    for name, simulation in (SIMULATIONS | KNOWN_EXCESS).items():
        if word in name:
            found = rates(simulation, int(runs), seed=1)
            claims = "; ".join(f"{claim} {100 * rate:.1f}" for claim, rate in found.items())
            print(f"| {name} | {claims} |", flush=True)


if __name__ == "__main__":
    logging.getLogger("decision_images").setLevel(logging.ERROR)
    with threadpool_limits(1):
        main(*sys.argv[1:])

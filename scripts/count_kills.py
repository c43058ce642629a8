"""Kill workers, nodes and drivers at seeded random points, and compare each run with an undisturbed one."""

import argparse
import itertools
import tempfile
from collections import Counter
from pathlib import Path

import faults
import numpy as np
from helpers import QUICK, command, outcome

KILLS_PER_RUN = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=100)
    wanted = parser.parse_args().kills
    struck: Counter[str] = Counter()
    matched = 0
    with tempfile.TemporaryDirectory() as scratch, faults.local_cluster(nodes=2) as cluster:
        for seed, algorithm in enumerate(itertools.cycle(faults.RUNS)):
            if (left := wanted - struck.total()) <= 0:
                break
            rng, words = np.random.default_rng(seed), [*faults.settings(algorithm, seed), "tracking=none"]
            calm, stormy = Path(scratch, f"calm{seed}"), Path(scratch, f"stormy{seed}")
            command(*words, *QUICK, f"output={calm}", check=True)
            planned = rng.choice(["worker", "node", "driver"], min(KILLS_PER_RUN, left)).tolist()
            kinds = faults.disturb(words, stormy, planned, rng, cluster)
            same = outcome(stormy) == outcome(calm)
            struck.update(kinds)
            matched += len(kinds) * same
            print(f"{algorithm} seed={seed}: {', '.join(kinds)}: {'same' if same else 'DIFFERENT'}", flush=True)
    print(f"{matched} of {struck.total()} kills left the result unchanged: {dict(struck)}")
    return int(matched < struck.total())


if __name__ == "__main__":
    raise SystemExit(main())

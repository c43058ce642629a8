"""Kill workers, nodes, drivers and sweeps at seeded random points, and compare each run with an undisturbed one."""

import argparse
import itertools
import tempfile
from collections import Counter
from pathlib import Path

import faults
import numpy as np
from helpers import QUICK, command, outcome

KILLS_PER_RUN = 5
SWEEP_JOBS = 40
SWEEP = ["problem=maxcut", f"seed=range({SWEEP_JOBS})", "stop.epochs=8", "epoch=2000", "checkpoint.seconds=0.1"]


def kill_sweep(scratch: Path, kills: int, seed: int) -> tuple[int, bool]:
    """How many kills struck, and whether the folders equal a calm sweep's and MLflow equals the folders."""
    calm, stormy = scratch / "calm_sweep", scratch / f"stormy_sweep{seed}"
    command("-m", *SWEEP, *QUICK, f"output={calm}", check=True)
    words = [*SWEEP, f"tracking.uri=sqlite:///{scratch}/store{seed}/mlflow.db"]
    struck = faults.disturb_sweep(words, stormy, SWEEP_JOBS, kills, np.random.default_rng(seed))
    jobs = [path.parent.name for path in calm.glob("*/run.json")]
    differences = [job for job in jobs if outcome(stormy / job) != outcome(calm / job)]
    differences += faults.differences_from_mlflow(stormy)
    print(f"sweep seed={seed}: {struck} kills: {differences or 'same, and whole in MLflow'}", flush=True)
    return struck, not differences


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
            if seed % 5 == 4:
                count, same = kill_sweep(Path(scratch), min(KILLS_PER_RUN, left), seed)
                struck["sweep"] += count
                matched += count * same
                continue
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

import argparse
import os
import platform
import tempfile
from importlib import import_module
from pathlib import Path

from .harness import Bench

SECTIONS = {
    "ga": "ga:throughput",
    "annealing": "maxcut:annealing",
    "qubo": "maxcut:qubo",
    "features": "features:subsets",
    "python": "objectives:time_to_target",
    "bbob": "suites:bbob",
    "bbob-short": "suites:bbob_to_1000",
    "constrained": "suites:constrained",
    "mixed": "suites:mixed_integers",
    "bits": "suites:bits",
    "fits": "suites:fits",
    "parallel": "suites:in_parallel",
    "fronts": "fronts:hypervolumes",
    "nsga": "fronts:throughput",
    "sampling": "sampling:effective_samples",
    "modes": "sampling:mode_weights",
    "busy": "busy:slow_calls",
    "array": "busy:large_array",
    "overhead": "objectives:overhead",
    "image": "image:restoration",
    "denoising": "image:denoising",
    "tsp-annealing": "tsp:annealing",
    "tsp-optimum": "tsp:time_to_optimum",
    "tsp-tied": "tsp:tied_distances",
    "tsp-small-annealing": "tsp:small_annealing",
    "tsp-timed": "tsp:under_a_time_limit",
    "tsp-small": "tsp:small_instances",
    "tsp-large": "tsp:large_instances",
    "tsp-memory": "tsp:memory",
    "workers": "system:two_workers",
    "limits": "system:time_limits",
    "start": "system:start_up",
    "recording": "system:recording",
    "driver": "system:driver_cost",
    "sweep": "system:sweeps",
    "jobs": "system:tiny_jobs",
    "many": "system:many_islands",
    "sizes": "system:every_problem",
}

parser = argparse.ArgumentParser(
    "scripts/benchmark", description="Time islands beside its peers. All of it takes a few hours."
)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(SECTIONS)}")
parser.add_argument("--seeds", type=int, default=5, help="runs behind each median")
parser.add_argument(
    "--data",
    type=Path,
    default=Path(__file__).resolve().parents[3] / "shared" / "data",
    help="a folder with tsplib/, gset/, tables/ and images/",
)
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"no section {min(unknown)}")

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
print(f"{os.cpu_count()} CPUs, Python {platform.python_version()}. Medians of {options.seeds} seeds, and ranges.")
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(options.data.resolve(), Path(scratch), range(1, options.seeds + 1))
    os.chdir(scratch)
    for section in options.sections or SECTIONS:
        print(f"\n{section}", flush=True)
        module, function = SECTIONS[section].split(":")
        try:
            getattr(import_module(f"benchmarks.{module}"), function)(bench)
        except FileNotFoundError as error:
            print(f"  skipped: {error}")

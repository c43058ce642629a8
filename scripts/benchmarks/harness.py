"""Running the product, and printing figures against their targets."""

import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import islands


@dataclass
class Bench:
    data: Path
    scratch: Path
    seeds: range

    def file(self, name):
        if not (self.data / name).exists():
            raise FileNotFoundError(f"{self.data / name} is absent")
        return self.data / name

    def run(self, objective, **settings):
        """On one core, unless the settings name a cluster."""
        folder = tempfile.mkdtemp(dir=self.scratch)
        result = islands.optimize(
            objective, **{"cluster": "inline", "tracking": "none", "pictures": False, "output": folder} | settings
        )
        result.history, result.front, result.draws  # noqa: B018  (read before the folder goes)
        shutil.rmtree(folder)
        return result

    def runs(self, objective, **settings):
        return [self.run(objective, seed=seed, **settings) for seed in self.seeds]


TWO_WORKERS = {"name": "local", "workers": 2}


def seconds(results):
    return [result.seconds["search"] for result in results]


def rates(results):
    return [result.evaluations / result.seconds["search"] for result in results]


def timed(function, *args, **kwargs):
    started = time.perf_counter()
    value = function(*args, **kwargs)
    return time.perf_counter() - started, value


def spread(values, digits=3):
    def text(value):
        return f"{float(f'{value:.{digits}g}'):,.10g}"

    low, high = min(values), max(values)
    return text(low) if low == high else f"{text(median(values))} ({text(low)} to {text(high)})"


def figure(label, values, unit="", at_least=None, at_most=None, digits=3):
    verdict = ""
    if at_least is not None or at_most is not None:
        met = median(values) >= at_least if at_most is None else median(values) <= at_most
        bound = f"≥ {at_least:.8g}" if at_most is None else f"≤ {at_most:.8g}"
        verdict = f"  [target {bound}: {'met' if met else 'MISSED'}]"
    print(f"  {label}: {spread(values, digits)} {unit}".rstrip() + verdict, flush=True)


def versus(label, ours, peers, unit, at_least=None):
    """The ratio to the best peer: of rates, or of seconds the other way up."""
    is_time = unit == "s"
    figure(f"{label}, islands", ours, unit)
    for name, values in peers.items():
        figure(f"{label}, {name}", values, unit)
    best = (min if is_time else max)(map(median, peers.values()))
    figure(f"{label}, ratio", [best / own if is_time else own / best for own in ours], "times", at_least)

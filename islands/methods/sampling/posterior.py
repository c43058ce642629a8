"""Draws as named variables, and the verdict on whether they can be trusted."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...operators.runtime.compiling import Array
from ...problems.base import Problem
from .diagnostics import FEWEST_DRAWS, Diagnosis, diagnose
from .draws import USEFUL_JUMP_RATE, Evidence
from .island import kept_genes

LARGEST_R_HAT, LEAST_ESS = 1.05, 100
LOG_DENSITY = "log_density"


@dataclass
class Posterior:
    problem: Problem
    genes: Array  # [chain, draw, gene]
    energies: Array
    rungs: int
    round_trips: int
    jump_rate: float  # how often the cold rung takes an independent draw from its reference
    evidence: Evidence | None
    mean: Array | None = None  # of every gene, with its standard deviation, where the problem shows them
    deviation: Array | None = None

    @cached_property
    def variables(self) -> dict[str, Array]:
        """Each by chain and draw."""
        if not self.energies.size:
            return {}
        found = self.problem.output.variables(self.genes.reshape(self.energies.size, -1), kept_genes(self.problem))
        found = {f"x.{name}" if name in ("chain", "draw", LOG_DENSITY) else name: own for name, own in found.items()}
        return {name: own.reshape(self.energies.shape) for name, own in found.items()} | {LOG_DENSITY: -self.energies}

    @cached_property
    def numbers(self) -> dict[str, Array]:
        """The same, with a variable of 0 and 1 for each option of a choice."""
        found: dict[str, Array] = {}
        for name, values in self.variables.items():
            if values.dtype.kind in "biuf":
                found[name] = values.astype(float, copy=False)
            else:
                options, codes = np.unique(values.astype(str), return_inverse=True)
                found |= {f"{name}={own}": 1.0 * (codes.reshape(values.shape) == at) for at, own in enumerate(options)}
        return found

    @cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        if self.energies.shape[1] < FEWEST_DRAWS:
            return {}
        # Energies that are summed from changes differ in their last digits, which ranks would magnify.
        scale = 1e-9 * max(1.0, float(abs(np.nan_to_num(self.energies, posinf=0)).max()))
        numbers = self.numbers | {LOG_DENSITY: (self.energies / scale).round()}
        return {name: diagnose(values) for name, values in numbers.items()}

    @property
    def worst(self) -> Diagnosis:
        known = [own for own in self.diagnoses.values() if not math.isnan(own.ess)]
        if not known:  # one state alone, which is certain if the hot rungs have been heard
            return Diagnosis(float(self.energies.size * bool(self.diagnoses and self.round_trips)), 1.0)
        return Diagnosis(min(own.ess for own in known), max(own.r_hat for own in known))

    @property
    def faults(self) -> list[str]:
        """Why it cannot be said to have mixed."""
        if not self.diagnoses:
            return ["the run ended before it had enough draws after the warm-up"]
        (ess, r_hat), ladders = self.worst, len(self.energies)
        is_cut_off = self.rungs > 1 and self.round_trips < ladders and self.jump_rate < USEFUL_JUMP_RATE
        found = {
            "some draws have no density": np.isinf(self.energies).any(),
            f"R-hat is {r_hat:.3g}, above {LARGEST_R_HAT}": r_hat > LARGEST_R_HAT,
            f"the effective sample size is {ess:.0f}, below {LEAST_ESS}": ess < LEAST_ESS,
            f"{ladders} ladders made only {self.round_trips} round trips": is_cut_off,
        }
        return [fault for fault, holds in found.items() if holds]

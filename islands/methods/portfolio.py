"""The portfolio: the kinds of island that suit a space and a budget, and how they share the budget."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ..config.tree import Tree
from ..operators.genes import CATEGORY, KIND, REAL
from ..operators.runtime.state import Stateful
from ..problems.base import Problem
from .base import CALLS_FOR_EACH_WORKER
from .messages import Report

FEW_EVALUATIONS = 600  # up to which a model of them all is worth its milliseconds
PLENTY = 10_000  # evaluations for each variable
GAIN_BONUS, MEMORY = 3.0, 0.6  # an island that has just set a record gets this much more; how slowly that fades


class Member(NamedTuple):
    """A kind of island, and its weight in the budget before and after so many evaluations for each variable."""

    name: str
    early: float
    late: float
    turn: float = 0.0


def members(problem: Problem, horizon: int, constrained: bool) -> list[Member]:
    """The most useful first."""
    space, kinds = problem.space, problem.space.gene_bounds[:, KIND]
    each, has_few = horizon / space.size, horizon <= FEW_EVALUATIONS and space.size <= 30
    if problem.objectives:
        return [
            Member("ga", 1, 1),
            *[Member("local", 1, 0.1, min(60, each / 3))] * bool((kinds == REAL).any() and space.size <= 200),
        ]
    if space.kind == "permutation" or problem.repair or not problem.is_black_box:
        return [Member("annealing", 1, 1)]
    if problem.noisy:
        return [Member("ga", 1, 1)] if (kinds == CATEGORY).any() else [Member("cmaes", 1, 1), Member("ga", 0.2, 0.2)]
    if (kinds == CATEGORY).all() and not (has_few and space.kind != "binary"):
        local = [Member("local", 1, 0.3, 8)] * (space.size <= 10**4)
        return local + [Member("annealing", 0, 1, 8), Member("ga", 0, 3 if constrained else 1, 8)] * (
            each > 20 or not local
        )
    ga = [Member("ga", 0, 0.25 if each < 3000 else 0.6, min(300, each / 4))] * (each > 1500 or space.size > 10**4)
    if (kinds != REAL).any():
        # Only the local searches follow a constraint's edge, or see residuals.
        has_slopes = (constrained or problem.has_residuals) and (kinds == REAL).any()
        if has_few:
            return [
                Member("surrogate", 1, 1),
                Member("local", 0, 1.5, 5) if has_slopes else Member("local", 0, 0.15, each / 2),
            ]
        ga = [Member("ga", 0.3, 0.4, 100)] * bool(ga or (kinds == CATEGORY).any())
        return [Member("cmaes", 1, 1), Member("local", 1.5, 1.5) if has_slopes else Member("local", 0, 0.2, 20), *ga]
    if space.size > 2000:
        return [Member("cmaes", 1, 1), Member("ga", 1, 1)]
    if constrained or problem.has_residuals:
        return [Member("local", 1, 1), Member("cmaes", 0, 0.4, 200), *ga]
    return [Member("local", 1, 0.12, 100), Member("cmaes", 0, 1, 100), *ga]


def portfolio(problem: Problem, horizon: int, islands: int | None, parallel: int | None) -> list[Tree]:
    names = [member.name for member in members(problem, horizon, problem.constrained)]
    if parallel and parallel > 1 and names != ["annealing"]:
        groups = _side_by_side(names, problem, horizon, parallel)
    else:
        groups = [{"name": name, "islands": 1} for name in names]
        if names == ["annealing"]:  # a second chain halves the steps of each, unless time is what is short
            groups = [{"name": "annealing", "islands": parallel or (1 if horizon < 20_000 * problem.space.size else 2)}]
    for index, group in enumerate(groups := groups[:islands]):
        group["islands"] = islands // len(groups) + (index < islands % len(groups)) if islands else group["islands"]
        if group["name"] == "ga" and "local" in names and not (problem.compiled or problem.objectives):
            group["local_search"] = False
    return groups


def _side_by_side(names: list[str], problem: Problem, horizon: int, parallel: int) -> list[Tree]:
    """Every island always has a batch out, and together they hold enough calls for the workers."""
    calls, size = math.ceil(CALLS_FOR_EACH_WORKER * parallel), problem.space.size
    groups: list[Tree] = []
    if "local" in names and not problem.space.discrete and size < calls * 0.6:
        count = max(1, int(calls * (0.6 if problem.constrained or problem.has_residuals else 0.2) / (size + 1)))
        groups, calls = [{"name": "local", "islands": count, "parallel": parallel}], calls - count * (size + 1)
    if problem.space.kind == "binary" or "ga" in names[:1] or (problem.space.discrete and "cmaes" not in names):
        kinds = ["surrogate"] if "surrogate" in names else ["ga"]
    else:
        kinds = [
            "cmaes",
            "surrogate" if horizon <= 60 * parallel and size <= 30 else "ga" if "ga" in names else "cmaes",
        ]
    count = max(1, (4 - len(groups)) // len(kinds))
    population = math.ceil(calls / len(kinds) / count)
    least = {"ga": 6, "cmaes": 4 + int(3 * math.log(size)), "surrogate": 1}
    groups += [{"name": kind, "islands": count, "population": max(least[kind], population)} for kind in kinds]
    groups.sort(key=lambda group: group["name"] != names[0])
    return [group | {"epoch": max(1, horizon // (500 * parallel))} for group in groups]


def routes(names: Sequence[str], problem: Problem) -> list[tuple[int, int]]:
    """Every island hears of the others' best, except populations and chains, which it would crowd into one valley."""
    targets = [index for index, name in enumerate(names) if name not in ("ga", "annealing") or problem.objectives]
    return [(source, target) for target in targets for source in range(len(names)) if source != target]


class BudgetShares(Stateful):
    """Gives each island its evaluations for an epoch, by its kind's weight and its recent records."""

    stored: ClassVar = {name: name for name in ("credit", "owed", "counts", "record", "shares")}

    def __init__(
        self, names: Sequence[str], costs: Sequence[float], problem: Problem, horizon: int, has_budget: bool
    ) -> None:
        """`costs` are each island's nominal seconds for an evaluation.

        They count only where evaluations are plentiful.
        """
        costs = costs if horizon > PLENTY * problem.space.size else [min(costs)] * len(costs)
        # Only a call shows whether a Score has constraints, so there are weights for both cases.
        cases = [{own.name: own for own in members(problem, horizon, case)} for case in (problem.constrained, True)]
        self.members = [[known.get(name, Member(name, 1, 1)) for name in names] for known in cases]
        self.rewards_records = not problem.objectives
        self.names, self.size, self.has_budget = list(names), problem.space.size, has_budget
        self.speeds = min(costs) / np.array(costs) / np.array([names.count(name) for name in names])
        self.longest = max(3 * self.size + 3, min(horizon // 100, int(0.1 / min(costs))))
        self.credit, self.owed, self.counts = np.zeros(len(names)), np.zeros(len(names)), np.zeros(len(names))
        self.record, self.shares = [math.inf, math.inf], np.zeros(len(names))

    def quotas(self, reports: Sequence[Report] = ()) -> list[int]:
        """A batch cannot be cut, so what an island takes beyond its quota comes off its next ones."""
        is_open = np.ones(len(self.names), np.bool_)
        if reports:
            self._learn(reports)
            is_open = np.array([self.has_budget or not report.converged for report in reports])
        each, kinds = self.counts.sum() / self.size, self.members[any(report.constrained for report in reports)]
        weights = np.array([own.early if each < own.turn else own.late for own in kinds]) * is_open
        weights = (weights if weights.any() else is_open + 1e-9) * self.speeds * (1 + GAIN_BONUS * self.credit)
        self.shares = weights / weights.sum()
        self.owed += self.shares * min(self.longest, max(3 * self.size + 3, self.counts.sum() / 20))
        if self.owed.max() < 1:
            self.owed += self.shares * ((1 - self.owed) / np.maximum(self.shares, 1e-300)).min() * 1.001
        return self.present()

    def present(self) -> list[int]:
        return np.maximum(self.owed, 0).astype(int).tolist()

    def _learn(self, reports: Sequence[Report]) -> None:
        counts = np.array([report.evaluations for report in reports], float)
        ranks, had_turn = [list(report.best.rank) for report in reports], (counts > self.counts) | (self.owed >= 1)
        violation, energy = min(ranks)
        is_record = [violation * 1.001, energy + 1e-8 * abs(energy)] < self.record
        self.credit[had_turn] *= MEMORY
        if is_record and self.rewards_records:
            self.credit[ranks.index(min(ranks))] = 1.0
            self.record = [violation * 1.001, energy]
        self.owed = np.minimum(self.owed - (counts - self.counts), 1 - 1e-9)
        self.counts = counts

    def levels(self) -> dict[str, float]:
        own = np.array(self.names)
        return {f"shares/{name}": float(self.shares[own == name].sum()) for name in dict.fromkeys(self.names)}

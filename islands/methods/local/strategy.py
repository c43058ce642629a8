"""One local search after another: which kind is next, and from where."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.state import State
from ...problems.parts import Parts
from ..messages import Report
from ..numerics import in_order, one_thread
from ..population import Batch, PopulationIsland
from ..restarted import RestartedStrategy
from ..solvers import PausedSolver
from .coordinate import climb, scan
from .gradient import descend
from .task import ENERGY, Task

# Wider differences see through a solver's rounding or a rough surface.
SEARCHES: dict[str, Callable[[Task], None]] = {
    "gradient": partial(descend, step=1e-8),
    "coarse_gradient": partial(descend, step=1e-4),
    "scan": scan,
    "climb": climb,
}
MOST_FOR_GRADIENTS, MOST_FOR_SCAN = 2000, 1000  # variables


class LocalSearches(RestartedStrategy):
    patience = 8
    stored: ClassVar = {
        **RestartedStrategy.stored,
        **{name: name for name in ("job", "part_counts", "scores", "tried_at", "tallies", "began", "has_scanned")},
    }

    def __init__(self, width: int, island: PopulationIsland) -> None:
        super().__init__(island)
        self.width = width
        self.least_gain = 1e-3 * bool(island.problem.objectives)  # a front gains more from many rough points
        self.solver: PausedSolver | None = None
        self.job: dict[str, Any] = {}  # all that the search under way was started with
        self.part_counts, self.scores = [0, 0, 0], np.zeros((0, 0))  # the parts of the batch that is out
        self.tried_at: dict[str, list[float]] = {}  # for each kind, the record that it last failed to improve
        self.tallies = {name: [0, 0] for name in self._kinds()}  # evaluations, and those in searches that gained
        self.began, self.has_scanned = 0, False
        if (evaluator := island.scorer.evaluator) and not evaluator.cached:
            evaluator.collected = []

    def _kinds(self) -> list[str]:
        reals = int(np.count_nonzero(~self.box.is_whole))
        is_smooth = 0 < reals <= MOST_FOR_GRADIENTS and not self.island.problem.noisy
        return ["gradient", "coarse_gradient"] * is_smooth + ["climb"]

    def _next_job(self) -> dict[str, Any]:
        """Each kind gets a try at a new record. After that, searches start anywhere, or near the record."""
        known, rng, size, kinds = self.known, self.generator, self.box.size, list(self.tallies)
        job = {"kind": kinds[0], "seed": int(rng.integers(2**62)), "record": list(known.rank)}
        is_free = not self.island.is_constrained
        here = (
            rng.random((max(self.width, 1 + 3 * bool(self.restarts)), size))
            if known.genes is None
            else self.box.points(known.genes)[None]
        )
        # A scan gives up after three calls unless the variables are independent, and then it has no equal.
        can_scan = 1 < size <= MOST_FOR_SCAN and self.island.space.kind != "binary" and self.island.context.is_first
        if (
            can_scan
            and is_free
            and not (self.has_scanned or self.island.problem.has_residuals or self.island.problem.objectives)
        ):
            self.has_scanned = known.genes is not None or not self.restarts
            return job | {"kind": "scan", "start": here}
        if known.genes is None:
            return job | {"start": here}
        # A kind that has seldom gained is tried on fewer of the records.
        odds = np.array([(gaining + 30 * size) / (spent + 30 * size) for spent, gaining in self.tallies.values()])
        odds[1:] *= 0.5 if is_free and not self.part_counts[2] else 0.1
        for kind, chance in zip(kinds, odds, strict=True):
            if self._is_new(kind, known.rank) and (kind == kinds[0] or rng.random() < chance):
                return job | {"kind": kind, "start": here}
        if len(kinds) > 1 and self.box.has_whole and rng.random() < 0.5:  # the reals may suit the next whole number
            gene, moved = rng.choice(np.flatnonzero(self.box.is_whole)), here.copy()
            step = rng.choice([-1, 1]) / self.box.width[gene]
            moved[0, gene] += step if 0 < here[0, gene] + step < 1 else -step
            return job | {"start": moved}
        kind = kinds[rng.choice(len(kinds), p=(squared := odds**2) / squared.sum())]
        if rng.random() < (0.4 if is_free and not self.part_counts[2] else 0.8):
            return job | {"kind": kind, "start": rng.random((max(self.width, 3), size))}
        moved = here + 10 ** rng.uniform(-2, -0.5) * rng.standard_normal((self.width, size))
        redrawn = self.box.is_whole & (rng.random((self.width, size)) < max(0.05, 1.5 / size))
        return job | {"kind": kind, "start": np.where(redrawn, rng.random(moved.shape), moved).clip(0, 1)}

    def _is_new(self, kind: str, record: tuple[float, float]) -> bool:
        return [record[0] * 1.001, record[1] + 1e-9 * abs(record[1])] < self.tried_at.get(kind, [math.inf])

    def _search(self, job: dict[str, Any], score: Callable[[Array], Array]) -> None:
        starts = self.box.points(self.box.genes(job["start"]))
        first = in_order(scores := score(starts))[0]
        if scores[first, ENERGY] < math.inf:
            violation, record = job["record"]
            rng, tolerance = np.random.default_rng(job["seed"]), self.island.problem.equality_tolerance
            known = record if not violation else math.inf
            task = Task(
                score, self.box, starts[first], scores[first], rng, known, self.part_counts, tolerance, self.width
            )
            task.least_gain = self.least_gain
            with np.errstate(all="ignore"):  # infinite scores are expected
                SEARCHES[job["kind"]](task)

    def _start_solver(self, answers: list[Array]) -> None:
        with one_thread():
            self.solver = PausedSolver(partial(self._search, self.job), answers)

    def ask(self) -> Batch:
        if batch := self.warm_batch():
            return batch
        if not self.solver:
            self.job, self.began = self._next_job(), self.island.evaluations
            self._start_solver([])
        assert self.solver
        self.scores = np.full((len(self.solver.question), sum(self.part_counts)), math.nan)
        return Batch.of(self.box.genes(self.solver.question))

    def collect(self, first_row: int, found: Sequence[Parts | None]) -> None:
        for row, parts in enumerate(found if self.solver else (), first_row):
            numbers = (parts.constraints, parts.equalities, parts.residuals) if parts else ()
            counts = list(map(len, numbers))
            if any(counts) and not any(self.part_counts):
                self.part_counts, self.scores = counts, np.full((len(self.scores), sum(counts)), math.nan)
            if counts == self.part_counts:
                self.scores[row] = np.concatenate(numbers)

    def tell(self, batch: Batch) -> None:
        if not self.solver:  # the user's own starting points
            return
        self.generations += 1
        with one_thread() if "gradient" in self.job["kind"] else nullcontext():
            self.solver.answer(np.concatenate([batch.scores, self.scores], axis=1))
        if self.solver.is_done:
            self.solver, kind, spent = None, self.job["kind"], self.island.evaluations - self.began
            violation, energy = self.island.searched_best().rank
            has_gained = [violation * 1.001, energy + 1e-6 * abs(energy)] < self.job["record"]
            if kind in self.tallies:
                self.tallies[kind] = [self.tallies[kind][0] + spent, self.tallies[kind][1] + spent * has_gained]
            # A gradient search that has gained may gain again from a fresh start, with its curvature forgotten.
            if not (has_gained and "gradient" in kind):
                self.tried_at[kind] = min(self.job["record"], [violation, energy])
            if self.count_restart():
                self.tried_at = {}

    def describe(self, report: Report) -> None:
        report.tallies = {f"local_search/{name}": (spent, gaining) for name, (spent, gaining) in self.tallies.items()}
        report.levels = {"rates/restarts": self.restarts}

    def save(self) -> State:
        answers = self.solver.answers if self.solver else []
        lengths = np.array([len(answer) for answer in answers], np.int64)
        return super().save() | {
            "answers": np.concatenate(answers) if answers else None,
            "lengths": lengths,
            "is_active": bool(self.solver),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self.close()
        if state["is_active"]:
            self._start_solver(
                [] if state["answers"] is None else np.split(state["answers"], state["lengths"].cumsum()[:-1])
            )

    def close(self) -> None:
        if self.solver:
            self.solver.close()
        self.solver = None

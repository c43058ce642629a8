"""The driver's loop: advance all islands, exchange, record, test the stop rules."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ..config.plan import Plan
from ..kinds.evaluator import Evaluation, Rescored
from ..kinds.failures import Causes, combined, listed
from ..kinds.host import Answer, Host, Slice, island_count
from ..kinds.messages import NO_SOLUTION, Order, Report, Solution
from ..operators.compiling import Array, clock
from ..operators.errors import ObjectiveError
from ..operators.state import State
from ..record.thinning import is_kept
from .exchange import Exchange
from .metrics import Metrics
from .recount import Recount
from .stopping import StopRules, gap

HOPELESS = 10_000  # evaluations without one number


class Crew(Protocol):
    """All of a run's islands, wherever they are."""

    def advance(self, work: Slice) -> Answer: ...
    def save(self, orders: Mapping[int, Order]) -> dict[int, State]: ...
    def restore(self, states: Mapping[int, State]) -> None: ...
    def leaders(self, count: int) -> dict[int, list[Solution]]: ...
    def rescore(self, rows: Array) -> Rescored: ...
    def close(self) -> None: ...


@dataclass
class Standing:
    """Where a search stands."""

    best: Solution = NO_SOLUTION
    evaluations: int = 0
    epochs: int = 0
    seconds: float = 0.0
    nans: int = 0
    failures: int = 0
    stopped_by: str | None = None
    causes: Causes = field(default_factory=dict)  # of the failures

    def save(self) -> State:
        return vars(self) | {"best": list(self.best)}

    @classmethod
    def restored(cls, state: State) -> "Standing":
        return replace(cls(**state), best=Solution(*state["best"]))

    def with_costs(self, recount: Recount) -> "Standing":
        return replace(
            self,
            **{
                name: getattr(self, name) + getattr(recount, name)
                for name in ("evaluations", "nans", "failures", "seconds")
            },
            causes=combined([self.causes, recount.causes]),
        )


@dataclass
class Update:
    standing: Standing
    rows: list[dict[str, float]] = field(default_factory=list)
    log: list[Evaluation] = field(default_factory=list)
    error: BaseException | None = None
    interrupted: bool = False


class Search:
    """`before` is the work that led up to it: preparing the instance, and any pilot run."""

    def __init__(self, plan: Plan, before: Standing, crew: Crew | None = None) -> None:
        self.plan, self.crew = plan, crew or Host(plan)
        self.exchange, self.metrics, self.rules = Exchange(plan), Metrics(plan), StopRules(plan)
        self.islands = plan.islands
        self.before = replace(before, stopped_by=None, epochs=0)
        self.standing = replace(self.before)
        # Ties must not depend on where slices end, so only the end of an epoch decides this best.
        self.best = before.best
        self.epoch, self.counts = 0, [0] * island_count(plan)  # evaluations as the epoch began
        self.polishing = False
        self.polish_from = self.polished_at = -1  # the total of evaluations when the polish began, and ended
        self.orders = dict(enumerate(self.exchange.first_orders()))
        self.ticked: float | None = None

    def advance(self, seconds: float) -> Update:
        """Search for about that long, but for at least one slice."""
        update, standing = Update(self.standing), self.standing
        self.ticked = self.ticked or clock()
        until = standing.seconds + seconds
        while not (standing.stopped_by or update.error or update.interrupted):
            left = min(seconds, self.rules.seconds(self.polishing, standing.evaluations) - standing.seconds)
            answer = self.crew.advance(
                Slice(self._take_orders(), self._limits(), self.rules.target, self.best.rank, left)
            )
            reports = [answer.reports[index] for index in range(len(self.counts))]
            self._absorb(answer, reports, update)
            if all(report.finished for report in reports):
                self._end_epoch(reports, update)
            elif standing.seconds >= self.rules.seconds(self.polishing, standing.evaluations) and standing.evaluations:
                self._conclude("seconds", update)
            if standing.seconds >= until:
                break
        return replace(update, standing=replace(standing))

    def _take_orders(self) -> dict[int, Order]:
        orders, self.orders = self.orders, {}
        return orders

    def _limits(self) -> list[int]:
        spent = self.before.evaluations + sum(self.counts)
        if self.polishing:
            return [0] * self.islands + [self.counts[-1] + self.rules.evaluations(True) - self.polish_from]
        return self.rules.deal(self.counts[: self.islands], spent) + [0] * (len(self.counts) - self.islands)

    def _absorb(self, answer: Answer, reports: Sequence[Report], update: Update) -> None:
        standing, before, now = self.standing, self.before, clock()
        elsewhere = 0.0 if isinstance(self.crew, Host) else answer.compile_seconds  # `clock` omits this process's
        standing.seconds += max(0.0, now - (self.ticked or now) - elsewhere)
        self.ticked = now
        standing.evaluations = before.evaluations + sum(report.evaluations for report in reports)
        standing.nans = before.nans + sum(report.nans for report in reports)
        standing.failures = before.failures + sum(report.failures for report in reports)
        standing.best = min([self.best, *(report.best for report in reports)], key=lambda solution: solution.rank)
        update.log += [evaluation for report in reports for evaluation in report.log]
        update.error, update.interrupted = answer.error, answer.interrupted
        if standing.failures:
            standing.causes = combined([before.causes, *(report.causes for report in reports)])

    def _end_epoch(self, reports: Sequence[Report], update: Update) -> None:
        standing, improved = self.standing, self.standing.best.rank < self.best.rank
        self.best = standing.best
        if self.polishing:
            self.polishing, self.polished_at = False, standing.evaluations
            self.counts[-1] = reports[-1].evaluations
            update.rows.append(self._row())
        else:
            self.counts = [report.evaluations for report in reports]
            islands = reports[: self.islands]
            self.rules.observe(self.epoch, self.best, standing.evaluations, islands)
            self.orders = dict(enumerate(self.exchange.orders_after(self.epoch, islands, self.rules.is_stuck(islands))))
            standing.epochs, self.epoch = self.epoch, self.epoch + 1
            if improved or is_kept(standing.epochs) or self._reason():
                update.rows.append(self._row() | self.metrics.row(islands) | self.exchange.levels())
        if self.best.genes is None and standing.nans + standing.failures >= HOPELESS:
            update.error = no_number(standing, self.plan.problem.constrained)
        elif reason := self._reason():
            self._conclude(reason, update)
        elif self._worth_an_early_polish():
            self._start_polish()

    def _worth_an_early_polish(self) -> bool:
        """With a target, a polish may end the run: try one after epochs 0, 1, 2, 4 ..., with at most half the work."""
        has_target, is_due = len(self.rules.targets) > 1, self.standing.epochs.bit_count() <= 1
        return has_target and is_due and self.counts[-1] <= sum(self.counts[:-1]) and self._can_polish()

    def _can_polish(self) -> bool:
        standing = self.standing
        is_new = not self.polishing and self.polished_at != standing.evaluations and standing.best.genes is not None
        return bool(self.plan.config.algorithm.polish) and is_new and not self.rules.reached(standing.best)

    def _start_polish(self) -> None:
        self.polishing, self.polish_from = True, self.standing.evaluations
        self.orders[self.islands] = Order(self.epoch, self.exchange.penalty, [self.standing.best])

    def _reason(self) -> str | None:
        standing = self.standing
        return self.rules.reason(standing.epochs, standing.best, standing.evaluations, standing.seconds)

    def _conclude(self, reason: str, update: Update) -> None:
        """Stop, after the polish if one is due."""
        standing = self.standing
        if self._can_polish():
            self._start_polish()
            return
        if not update.rows or update.rows[-1]["evaluations"] != standing.evaluations:
            update.rows.append(self._row())
        standing.stopped_by = reason

    def _row(self) -> dict[str, float]:
        return history_row(self.plan, self.standing)

    def save(self) -> State:
        states = self.crew.save(self._take_orders())
        parts = {name: getattr(self, name).save() for name in _PARTS}
        standings = {"before": self.before.save(), "standing": self.standing.save()}
        plain = {name: getattr(self, name) for name in _PLAIN} | {"counts": list(self.counts), "best": list(self.best)}
        return parts | standings | plain | {"islands": [states[index] for index in range(len(states))]}

    def restore(self, state: State, spent: Recount | None = None) -> Standing:
        """`spent` is the final scoring of an earlier budget, which a larger budget must pay for too."""
        self.crew.restore(dict(enumerate(state["islands"])))
        for name in _PARTS:
            getattr(self, name).restore(state[name])
        for name in _PLAIN:
            setattr(self, name, state[name])
        self.before, self.standing = Standing.restored(state["before"]), Standing.restored(state["standing"])
        self.best, self.counts, self.orders = Solution(*state["best"]), list(state["counts"]), {}
        if self.standing.stopped_by:  # a larger budget lets it go on
            self.standing.stopped_by = self._reason()
        if spent and not self.standing.stopped_by:
            self.before, self.standing = self.before.with_costs(spent), self.standing.with_costs(spent)
        return replace(self.standing)

    def leaders(self, count: int) -> list[Solution]:
        """The best so far, and then the islands' present leaders in turn, each once."""
        ranked = itertools.zip_longest(*(own for _, own in sorted(self.crew.leaders(count).items())))
        scored = [own for own in (self.standing.best, *itertools.chain(*ranked)) if own and own.energy < math.inf]
        return list({solution.genes.tobytes(): solution for solution in scored}.values())[:count]

    def rescore(self, rows: Array) -> Rescored:
        return self.crew.rescore(rows)

    def close(self) -> None:
        self.crew.close()


_PARTS = ("exchange", "metrics", "rules")
_PLAIN = ("epoch", "polishing", "polished_at", "polish_from")


def history_row(plan: Plan, standing: Standing) -> dict[str, float]:
    problem, optimum, (violation, energy, genes) = plan.problem, plan.config.problem.optimum, standing.best
    value = math.nan if genes is None else problem.value(energy, genes)
    row = {"epoch": standing.epochs, "evaluations": standing.evaluations, "seconds": standing.seconds, "best": value}
    if isinstance(optimum, float):
        row["gap"] = gap(value, optimum, problem.sign)
    return row | ({"violation": violation} if problem.constrained else {})


def no_number(standing: Standing, constrained: bool) -> ObjectiveError:
    culprit = "The objective or a constraint" if constrained else "The objective"
    return ObjectiveError(
        f"{culprit} gave no usable number in {standing.evaluations:,} evaluations: {standing.nans:,} were NaN, "
        f"{standing.failures:,} failed, and any others were infinite."
        + "".join(f"\n{line}" for line in listed(standing.causes))
    )

"""Checking that an objective still gives what a checkpoint says. No digest sees every file and global that it reads."""

from functools import partial
from pathlib import Path

import numpy as np

from ..driver.progress import Progress
from ..driver.recount import Recount, Recounter, Rescore
from ..methods.messages import Solution
from ..operators.runtime.compiling import Array
from ..operators.runtime.errors import InputError
from ..operators.runtime.state import State
from ..problems.base import Problem
from ..record.files import HISTORY
from ..record.journal import read_history
from .gate import Gate


class ChangedObjectiveError(InputError):
    pass


def typical_value(folder: Path) -> float:
    """The size of the first best in a run's history."""
    values = read_history(folder / HISTORY, ["best"])["best"] if (folder / HISTORY).exists() else np.zeros(0)
    return float(next(iter(abs(values[np.isfinite(values)])), 0.0))


def saved_progress(checkpoint: State) -> Progress:
    return Progress.restored(checkpoint["search"]["progress"] if checkpoint["search"] else checkpoint["before"])


def require_same_objective(
    problem: Problem, folder: Path, checkpoint: State, rescore: Rescore, gate: Gate
) -> str | None:
    """Raises ChangedObjectiveError, or returns a note if the objective is too erratic to tell."""
    recount = Recount.restored(checkpoint["recount"]) if "recount" in checkpoint else None
    best = recount.best if recount else saved_progress(checkpoint).best
    if problem.objectives and problem.own_code and best.parts:
        return _require_same_values(problem, best, rescore)
    if not problem.recounts or best.genes is None:
        return None
    recounter = Recounter(rescore, typical_value(folder))
    if problem.noisy:  # the search's own best is a lucky draw, and so proves nothing
        now = recounter.noisy_change(recount) if recount else None
    elif recounter.agree(recounter.scores([best])[0, 0], best.rank):
        return None
    else:
        with gate.alone():
            now, again = recounter.scores([best], 2)[0]
        if recounter.agree(now, best.rank) or recounter.agree(again, best.rank):
            return None
        if not recounter.agree(now, again) and not np.isnan([now, again]).any(axis=1).all():
            return f"{problem.name} gives another value on each call, so a change to it would go unnoticed."
    if now is None:
        return None
    raise _changed(problem, _worth(problem, *best.rank), _worth(problem, *now))


def _require_same_values(problem: Problem, saved: Solution, rescore: Rescore) -> str | None:
    """The same for one solution of a front."""

    def values_now() -> Array:
        parts = rescore(saved.genes[None]).log[0].parts
        return parts.values if parts else np.full(len(problem.objectives), np.nan)

    assert saved.parts
    agree = partial(np.allclose, rtol=1e-9, atol=1e-12, equal_nan=True)
    if agree(now := values_now(), saved.parts.values):
        return None
    if not agree(now, values_now()):
        return f"{problem.name} gives other values on each call, so a change to it would go unnoticed."
    raise _changed(problem, *(str((problem.signs * own).tolist()) for own in (saved.parts.values, now)))


def _changed(problem: Problem, then: str, now: str) -> ChangedObjectiveError:
    return ChangedObjectiveError(
        f"the objective {problem.name} (problem.source) has changed: the saved best solution was worth {then}, and "
        f"is now worth {now}. Put back the files, globals and packages that it reads, or start a new run."
    )


def _worth(problem: Problem, violation: float, energy: float) -> str:
    return f"{problem.sign * energy + 0.0:.10g}" + (f" with a violation of {violation:.6g}" if violation > 0 else "")

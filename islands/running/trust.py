"""Checking that an objective still gives what a checkpoint says. No digest sees every file and global that it reads."""

from pathlib import Path

import numpy as np

from ..driver.progress import Progress
from ..driver.recount import Recount, Recounter, Rescore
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
    raise ChangedObjectiveError(
        f"the objective {problem.name} (problem.source) has changed: the saved best solution was worth "
        f"{_worth(problem, *best.rank)}, and is now worth {_worth(problem, *now)}. Put back the files, globals and "
        "packages that it reads, or start a new run."
    )


def _worth(problem: Problem, violation: float, energy: float) -> str:
    return f"{problem.sign * energy + 0.0:.10g}" + (f" with a violation of {violation:.6g}" if violation > 0 else "")

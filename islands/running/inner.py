"""A search that a run makes for its own purposes, with no record."""

from contextlib import closing

from ..cluster.backends import Backend
from ..cluster.pool import WorkerLostError
from ..driver.progress import Progress, no_number
from ..interrupt import Interrupt
from ..operators.runtime.errors import IslandsError
from ..operators.runtime.state import State
from ..planning.plan import Plan

TRIES = 3


def search_to_end(plan: Plan, backend: Backend, interrupt: Interrupt, tries: int = TRIES) -> tuple[Progress, State]:
    progress = Progress()
    try:
        with interrupt.abandonable(), closing(backend.open(plan, progress)) as search:
            while not progress.stopped_by:
                interrupt.abandon_if_asked()
                if (update := search.advance(0.25)).error:
                    raise update.error
                progress = update.progress
            state = search.save()
    except WorkerLostError as error:
        if tries == 1:
            raise IslandsError(f"Workers died {TRIES} times.") from error
        return search_to_end(plan, backend, interrupt, tries - 1)
    if progress.best.genes is None:
        raise no_number(progress, False)
    return progress, state

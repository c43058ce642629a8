"""What runs inside a Ray actor: some of a run's islands, a whole search, or single calls of an objective."""

import pickle
import shutil
import signal
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..driver.island_set import LocalIslands
from ..driver.search import Search
from ..evaluation.caller import Caller, Outcome
from ..interrupt import Abandoned
from ..operators.runtime.errors import IslandsError
from ..planning.plan import Plan
from .ray_internals import session_folder
from .shipping import PackedPlan, unpack


class Worker:
    """Messages are pickled here, because arrays that Ray serialises arrive read-only."""

    def __init__(self, pool: str) -> None:
        self.hosted: Any = None
        self.plans: dict[str, Plan | IslandsError] = {}
        self.callers: dict[tuple[str, bool], Caller] = {}
        self.arrays = Path(session_folder(), f"islands-arrays-{pool}")
        # A worker that is killed cannot delete its files, so they go where Ray's own are cleared.
        self.folder = Path(session_folder(), f"islands-{uuid.uuid4().hex}")
        sys.path.insert(0, str(self.folder))
        # Ray's handler raises SystemExit inside the objective, which would pass for the objective's own failure.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def handle(self, message: bytes, packed: PackedPlan | None) -> bytes:
        method, args = pickle.loads(message)
        try:
            answer = None
            if packed:
                self._build(method, args, packed)
            else:
                answer = getattr(self.hosted, method)(*args)
        except IslandsError as error:
            answer = error
        except KeyboardInterrupt:
            answer = Abandoned()
        if method == "close":
            self.hosted = None
        return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)

    def _build(self, kind: str, args: tuple[Any, ...], packed: PackedPlan) -> None:
        if self.hosted:
            self.hosted.close()
        self.hosted = {"islands": LocalIslands, "search": Search}[kind](self._unpack(packed), *args)

    def call(self, message: bytes, packed: PackedPlan | None) -> bytes:
        """`token` names the call's plan, which comes only with its first call, and `kept` those to hold on to."""
        token, kept, is_guarded, genes = pickle.loads(message)
        try:
            if packed:
                self.plans = {own: plan for own, plan in self.plans.items() if own in kept}
                for key in [key for key in self.callers if key[0] not in kept]:
                    self.callers.pop(key).close()
                self.plans[token] = self._unpack(packed)
            if isinstance(plan := self.plans[token], IslandsError):
                raise plan
            if (token, is_guarded) not in self.callers:
                self.callers[token, is_guarded] = Caller(plan.problem, replace(plan, guarded=is_guarded).calling)
            outcome = self.callers[token, is_guarded].outcome(genes)
        except (IslandsError, KeyboardInterrupt) as error:
            self.plans.setdefault(token, IslandsError(str(error)))
            outcome = Outcome(error, 0.0)
        return pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)

    def store(self, name: str | None, offset: int, content: bytes) -> None:
        """Write part of a large array for this node's workers or, with no name, delete them all."""
        if name is None:
            return shutil.rmtree(self.arrays, ignore_errors=True)
        self.arrays.mkdir(mode=0o700, exist_ok=True)
        with (self.arrays / name).open("ab" if offset else "wb") as file:
            file.write(content)

    def _unpack(self, packed: PackedPlan) -> Plan:
        try:
            return unpack(packed, self.folder, self.arrays)
        except (ImportError, AttributeError) as error:
            raise IslandsError(
                f"A worker cannot load the objective or an operator: {error}. Install it on every node."
            ) from None

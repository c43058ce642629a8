"""What runs inside a Ray actor: some of a run's islands, or a whole search."""

import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

from ..driver.island_set import LocalIslands
from ..driver.search import Search
from ..interrupt import Abandoned, let_children_be_terminated
from ..operators.runtime.errors import IslandsError
from .ray_internals import session_folder
from .shipping import PackedPlan, unpack


class Worker:
    """Messages are pickled here, because arrays that Ray serialises arrive read-only."""

    def __init__(self) -> None:
        self.hosted: Any = None
        # A worker that is killed cannot delete its files, so they go where Ray's own are cleared.
        self.folder = Path(session_folder(), f"islands-{uuid.uuid4().hex}")
        sys.path.insert(0, str(self.folder))
        let_children_be_terminated()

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
        try:
            plan = unpack(packed, self.folder)
        except (ImportError, AttributeError) as error:
            raise IslandsError(
                f"A worker cannot load the objective or an operator: {error}. Install it on every node."
            ) from None
        self.hosted = {"islands": LocalIslands, "search": Search}[kind](plan, *args)

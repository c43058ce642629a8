"""What runs inside a Ray actor: some of a run's islands, or a whole search."""

import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

from ..driver.search import Search
from ..interrupt import Abandoned, let_children_be_terminated
from ..kinds.host import Host
from ..operators.errors import IslandsError
from .session import session_folder
from .shipping import Parcel, unpack


class Guest:
    """Messages are pickled here, because arrays that Ray serialises arrive read-only."""

    def __init__(self) -> None:
        self.tenant: Any = None
        # A worker that is killed cannot delete its files, so they go where Ray's own are cleared.
        self.folder = Path(session_folder(), f"islands-{uuid.uuid4().hex}")
        sys.path.insert(0, str(self.folder))
        let_children_be_terminated()

    def handle(self, message: bytes, parcel: Parcel | None) -> bytes:
        method, args = pickle.loads(message)
        try:
            answer = None
            if parcel:
                self._build(method, args, parcel)
            else:
                answer = getattr(self.tenant, method)(*args)
        except IslandsError as error:
            answer = error
        except KeyboardInterrupt:
            answer = Abandoned()
        if method == "close":
            self.tenant = None
        return pickle.dumps(answer, pickle.HIGHEST_PROTOCOL)

    def _build(self, kind: str, args: tuple[Any, ...], parcel: Parcel) -> None:
        if self.tenant:
            self.tenant.close()
        try:
            plan = unpack(parcel, self.folder)
        except (ImportError, AttributeError) as error:
            raise IslandsError(
                f"A worker cannot load the objective or an operator: {error}. Install it on every node."
            ) from None
        self.tenant = {"host": Host, "search": Search}[kind](plan, *args)

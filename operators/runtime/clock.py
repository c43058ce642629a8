"""A clock that leaves out the time spent compiling."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """The time that this process has spent compiling and loading kernels."""

    seconds = 0.0
    depth = 0

    @classmethod
    @contextmanager
    def running(cls) -> Iterator[None]:
        started = time.perf_counter()
        cls.depth += 1
        try:
            yield
        finally:
            cls.depth -= 1
            if not cls.depth:
                cls.seconds += time.perf_counter() - started


def clock() -> float:
    """Seconds on a clock that stands still during compilation."""
    return time.perf_counter() - Stopwatch.seconds

import os
import pickle
import subprocess
import sys

import numpy as np

from islands.operators.runtime import streams
from islands.operators.runtime.fingerprint import fingerprint

PROGRAM = """
import parts
from islands.operators.runtime.compiling import compiled, kernel

@kernel
def outer(x):
    return parts.inner(x) + 1

print(outer(1), compiled(parts.users)(1), outer.stats.cache_misses.total())
"""
PARTS = """
import enum
import numpy as np
from islands.operators.runtime.compiling import kernel

SCALE, TABLE = {scale}, np.array([{entry}])

class Mode(enum.Enum):
    OFFSET = {offset}

@kernel
def inner(x):
    return x {operator} SCALE

def helper(x):
    return TABLE[0] {operator} x + Mode.OFFSET.value

def users(x):
    return helper(x)
"""


def test_editing_a_kernel_never_runs_stale_code(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def output(offset=0, **source):
        (tmp_path / "parts.py").write_text(PARTS.format(offset=offset, **source))
        environment = os.environ | {"ISLANDS_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", "program.py"], env=environment, text=True).split()

    assert output(scale=10, entry=5, operator="*") == ["11", "5", "1"]
    assert output(scale=10, entry=5, operator="*") == ["11", "5", "0"]  # from the cache
    assert output(scale=10, entry=5, operator="+") == ["12", "6", "1"]
    assert output(scale=20, entry=7, operator="+") == ["22", "8", "1"]
    assert output(scale=20, entry=7, operator="+", offset=100) == ["22", "108", "0"]


def test_a_fingerprint_follows_closures_but_not_counters():
    def make(offset, calls):
        def function(x):
            nonlocal calls
            calls += 1
            return x + offset

        return function

    assert fingerprint(make(1, 0)) == fingerprint(make(1, 99)) != fingerprint(make(2, 0))


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(streams.normal)) is streams.normal


def test_streams_match_numpys_generator_and_differ_by_owner():
    rng, twin = streams.stream(7, 3), np.random.SFC64(np.random.SeedSequence(7, spawn_key=(3,)))
    assert [streams.bits(rng) for _ in range(50)] == twin.random_raw(50).tolist()
    assert streams.bits(streams.stream(0, 1)) != streams.bits(streams.stream(0, 2))

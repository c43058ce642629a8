"""Random streams: SFC64 with its state in a plain array, so that kernels inline it and it saves."""

import math

import numpy as np

from .compiling import Array, inline, kernel


def stream(seed: int, *owner: int) -> Array:
    """The stream that a seed gives to one owner, independent of every other owner's."""
    return np.random.SFC64(np.random.SeedSequence(seed, spawn_key=owner)).state["state"]["state"]


@inline
def move_stream(source: Array, target: Array) -> None:
    target[0], target[1], target[2], target[3] = source[0], source[1], source[2], source[3]


@inline
def bits(rng: Array) -> np.uint64:
    a, b, c, counter = rng[0], rng[1], rng[2], rng[3]
    result = a + b + counter
    rng[0] = b ^ (b >> np.uint64(11))
    rng[1] = c + (c << np.uint64(3))
    rng[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result
    rng[3] = counter + np.uint64(1)
    return result


@inline
def uniform(rng: Array) -> float:
    """A number in [0, 1)."""
    return float(np.int64(bits(rng) >> np.uint64(11)) * 2.0**-53)


@inline
def below(rng: Array, count: int) -> int:
    """A whole number from 0 to count - 1, for a count under 2³²."""
    return int(np.int64(((bits(rng) >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32)))


@inline
def other_than(rng: Array, count: int, taken: int) -> int:
    """Like `below`, but never `taken` while there is a choice."""
    drawn = below(rng, count - 1)
    return min(drawn + (drawn >= taken), count - 1)


@kernel
def normal(rng: Array) -> float:
    """A standard normal number, by Marsaglia's polar method."""
    while True:
        u, v = 2 * uniform(rng) - 1, 2 * uniform(rng) - 1
        square = u * u + v * v
        if 0 < square < 1:
            return u * math.sqrt(-2 * math.log(square) / square)


@inline
def next_hit(rng: Array, last: int, rate: float) -> int:
    """The next index after `last`, where each is hit at this rate: sparse picks cost one draw each."""
    log_miss = math.log(1 - rate)
    if log_miss == 0:
        return 2**40
    return last + 1 + int(min(math.log(1 - uniform(rng)) / log_miss, 2.0**40))


@kernel
def shuffle(items: Array, rng: Array) -> None:
    """Fill `items` with 0, 1, ... in a uniformly random order."""
    for i in range(len(items)):
        j = below(rng, i + 1)
        items[i] = items[j]
        items[j] = i


@inline
def weighted(rng: Array, shares: Array) -> int:
    """An index, drawn with the given shares, which sum to one."""
    if len(shares) == 1:
        return 0
    left = uniform(rng)
    for index in range(len(shares) - 1):
        left -= shares[index]
        if left < 0:
            return index
    return len(shares) - 1

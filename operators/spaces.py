"""Search spaces. Operators see genes, one flat array; objectives see decoded values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .compiling import Array, kernel
from .errors import InputError
from .genes import CATEGORY, HIGH, INTEGER, KIND, LOW, REAL, limits, snap
from .streams import shuffle, uniform

MAX_GENES = 2**25


class Space:
    kind = "numeric"  # which operators fit: numeric, binary or permutation
    dtype: type = np.float64
    bounds: Array  # a row (low, high, kind) for each gene, or one row for all

    def __init__(self, size: int | None) -> None:
        if size is not None and not (isinstance(size, int | np.integer) and 1 <= size <= MAX_GENES):
            raise InputError(f"A space's size must be a whole number from 1 to {MAX_GENES:,}, not {size!r}.")
        self.scalar = size is None
        self.size = int(size or 1)

    @property
    def gene_bounds(self) -> Array:
        return np.broadcast_to(self.bounds, (self.size, 3))

    @property
    def discrete(self) -> bool:
        return bool((self.bounds[:, KIND] != REAL).all())

    @property
    def count(self) -> float:
        """How many solutions there are; infinite when that is beyond any search."""
        if not self.discrete or self.size > 64:
            return math.inf
        return math.prod((self.gene_bounds[:, HIGH] - self.gene_bounds[:, LOW] + 1).tolist())

    @property
    def meaning(self) -> Any:
        """What decoding depends on, besides the size and the bounds."""
        return type(self).__name__, self.scalar

    def sample(self, genes: Array, rng: Array) -> None:
        _sample_within(genes, rng, self.bounds)

    def decode_batch(self, rows: Array) -> Any:
        """Fresh values for a matrix of genes, with a row for each candidate."""
        values = self._values(rows)
        return values[:, 0] if self.scalar else values

    def decode(self, genes: Array) -> Any:
        return self._values(genes).item() if self.scalar else self._values(genes)

    def encode(self, solution: Any) -> Array:
        try:
            genes = np.asarray(self._genes(solution), float).reshape(-1)
        except (TypeError, ValueError) as error:
            raise InputError(f"{solution!r} is not a solution in this space: {error}") from None
        if len(genes) != self.size:
            raise InputError(f"A solution has {self.size} values, but this one has {len(genes)}.")
        if not self.contains(genes):
            raise InputError(f"{solution!r} lies outside the search space.")
        return genes.astype(self.dtype)

    def contains(self, genes: Array) -> bool:
        low, high, kind = self.bounds.T
        return bool(((low <= genes) & (genes <= high) & ((kind == REAL) | (genes % 1 == 0))).all())

    def diversity(self, genes: Array, others: Array) -> float:
        """How far some solutions are from one: 0 when equal, and at most 1."""
        low, high, kind = self.bounds.T
        if (kind == CATEGORY).all():
            return np.count_nonzero(others != genes) / others.size
        apart = np.abs(others - genes.astype(float))
        return float(np.where(kind == CATEGORY, apart > 0, apart / np.maximum(high - low, 1e-300)).mean())

    def _values(self, rows: Array) -> Array:
        return rows.astype(np.int64)  # narrow integers would overflow in users' arithmetic

    def _genes(self, solution: Any) -> Any:
        return solution


@kernel
def _sample_within(genes: Array, rng: Array, bounds: Array) -> None:
    for gene in range(len(genes)):
        low, high, kind = limits(bounds, gene)
        margin = 0.0 if kind == REAL else 0.5
        genes[gene] = snap(low - margin + uniform(rng) * (high - low + 2 * margin), low, high, kind)


class _Interval(Space):
    def __init__(self, low: ArrayLike, high: ArrayLike, size: int | None, kind: int) -> None:
        name = type(self).__name__
        lengths = {np.size(end) for end in (low, high) if np.ndim(end)} | ({size} - {None})
        if len(lengths) > 1:
            raise InputError(f"{name}'s low, high and size disagree on the number of values.")
        super().__init__(lengths.pop() if lengths else None)
        self.bounds = np.column_stack(np.broadcast_arrays(np.ravel(low), np.ravel(high), kind)).astype(float)
        if not np.isfinite(self.bounds).all() or (self.bounds[:, LOW] > self.bounds[:, HIGH]).any():
            raise InputError(f"{name} needs finite bounds with low <= high, not {low!r} and {high!r}.")


class Real(_Interval):
    """Real numbers from low to high; with `log`, searched evenly over their orders of magnitude."""

    def __init__(self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False) -> None:
        super().__init__(low, high, size, REAL)
        self.log = log
        if not log and not self.scalar:
            self.decode = np.ndarray.copy  # type: ignore[method-assign, assignment]
        self.range = self.bounds[:, :KIND].T.copy()
        if log:
            if (self.range <= 0).any():
                raise InputError(f"Real with log=True needs positive bounds, not {low!r} and {high!r}.")
            self.bounds[:, :KIND] = np.log(self.range.T)

    @property
    def meaning(self) -> Any:
        return super().meaning, self.log

    def _values(self, rows: Array) -> Array:
        return np.exp(rows).clip(*self.range) if self.log else rows.copy()

    def _genes(self, solution: Any) -> Any:
        return np.log(solution) if self.log else solution


class Integer(_Interval):
    """Whole numbers from low to high, both included."""

    dtype: type = np.int64

    def __init__(self, low: ArrayLike, high: ArrayLike, size: int | None = None) -> None:
        super().__init__(low, high, size, INTEGER)
        if (self.bounds % 1).any() or np.abs(self.bounds).max() > 2**52:
            raise InputError(f"Integer needs whole bounds within ±2^52, not {low!r} and {high!r}.")


class Binary(Space):
    """Zeros and ones. At the start, a gene is 1 where its uniform draw falls under `ones`."""

    kind = "binary"
    dtype = np.int8

    def __init__(self, size: int | None = None, ones: float = 0.5) -> None:
        super().__init__(size)
        self.ones = ones
        self.bounds = np.array([[0.0, 1.0, CATEGORY]])

    def sample(self, genes: Array, rng: Array) -> None:
        _sample_bits(genes, rng, float(self.ones))


@kernel
def _sample_bits(genes: Array, rng: Array, cutoff: float) -> None:
    for gene in range(len(genes)):
        genes[gene] = uniform(rng) < cutoff


class Permutation(Space):
    """Orderings of 0 to size - 1."""

    kind = "permutation"
    dtype = np.int32

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.bounds = np.array([[0.0, size - 1, CATEGORY]])

    @property
    def count(self) -> float:
        return math.factorial(self.size) if self.size <= 20 else math.inf

    def sample(self, genes: Array, rng: Array) -> None:
        shuffle(genes, rng)

    def contains(self, genes: Array) -> bool:
        return np.array_equal(np.sort(genes), np.arange(self.size))

    def diversity(self, genes: Array, others: Array) -> float:
        """The share of neighbours in the others that are not neighbours in the one."""
        places = np.argsort(genes)[others]
        apart = np.abs(places - np.roll(places, 1, axis=1))
        return float(((apart > 1) & (apart < self.size - 1)).mean())


class Choice(Space):
    """One of some options that have no order."""

    dtype = np.int64

    def __init__(self, options: Sequence[Any], size: int | None = None) -> None:
        super().__init__(size)
        if isinstance(options, str | set | frozenset) or not len(options):
            raise InputError(f"Choice needs a list of one or more options, not {options!r}.")
        is_numeric = {type(option) for option in options} in ({int}, {float})
        self.options = np.array(options) if is_numeric else np.fromiter(options, object, len(options))
        self.bounds = np.array([[0.0, len(options) - 1, CATEGORY]])

    @property
    def meaning(self) -> Any:
        return super().meaning, _frozen(self.options.tolist())

    def _values(self, rows: Array) -> Array:
        return self.options[rows.astype(np.intp)]

    def _genes(self, solution: Any) -> Any:
        return [self.options.tolist().index(value) for value in ([solution] if self.scalar else solution)]


def _frozen(value: Any) -> Any:
    """With tuples for lists and dicts, which a digest of a live program would leave out."""
    if isinstance(value, dict):
        return _frozen(list(value.items()))
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class _RandomKeys(Space):
    """A permutation among other variables: the order that sorts a vector of real keys."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.bounds = np.array([[0.0, 1.0, REAL]])

    def _values(self, rows: Array) -> Array:
        return np.argsort(rows, axis=-1, kind="stable")

    def _genes(self, solution: Any) -> Any:
        return np.argsort(Permutation(self.size).encode(solution)) / self.size


class Mixed(Space):
    """Named variables, decoded as a dict."""

    def __init__(self, variables: Mapping[str, Space]) -> None:
        self.variables: dict[str, tuple[Space, slice]] = {}
        size = 0
        for name, space in variables.items():
            space = as_space(space)
            space = _RandomKeys(space.size) if space.kind == "permutation" else space
            self.variables[name] = space, slice(size, size + space.size)
            size += space.size
        super().__init__(size)
        self.bounds = np.concatenate([space.gene_bounds for space, _ in self.variables.values()])

    @property
    def meaning(self) -> Any:
        return tuple((name, space.size, space.meaning) for name, (space, _) in self.variables.items())

    def decode_batch(self, rows: Array) -> dict[str, Any]:
        return {name: space.decode_batch(rows[:, at]) for name, (space, at) in self.variables.items()}

    def decode(self, genes: Array) -> dict[str, Any]:
        return {name: space.decode(genes[at]) for name, (space, at) in self.variables.items()}

    def _genes(self, solution: Any) -> Any:
        if set(solution) != set(self.variables):
            raise ValueError(f"its keys must be {', '.join(self.variables)}")
        return np.concatenate([space.encode(solution[name]) for name, (space, _) in self.variables.items()])


def as_space(space: Any) -> Space:
    if isinstance(space, Mapping):
        return Mixed(space)
    if not isinstance(space, Space):
        raise InputError(
            f"{space!r} is not a space. Give Real, Integer, Binary, Permutation, Choice, or a dict of them."
        )
    return space


def named_values(value: Any, name: str = "x") -> dict[str, Any]:
    """A decoded solution as one plain value for each name, such as x[0] or rate."""
    if isinstance(value, dict):
        return {key: item for own, part in value.items() for key, item in named_values(part, own).items()}
    if isinstance(value, np.ndarray):
        return {f"{name}[{index}]": item for index, item in enumerate(value.tolist())}
    return {name: value}

"""Search spaces. Operators see genes, one flat array; objectives see decoded values."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .genes import CATEGORY, HIGH, INTEGER, KIND, LOW, REAL, limits, snap
from .runtime.compiling import Array, kernel
from .runtime.errors import InputError
from .runtime.plain import plain
from .runtime.streams import shuffle, uniform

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
    def countable(self) -> bool:
        """Whether its values are discrete, even if its genes are not."""
        return self.discrete

    def canonical(self, genes: Array) -> Array:
        """What is equal for all the genes that decode to one solution."""
        return genes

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

    def survives_json(self, genes: Array) -> bool:
        """Whether the solution, as result.json holds it, gives back the same genes."""
        try:
            return np.array_equal(self.encode(plain(self.decode(genes))), genes)
        except InputError:
            return False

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
    """With `log`, a gene is a value's logarithm. With `step`, it counts steps from the low end."""

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None, kind: int, log: bool, step: float | None
    ) -> None:
        name = type(self).__name__
        lengths = {np.size(end) for end in (low, high) if np.ndim(end)} | ({size} - {None})
        if len(lengths) > 1:
            raise InputError(f"{name}'s low, high and size disagree on the number of values.")
        super().__init__(lengths.pop() if lengths else None)
        self.bounds = np.column_stack(np.broadcast_arrays(np.ravel(low), np.ravel(high), kind)).astype(float)
        if not np.isfinite(self.bounds).all() or (self.bounds[:, LOW] > self.bounds[:, HIGH]).any():
            raise InputError(f"{name} needs finite bounds with low <= high, not {low!r} and {high!r}.")
        self.log, self.step, self.range = log, step, self.bounds[:, :KIND].T.copy()
        if log and (self.range <= 0).any():
            raise InputError(f"{name} with log=True needs positive bounds, not {low!r} and {high!r}.")
        if step is not None and (log or not (isinstance(step, Number) and 0 < step < math.inf)):
            raise InputError(f"{name}'s step must be one positive number, and does not go with log=True.")
        if log:
            margin = np.array([-0.5, 0.5]) * (kind == INTEGER)  # so that the end values get their full share
            self.bounds[:, :KIND], self.bounds[:, KIND] = np.log(self.range.T + margin), REAL
        if step:
            steps = np.floor(np.ptp(self.range, axis=0) / step + 1e-9)
            self.bounds[:, LOW], self.bounds[:, HIGH], self.bounds[:, KIND] = 0, steps, INTEGER

    def _genes(self, solution: Any) -> Any:
        if self.step:
            steps = (np.asarray(solution, float) - self.range[LOW]) / self.step
            return np.where(abs(steps - steps.round()) < 1e-6, steps.round(), steps)
        if not self.log:
            return solution
        values = np.ravel(solution).astype(float)
        if ((values < self.range[LOW]) | (values > self.range[HIGH])).any():
            raise ValueError("it lies outside the search space")
        return np.log(values).clip(self.bounds[:, LOW], self.bounds[:, HIGH])


class Real(_Interval):
    """Real numbers from low to high.

    With `log`, they are searched evenly over their orders of magnitude. With `step`, they are low, low + step, ...
    """

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False, step: float | None = None
    ) -> None:
        super().__init__(low, high, size, REAL, log, step)
        if not log and not step and not self.scalar:
            self.decode = np.ndarray.copy  # type: ignore[method-assign, assignment]
        if step:  # so that three steps of 0.1 give 0.3
            self.decimals = max(-int(Decimal(str(float(end))).as_tuple().exponent) for end in (step, *self.range[LOW]))

    @property
    def meaning(self) -> Any:
        return super().meaning, (self.step, self.range) if self.step else self.log

    def _values(self, rows: Array) -> Array:
        if self.step:
            return (self.range[LOW] + self.step * rows).round(self.decimals).clip(*self.range)
        return np.exp(rows).clip(*self.range) if self.log else rows.copy()


class Integer(_Interval):
    """Whole numbers from low to high, both included. `log` and `step` are as for `Real`."""

    def __init__(
        self, low: ArrayLike, high: ArrayLike, size: int | None = None, log: bool = False, step: int | None = None
    ) -> None:
        super().__init__(low, high, size, INTEGER, log, None if step == 1 else step)
        self.dtype = np.float64 if log else np.int64
        if (self.range % 1).any() or np.abs(self.range).max() > 2**52 or (step or 1) % 1:
            raise InputError(f"Integer needs a whole step, and whole bounds within ±2^52, not {low!r} and {high!r}.")

    @property
    def meaning(self) -> Any:
        return (super().meaning, self.log, self.step, self.range) if self.log or self.step else super().meaning

    @property
    def countable(self) -> bool:
        return True

    def canonical(self, genes: Array) -> Array:
        return self._values(genes) if self.log else genes

    def _values(self, rows: Array) -> Array:
        if self.log:
            return np.exp(rows).round().clip(*self.range).astype(np.int64)
        return (self.range[LOW] + self.step * rows if self.step else rows).astype(np.int64)

    def _genes(self, solution: Any) -> Any:
        if self.log and (np.asarray(solution, float) % 1).any():
            raise ValueError("it is not whole")
        return super()._genes(solution)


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
        return [self._index(value) for value in ([solution] if self.scalar else solution)]

    def _index(self, value: Any) -> int:
        """Of the option itself, or else of its equal, or else of the one that result.json would write so."""
        options = self.options.tolist()
        tests = (
            lambda option: option is value,
            lambda option: type(option) is type(value) and (option == value) is True,
            lambda option: plain(option) == plain(value),
        )
        for test in tests:
            if found := [index for index, option in enumerate(options) if test(option)]:
                return found[0]
        raise ValueError(f"{value!r} is not one of the options")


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
        self.has_aliases = self.countable and not self.discrete

    @property
    def meaning(self) -> Any:
        return tuple((name, space.size, space.meaning) for name, (space, _) in self.variables.items())

    @property
    def countable(self) -> bool:
        return all(space.countable for space, _ in self.variables.values())

    def canonical(self, genes: Array) -> Array:
        if not self.has_aliases:
            return genes
        return np.concatenate([space.canonical(genes[at]) for space, at in self.variables.values()])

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


def named_columns(values: Any, name: str = "x") -> dict[str, Array]:
    """The same for a decoded batch."""
    if isinstance(values, dict):
        return {key: item for own, part in values.items() for key, item in named_columns(part, own).items()}
    return {f"{name}[{index}]": column for index, column in enumerate(values.T)} if values.ndim > 1 else {name: values}

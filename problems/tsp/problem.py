"""The travelling salesman problem: closed tours and open paths."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Interval
from pydantic import InstanceOf

from ...operators.runtime.clock import Stopwatch
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError, suggestion
from ...operators.spaces import Permutation
from ..base import Problem
from ..files.data import Data
from ..files.options import Decimal, Encoding, Name, Names, Separator
from ..files.text import existing, instance_name
from . import moves
from .distances import EUC_2D, GEO, MATRIX, PLANE, SPACE, SPHERE, Metric, fill_distances, tour_length
from .edge_assembly import EdgeAssembly
from .entropy import EdgeEntropy
from .instance import MAX_CITIES, MAX_MATRIX_CITIES, Instance
from .lin_kernighan import Kicks, LinKernighan, OrOpt
from .neighbours import (
    FEW_CITIES,
    as_matrix,
    find_neighbours,
    locations,
    nearest_neighbour_tour,
    with_fixed_ends,
    with_free_end,
)
from .output import TourOutput
from .tolls import toll_for, with_path_end
from .tours import locate
from .tsplib import is_tsplib, read_tsplib
from .tuning import TourTuning

FEWEST_FOR_OWN_OPERATORS = 6
MOST_PATCHED = 700  # cities; that first tour costs their cube
TABLE_CITIES, TRIGONOMETRIC_TABLE_CITIES = 400, 2000  # up to these, looking a distance up is quicker


def _read(path: Path, distances: str | None, columns: list[str] | None, **dialect: Any) -> Instance:
    if path.suffix.lower() not in (".xlsx", ".xlsm") and is_tsplib(path, dialect["encoding"]):
        for key, value in ({"distances": distances, "columns": columns} | dialect).items():
            if value is not None and key not in ("encoding", "decimal"):
                raise InputError(f"problem.{key} has no effect on a TSPLIB file.")
        return read_tsplib(path, dialect["encoding"])
    from ..files.tables import Dialect, read_table
    from .coordinates import read_cities

    table = read_table(path, Dialect(**dialect))
    instance = read_cities(table, distances, columns)
    return replace(instance, notes=(table.reading, *table.notes, *instance.notes))


def _sites(metric: Metric, apart: list[int]) -> Array:
    """Coincident cities are visited together, as one: apart, they crowd each other's candidate lists.

    Rounding can make a second visit to a place pay, so small rounded instances keep every city.
    The rows in `apart` are never merged.
    """
    kind, table = metric
    if kind in (MATRIX, GEO) or (len(table) <= FEW_CITIES and kind not in (PLANE, SPACE, SPHERE)):
        return np.arange(len(table))
    marks = np.zeros(len(table))
    marks[apart] = np.arange(1, len(apart) + 1)
    _, first, inverse = np.unique(np.column_stack([table + 0.0, marks]), axis=0, return_index=True, return_inverse=True)
    return first[inverse]


class TravellingSalesman(Problem):
    """A TSPLIB file or table of coordinates at `path`, or random cities drawn from the seed `instance`."""

    unit = "length"
    energy, refresh = staticmethod(tour_length), staticmethod(locate)
    tuning_class, output_class = TourTuning, TourOutput

    def __init__(
        self,
        path: Path | None = None,
        closed: bool = True,
        first: Name = None,
        last: Name = None,
        distances: Literal["plane", "globe", "matrix"] | None = None,
        columns: Names = None,
        encoding: Encoding = None,
        separator: Separator = None,
        decimal: Decimal = None,
        sheet: Name = None,
        header: bool | None = None,
        names: Literal["first", "last"] | None = None,
        cities: Annotated[int, Interval(ge=1, le=MAX_CITIES)] = 200,
        instance: Annotated[int, Ge(0)] = 0,
        data: InstanceOf[Data] | None = None,
    ) -> None:
        if data:
            from .from_data import cities_in  # pandas is slow to import

            self.instance = cities_in(data, distances, columns)
            self.name, self.notes = "tour", self.instance.notes
        elif path:
            dialect = {"encoding": encoding, "separator": separator, "decimal": decimal, "sheet": sheet}
            self.instance = _read(existing(path), distances, columns, **dialect, header=header, names=names)
            self.name, self.notes = instance_name(path), self.instance.notes
        else:
            points = np.random.default_rng(instance).integers(10**6, size=(cities, 2)).astype(float)
            self.name = f"random{cities}"
            self.instance = Instance(list(range(1, cities + 1)), Metric(EUC_2D, points), points)
        kind, table = self.instance.metric
        self.closed, self.first, self.last = closed, self._row_of(first, "first"), self._row_of(last, "last")
        self._check_ends()
        self.site_of = _sites(self.instance.metric, self.ends)  # for each row of the file, the first at its location
        self.original = np.unique(self.site_of)  # each gene's row
        self.cities = len(self.original)
        self.space = Permutation(self.cities + (not closed))
        self.symmetric = kind != MATRIX or bool((table == table.T).all())
        self.lacks_roads = kind == MATRIX and bool(np.isinf(table).any())
        self.has_own_operators = self.cities >= FEWEST_FOR_OWN_OPERATORS
        if kind != MATRIX or table.min() >= 0:
            self.floor = self.cities - (not closed) if kind == GEO and self.cities > 1 else 0.0
        if kind == SPHERE:
            self.unit = "kilometres"

    def _row_of(self, city: str | None, key: str) -> int | None:
        if city is None:
            return None
        ids = [str(own) for own in self.instance.ids]
        rows = [row for row, own in enumerate(ids) if own == str(city)]
        rows = rows or [row for row, own in enumerate(ids) if own.casefold() == str(city).strip().casefold()]
        if len(rows) != 1:
            fault = "names several cities." if rows else f"is not a city. {suggestion(str(city), ids[:5000])}"
            raise InputError(f"problem.{key}: '{city}' {fault}")
        return rows[0]

    def _check_ends(self) -> None:
        if self.closed and self.last is not None:
            raise InputError("problem.last has no effect on a closed tour. Set problem.closed=false.")
        if len(set(self.ends)) < len(self.ends):
            raise InputError("problem.first and problem.last are one city. For a round trip, set problem.closed=true.")
        if self.ends and len(self.instance.ids) > MAX_MATRIX_CITIES:
            raise InputError(f"A path with a fixed end is limited to {MAX_MATRIX_CITIES:,} cities.")

    @property
    def ends(self) -> list[int]:
        """The rows of an open path's fixed ends."""
        return [] if self.closed else [row for row in (self.first, self.last) if row is not None]

    def prepare(self) -> None:
        kind, table = metric = self.instance.metric
        if kind != MATRIX:
            if self.cities > FEW_CITIES:  # near in space, near in memory
                with Stopwatch.running():
                    from scipy.spatial import KDTree
                self.original = self.original[KDTree(locations(metric)[self.original]).indices]
            metric = Metric(kind, np.ascontiguousarray(table[self.original]))
        toll = toll_for(table) if self.lacks_roads else math.inf
        if self.lacks_roads:
            metric = Metric(MATRIX, np.minimum(table, toll))
        self.near = find_neighbours(metric)
        nearest = np.abs(self.near.distances[:, :3])
        self.spacing = float(nearest[nearest < toll].mean()) if (nearest < toll).any() else 0.0
        if self.ends or self.cities <= (TRIGONOMETRIC_TABLE_CITIES if kind in (GEO, SPHERE) else TABLE_CITIES):
            metric = as_matrix(metric)
        self.metric = metric if self.closed else self._opened(metric)

    def _opened(self, metric: Metric) -> Metric:
        """An open path is a tour through one more city, which stands for the gap between its ends."""
        self.near = with_free_end(self.near)
        if metric.kind != MATRIX:
            return Metric(metric.kind, np.vstack([metric.table, metric.table[0] * np.nan]))
        first, last = map(self._gene_of, (self.first, self.last))
        toll = toll_for(self.instance.metric.table if self.lacks_roads else metric.table) if self.ends else 0.0
        metric = Metric(MATRIX, with_path_end(metric.table, first, last, self.symmetric, toll))
        if self.ends:
            self.near = with_fixed_ends(self.near, metric, [gene for gene in (first, last) if gene is not None])
        return metric

    def _gene_of(self, row: int | None) -> int | None:
        return None if row is None else int((self.original == self.site_of[row]).argmax())

    def identity(self) -> Any:
        return tuple(self.instance.ids), self.instance.metric

    def resources(self) -> dict[str, Any]:
        return {"metric": self.metric, "near": self.near, "symmetric": self.symmetric}

    def new_cache(self) -> Array:
        return np.zeros(self.space.size, np.int32)

    def construct(self, genes: Array, rng: Array) -> None:
        if self.has_own_operators and not self.symmetric and self.cities <= MOST_PATCHED:
            with Stopwatch.running():
                from .patching import patched_tour
            genes[:] = patched_tour(self.metric.table, rng)
        elif self.has_own_operators:
            nearest_neighbour_tour(genes, rng, self.metric, self.near, self.new_cache())
        else:
            super().construct(genes, rng)
        if self.ends:
            first, last = ([] if row is None else [self._gene_of(row)] for row in (self.first, self.last))
            path = np.roll(genes, -int(genes.argmax()))[1:]
            genes[:] = [*first, *path[~np.isin(path, np.array(first + last))], *last, self.cities]

    def parts(self, role: str) -> Mapping[str, Any]:
        own: dict[str, Mapping[str, Any]] = {
            "moves": (moves.REVERSING if self.symmetric else {}) | moves.SHIFTING,
            "local_search": {"lin_kernighan": LinKernighan, "or_opt": OrOpt},
            "mutation": {"kicks": Kicks},
            "crossover": {"edge_assembly": EdgeAssembly} if self.symmetric else {},
            "survival": {"entropy": EdgeEntropy} if self.symmetric else {},
        }
        return own.get(role, {}) if self.has_own_operators else {}

    def rows(self, genes: Array) -> Array:
        """The file's rows in visiting order: a tour starts at the first, a path at one of its ends."""
        start = self.original[genes].argmin() if self.closed else genes.argmax() + 1
        sites = self.original[np.roll(genes, -int(start))[: self.cities]]
        if self.ends and self.symmetric and (sites[-1] == self.first or sites[0] == self.last):
            sites = sites[::-1]
        turn = np.zeros(len(self.site_of), np.int64)
        turn[sites] = np.arange(self.cities)
        rows = np.argsort(turn[self.site_of], kind="stable")
        return np.roll(rows, -int((rows == self.first).argmax())) if self.closed else rows

    def value(self, energy: float, genes: Array) -> float:
        if not (self.lacks_roads or self.ends):
            return energy + 0.0
        return math.inf if self.faults(genes) else float(self._legs(self.rows(genes)).sum())

    def faults(self, genes: Array) -> int:
        """The missing roads that it takes, and the fixed ends that it misses."""
        if not (self.lacks_roads or self.ends):
            return 0
        rows = self.rows(genes)
        ends = () if self.closed else ((self.first, rows[0]), (self.last, rows[-1]))
        return int(np.isinf(self._legs(rows)).sum() + sum(end not in (None, row) for end, row in ends))

    def _legs(self, rows: Array) -> Array:
        following, legs = np.zeros((len(rows), 1), np.int32), np.zeros((len(rows), 1))
        following[rows, 0] = np.roll(rows, -1)
        fill_distances(self.instance.metric, following, legs)
        return legs[rows if self.closed else rows[:-1], 0]

    def solution(self, genes: Array) -> list[Any]:
        return [self.instance.ids[row] for row in self.rows(genes)]

    def encode(self, solution: Any) -> Array:
        solution, rows_of = list(solution), defaultdict(list)
        for row, city in enumerate(self.instance.ids):
            rows_of[city].append(row)
        rows = [rows_of[city].pop(0) for city in solution if rows_of[city]]
        if not len(rows) == len(solution) == len(self.site_of):
            raise InputError(f"A tour must list each of the {len(self.site_of)} cities once, by the ids in the file.")
        gene_of = dict(zip(self.original.tolist(), range(self.cities), strict=True))
        genes = list(dict.fromkeys(gene_of[site] for site in self.site_of[rows].tolist()))
        return np.array(genes + [self.cities] * (not self.closed), np.int32)

"""The travelling salesman problem: closed tours and open paths."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Ge, Interval

from ...operators.compiling import Array, Stopwatch
from ...operators.errors import InputError
from ...operators.spaces import Permutation
from ..base import Outcome, Problem
from ..options import DECIMAL_MARKS, Decimal, Encoding
from ..text import existing, write_csv
from . import moves, strategy
from .distances import EUC_2D, GEO, MATRIX, PLANE, SPACE, SPHERE, Metric, tour_length
from .edge_assembly import EdgeAssembly
from .entropy import EdgeEntropy
from .instance import MAX_CITIES, Instance
from .lin_kernighan import Kicks, LinKernighan, OrOpt
from .neighbours import FEW_CITIES, as_matrix, find_neighbours, locations, nearest_neighbour_tour, with_free_end
from .picture import draw_tour
from .tours import locate
from .tsplib import is_tsplib, read_tsplib, write_tour

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_FOR_OWN_OPERATORS = 6
TABLE_CITIES, TRIGONOMETRIC_TABLE_CITIES = 400, 2000  # up to these, looking a distance up is quicker


def _read(path: Path, encoding: str | None, decimal: str | None) -> Instance:
    if is_tsplib(path, encoding):
        return read_tsplib(path, encoding)
    from .coordinates import read_coordinates

    return read_coordinates(path, encoding, decimal)


def _sites(metric: Metric) -> Array:
    """Coincident cities are visited together, as one: apart, they crowd each other's candidate lists.

    Rounding can make a second visit to a place pay, so small rounded instances keep every city.
    """
    kind, table = metric
    if kind in (MATRIX, GEO) or (len(table) <= FEW_CITIES and kind not in (PLANE, SPACE, SPHERE)):
        return np.arange(len(table))
    _, first, inverse = np.unique(table + 0.0, axis=0, return_index=True, return_inverse=True)
    return first[inverse]


class TravellingSalesman(Problem):
    """A TSPLIB file or table of coordinates at `path`, or random cities drawn from the seed `instance`."""

    unit = "length"
    energy, refresh = staticmethod(tour_length), staticmethod(locate)
    generated_by = ("cities", "instance")

    def __init__(
        self,
        path: Path | None = None,
        closed: bool = True,
        encoding: Encoding = None,
        decimal: Decimal = None,
        cities: Annotated[int, Interval(ge=1, le=MAX_CITIES)] = 200,
        instance: Annotated[int, Ge(0)] = 0,
    ) -> None:
        if path:
            self.name, self.instance = Path(path).stem, _read(existing(path), encoding, DECIMAL_MARKS[decimal])
        else:
            points = np.random.default_rng(instance).integers(10**6, size=(cities, 2)).astype(float)
            self.name = f"random{cities}"
            self.instance = Instance(list(range(1, cities + 1)), Metric(EUC_2D, points), points)
        kind, table = self.instance.metric
        self.site_of = _sites(self.instance.metric)  # for each row of the file, the first row at its location
        self.original = np.unique(self.site_of)  # each gene's row
        self.closed, self.cities = closed, len(self.original)
        self.space = Permutation(self.cities + (not closed))
        self.symmetric = kind != MATRIX or bool((table == table.T).all())
        self.has_own_operators = self.cities >= FEWEST_FOR_OWN_OPERATORS
        if kind != MATRIX or table.min() >= 0:
            self.floor = self.cities - (not closed) if kind == GEO and self.cities > 1 else 0.0
        if kind == SPHERE:
            self.unit = "kilometres"

    def prepare(self) -> None:
        kind, table = metric = self.instance.metric
        if kind != MATRIX:
            if self.cities > FEW_CITIES:  # near in space, near in memory
                with Stopwatch.running():
                    from scipy.spatial import KDTree
                self.original = self.original[KDTree(locations(metric)[self.original]).indices]
            metric = Metric(kind, np.ascontiguousarray(table[self.original]))
        self.near = find_neighbours(metric)
        self.spacing = float(np.abs(self.near.distances[:, :3]).mean()) if self.cities > 1 else 0.0
        if self.cities <= (TRIGONOMETRIC_TABLE_CITIES if kind in (GEO, SPHERE) else TABLE_CITIES):
            metric = as_matrix(metric)
        if not self.closed:
            self.near = with_free_end(self.near)
            if metric.kind == MATRIX:  # one more city, at no distance from any
                metric = Metric(MATRIX, np.pad(metric.table, (0, 1)))
            else:
                metric = Metric(metric.kind, np.vstack([metric.table, metric.table[0] * np.nan]))
        self.metric = metric

    def identity(self) -> Any:
        return tuple(self.instance.ids), self.instance.metric

    def resources(self) -> dict[str, Any]:
        return {"metric": self.metric, "near": self.near, "symmetric": self.symmetric}

    def new_cache(self) -> Array:
        return np.zeros(self.space.size, np.int32)

    def construct(self, genes: Array, rng: Array) -> None:
        if self.has_own_operators:
            nearest_neighbour_tour(genes, rng, self.metric, self.near, self.new_cache())
        else:
            super().construct(genes, rng)

    def parts(self, role: str) -> Mapping[str, Any]:
        own: dict[str, Mapping[str, Any]] = {
            "moves": (moves.REVERSING if self.symmetric else {}) | moves.SHIFTING,
            "local_search": {"lin_kernighan": LinKernighan, "or_opt": OrOpt},
            "mutation": {"kicks": Kicks},
            "crossover": {"edge_assembly": EdgeAssembly} if self.symmetric else {},
            "survival": {"entropy": EdgeEntropy} if self.symmetric else {},
        }
        return own.get(role, {}) if self.has_own_operators else {}

    def recipes(self, algorithm: str, horizon: int) -> list[dict[str, Any]]:
        if not self.has_own_operators:
            return []
        if algorithm == "ga":
            return strategy.ga_recipes(self.cities, self.symmetric, horizon)
        return [{"moves": {"name": ["near_two_opt", "near_or_opt"] if self.symmetric else ["near_or_opt", "or_opt"]}}]

    def evaluation_seconds(self, algorithm: str) -> float:
        return strategy.evaluation_seconds(self.cities) if algorithm == "ga" else 3.5e-8

    def horizon(self, algorithm: str) -> int:
        if algorithm == "ga":
            return strategy.default_horizon(self.cities)
        return min(20000 * self.cities, max(10**8, 2000 * self.cities))

    @property
    def rows_per_batch(self) -> int:
        return 20000 // self.cities

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """Multiples of the distance between neighbours."""
        spacing = self.spacing or float(np.abs(self.metric.table[: self.cities]).mean()) or 1.0
        return (0.3 if fixed_ladder else 0.5) * spacing, 0.035 * spacing

    def _rows(self, genes: Array) -> Array:
        """The file's rows in visiting order: a tour starts at the first, a path at one of its ends."""
        start = self.original[genes].argmin() if self.closed else genes.argmax() + 1
        sites = self.original[np.roll(genes, -int(start))[: self.cities]]
        turn = np.zeros(len(self.site_of), np.int64)
        turn[sites] = np.arange(self.cities)
        return np.argsort(turn[self.site_of], kind="stable")

    def solution(self, genes: Array) -> list[Any]:
        return [self.instance.ids[row] for row in self._rows(genes)]

    def encode(self, solution: Any) -> Array:
        rows_of = defaultdict(list)
        for row, city in enumerate(self.instance.ids):
            rows_of[city].append(row)
        rows = [rows_of[city].pop(0) for city in solution if rows_of[city]]
        if not len(rows) == len(solution) == len(self.site_of):
            raise InputError(f"A tour must list each of the {len(self.site_of)} cities once, by the ids in the file.")
        gene_of = dict(zip(self.original.tolist(), range(self.cities), strict=True))
        genes = list(dict.fromkeys(gene_of[site] for site in self.site_of[rows].tolist()))
        return np.array(genes + [self.cities] * (not self.closed), np.int32)

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        cities = self.solution(genes)
        if isinstance(cities[0], str):
            write_csv(folder / "solution.csv", [("stop", "name"), *enumerate(cities, 1)])
            cities = (self._rows(genes) + 1).tolist()
        comment = f"{'Tour' if self.closed else 'Open path'} of length {tour_length(genes, self.metric):.15g}"
        write_tour(folder / "solution.tour", self.name, cities, comment)
        return {}

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        draw_tour(figure.subplots(), self.instance, self._rows(outcome.genes), self.closed)
        self.title(figure, outcome)

"""The built-in problems. To add one, write its package and list it here."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple


class Entry(NamedTuple):
    source: str  # a class or a function in this package. Its parameters are the problem's settings
    suffixes: tuple[str, ...] = ()  # of the files that it reads
    without_file: tuple[str, ...] = ()  # the settings that generate an instance in the place of a file

    def load(self) -> Callable[..., Any]:
        module, name = self.source.split(":")
        return getattr(import_module(f"{__package__}.{module}"), name)


_TABLES = (".csv", ".tsv", ".xlsx")
PROBLEMS = {
    "tsp": Entry("tsp.problem:TravellingSalesman", (".tsp", ".atsp", *_TABLES), ("cities", "instance")),
    "image": Entry(
        "image.problem:ImageRestoration", (".png", ".jpg", ".jpeg", ".pgm", ".tif", ".tiff", ".bmp"), ("size",)
    ),
    "features": Entry("features.loading:feature_selection", (*_TABLES, ".txt", "")),
    "function": Entry("functions.problem:standard_function"),
    "maxcut": Entry("maxcut.problem:MaxCut", (".txt", ""), ("nodes", "instance")),
    "qubo": Entry("qubo.problem:Qubo", (".qubo", ".coo", ".mtx", ".sparse"), ("variables",)),
    "custom": Entry("custom.problem:CustomProblem"),
}
DEFAULT_PROBLEM = "tsp"

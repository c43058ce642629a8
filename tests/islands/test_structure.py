"""The rules that docs/architecture.md states."""

import ast
import graphlib
import re
from collections import defaultdict
from importlib.util import resolve_name

from helpers import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("islands."): path.read_text()
    for folder in ("islands", "operators", "problems")
    for path in (ROOT / folder).rglob("*.py")
}


def imports_of(module):
    for node in ast.walk(ast.parse(SOURCES[module])):
        if isinstance(node, ast.ImportFrom):
            name = resolve_name("." * node.level + (node.module or ""), f"islands.{module}".rpartition(".")[0])
            if name.startswith("islands."):
                yield name.removeprefix("islands.")


def test_no_two_packages_import_each_other():
    needs = defaultdict(set)
    for module in SOURCES.keys() - {"__init__"}:
        own = module.partition(".")[0]
        needs[own] |= {name.partition(".")[0] for name in imports_of(module)} - {own}
    order = list(graphlib.TopologicalSorter(needs).static_order())  # raises on a cycle
    assert order.index("operators") < order.index("problems") < order.index("methods") < order.index("driver")


def test_only_the_methods_know_their_names():
    named = re.compile(r"""(==|!=|\bin) \(?["'](ga|annealing|tempering|hybrid|cmaes|portfolio)["']""")
    assert [
        module
        for module, text in SOURCES.items()
        if named.search(text) and not module.startswith(("methods.", "record.migrations."))
    ] == []


def test_private_parts_of_libraries_are_gathered_and_listed():
    private = re.compile(
        r"^\s*(from|import) (numba\.core(?!\.errors)|(ray|hydra|mlflow|omegaconf)[\w.]*\._)", re.MULTILINE
    )
    page = (ROOT / "docs/architecture.md").read_text()
    users = [module.rpartition(".")[2] for module, text in SOURCES.items() if private.search(text)]
    assert users
    assert [name for name in users if not (name.endswith("_internals") and f"{name}.py" in page)] == []

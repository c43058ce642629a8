"""Edge lists: Gset's, with its first line of counts, or bare."""

from array import array
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ..files.data import Data, as_pairs
from ..files.text import fields, numbers, opened, starts_with_number, starts_with_pair

MAX_NODES, MAX_EDGES = 10**7, 5 * 10**7
_LIMITS = f"the limits are {MAX_NODES:,} nodes and {MAX_EDGES:,} edges."


class EdgeList(NamedTuple):
    nodes: int
    edges: Array  # rows (i, j, weight), with nodes from 0
    first_node: int = 1  # in the file
    notes: tuple[str, ...] = ()
    labels: list[Any] | None = None


def edges_in(data: Data) -> EdgeList:
    """An adjacency matrix, pairs, or an array of edges. A symmetric matrix lists each edge twice."""
    from scipy.sparse import coo_array

    if data.kind != "pairs" and (rows := data.matrix()).shape[1] in (2, 3) and not _is_adjacency(rows):
        if (rows[:, :2] % 1).any() or rows[:, :2].min() < 0:
            raise InputError("problem.data: each edge must be two nodes, numbered from 0, and perhaps a weight.")
        weights = rows[:, 2] if rows.shape[1] == 3 else np.ones(len(rows))
        data = as_pairs(rows[:, 0], rows[:, 1], weights, rows[:, :2].max() + 1)
        edges, note = data.arrays["values"], "Read each row of problem.data as an edge."
    else:
        data = data.pairs()
        edges, note = data.arrays["values"], "Read each entry of problem.data as an edge."
        matrix = coo_array((edges[:, 2], edges[:, :2].T.astype(np.int64)), shape=(data.facts["size"],) * 2).tocsr()
        if not (matrix != matrix.T).nnz:
            edges, note = edges[edges[:, 0] < edges[:, 1]], "problem.data is symmetric, so each edge counts once."
    if data.facts["size"] > MAX_NODES or len(edges) > MAX_EDGES:
        raise InputError(f"problem.data: {_LIMITS}")
    return EdgeList(data.facts["size"], edges, 0, (note,), data.labels)


def _is_adjacency(rows: Array) -> bool:
    is_square = rows.shape[0] == rows.shape[1] and not rows.diagonal().any()
    return bool(is_square and ((rows == rows.T).all() or not np.tril(rows).any()))


def read_edges(path: Path, encoding: str | None, counts: bool | None) -> EdgeList:
    """`counts` says whether the first line holds the numbers of nodes and edges, where the user has said."""
    rows, lines = _rows(path, encoding)
    if not len(rows):
        raise InputError(f"{path} lists no edges.")
    if counts is None:
        counts = _starts_with_counts(rows)
    if counts:
        nodes, lowest = _node_count(path, rows, lines[0]), 1
        rows, lines = rows[1:], lines[1:]
        note = f"Read the first line as the counts of {nodes:,} nodes and {len(rows):,} edges (problem.counts)."
    else:
        lowest = 0 if rows[:, :2].min() == 0 else 1
        nodes = int(rows[:, :2].max()) + 1 - lowest
        note = f"Read every line as an edge, between nodes numbered {lowest} to {nodes + lowest - 1} (problem.counts)."
    if nodes > MAX_NODES:
        raise InputError(f"{path}: {_LIMITS}")
    ends = rows[:, :2] - lowest
    if (wrong := ((ends % 1 != 0) | (ends < 0) | (ends >= nodes)).any(axis=1)).any():
        raise InputError(
            f"{path}, line {lines[wrong][0]}: expected two nodes from {lowest} to {nodes + lowest - 1} and a weight."
        )
    return EdgeList(nodes, np.column_stack([ends, np.nan_to_num(rows[:, 2], nan=1.0)]), lowest, (note,))


def _rows(path: Path, encoding: str | None) -> tuple[Array, Array]:
    """Three numbers for each line, with NaN for a missing third, and the lines' numbers."""
    cells, lines = array("d"), array("q")
    with opened(path, encoding) as file:
        for line, text in enumerate(file, 1):
            words = fields(text.partition("#")[0])
            is_data = len(lines) > 1 or starts_with_pair(text) or all(starts_with_number([own]) for own in words[:2])
            if not (words and is_data):
                continue  # a title or column names
            values = numbers(words, path, line)
            if len(values) not in (2, 3):
                raise InputError(f"{path}, line {line}: expected two nodes and perhaps a weight.")
            if len(lines) > MAX_EDGES or (not lines and (values[0] > MAX_NODES or values[1] > MAX_EDGES)):
                raise InputError(f"{path}, line {line}: {_LIMITS}")
            cells.extend([*values, np.nan][:3])
            lines.append(line)
    return np.array(cells).reshape(-1, 3), np.array(lines)


def _starts_with_counts(rows: Array) -> bool:
    """Unless it plainly does not: a file that was cut short must not pass for a bare list."""
    (nodes, declared, weight), rest = rows[0], rows[1:]
    if not np.isnan(weight):
        return False
    holds_all = nodes >= rest[:, :2].max(initial=1)
    # Counts that fit only by chance leave most of the nodes out.
    counts_rest = declared == len(rest) and 2 * nodes > rest[:, :2].max(initial=0)
    return bool(holds_all or counts_rest or not np.isnan(rest[:, 2]).all())


def _node_count(path: Path, rows: Array, line: int) -> int:
    nodes, declared, weight = rows[0].tolist()
    if not np.isnan(weight) or nodes % 1 or declared % 1 or nodes < 1:
        raise InputError(f"{path}, line {line}: the first line must hold the numbers of nodes and of edges.")
    if declared != len(rows) - 1:
        raise InputError(
            f"{path} declares {declared:.0f} edges on its first line, but lists {len(rows) - 1}. "
            "If that line is an edge too, set problem.counts=false."
        )
    return int(nodes)

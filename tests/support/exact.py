"""Slow, obvious answers to test against."""

import itertools

import numpy as np
from scipy.fft import dctn, idctn
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow


def image_energy(x, y, alpha, sigma, cap=np.inf):
    x = x.astype(float)
    roughness = sum(np.minimum(np.diff(x, axis=axis) ** 2, cap).sum() for axis in (0, 1))
    return alpha * roughness + ((x - y) ** 2).sum() / (2 * sigma**2)


def real_minimiser(y, smoothing):
    """Of Σ (x - y)² + smoothing Σ (x_s - x_t)², which the cosine transform makes diagonal."""
    vertical, horizontal = (2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in y.shape)
    return idctn(dctn(y.astype(float), norm="ortho") / (1 + smoothing * (vertical[:, None] + horizontal)), norm="ortho")


def integer_minimiser(y, pair_weight, pixel_weight):
    """For whole weights. The energy is convex, so raising or lowering the best set by one until none gains is exact."""
    y = y.astype(np.int64)
    x = real_minimiser(y, pair_weight / pixel_weight).round().astype(np.int64)
    pixels = np.arange(y.size).reshape(y.shape)
    first = np.concatenate([pixels[:, :-1].ravel(), pixels[:-1].ravel()])
    second = np.concatenate([pixels[:, 1:].ravel(), pixels[1:].ravel()])
    source, sink = y.size, y.size + 1

    def energy(z):
        return pair_weight * ((z.flat[first] - z.flat[second]) ** 2).sum() + pixel_weight * ((z - y) ** 2).sum()

    def best_move(step):
        slope = 2 * pair_weight * step * (x.flat[first] - x.flat[second])
        cost = pixel_weight * (2 * step * (x - y).ravel() + 1)
        cost += (np.bincount(first, slope, y.size) - np.bincount(second, slope, y.size)).astype(np.int64)
        tails = np.concatenate([first, second, np.where(cost < 0, source, pixels.ravel())])
        heads = np.concatenate([second, first, np.where(cost < 0, pixels.ravel(), sink)])
        capacities = np.concatenate([np.full(2 * len(first), pair_weight), abs(cost)]).astype(np.int32)
        graph = csr_array((capacities, (tails.astype(np.int32), heads.astype(np.int32))), shape=(y.size + 2,) * 2)
        residual = graph - maximum_flow(graph, source, sink).flow
        moved = np.zeros(y.size + 2, np.int64)
        moved[breadth_first_order(residual > 0, source, return_predecessors=False)] = step
        return x + moved[: y.size].reshape(y.shape)

    while True:
        before = energy(x)
        for step in (1, -1):
            x = min(x, best_move(step), key=energy)
        if energy(x) == before:
            return x


def criterion(name, predictors, target):
    """BIC, AIC or adjusted R² of an ordinary least-squares fit with an intercept."""
    rows, k = predictors.shape
    design = np.column_stack([np.ones(rows), predictors])
    rss = ((target - design @ np.linalg.lstsq(design, target, rcond=None)[0]) ** 2).sum()
    return criterion_from(name, rss, ((target - target.mean()) ** 2).sum(), rows, k)


def criterion_from(name, rss, total, rows, k):
    if name == "adjusted_r2":
        return 1 - rss / total * (rows - 1) / (rows - k - 1)
    return rows * np.log(rss / rows) + (k + 1) * (np.log(rows) if name == "bic" else 2)


def route_length(matrix, route, closed=True):
    route = list(route)
    return sum(matrix[a][b] for a, b in itertools.pairwise(route + route[:1] * closed))


def shortest_route(matrix, closed=True):
    return min(route_length(matrix, route, closed) for route in itertools.permutations(range(len(matrix))))


def boltzmann(energies, temperature):
    weights = np.exp(-(np.asarray(energies, float) - np.min(energies)) / temperature)
    return weights / weights.sum()

"""The adaptive prior's weights: strong between pixels of a flat region, and weak across edges and texture."""

import numpy as np
from scipy.ndimage import gaussian_filter

from ...operators.runtime.compiling import Array, kernel

# These were fitted on photographs with noise of σ 10 and 25. The first two are in pixels.
FIRST_BLUR, NEIGHBOURHOOD = 0.65, 1.2
STRENGTH, FLAT, POWER = 0.4, 0.1, 0.75
ROUNDS, SWEEPS = 3, 10
UNIT = 64  # the weight that smooths as hard as the observation pulls


def adaptive_weights(observed: Array, sigma: float, strength: float) -> tuple[Array, Array]:
    """The weights, and the real picture that suits them. Each round judges the slopes from the last one's picture."""
    picture = gaussian_filter(observed.astype(np.float32), FIRST_BLUR)
    weights = np.zeros((*observed.shape, 2), np.uint16)
    for _ in range(ROUNDS):
        for axis, own in ((1, weights[:, :-1, 0]), (0, weights[:-1, :, 1])):
            slopes = gaussian_filter((np.diff(picture, axis=axis) / np.float32(sigma)) ** 2, NEIGHBOURHOOD)
            own[:] = np.rint(UNIT * STRENGTH / (FLAT**2 + slopes) ** POWER)
        _relax(picture, observed, weights, strength / UNIT)
    return weights.reshape(-1, 2), picture


@kernel
def _relax(picture: Array, observed: Array, weights: Array, scale: float) -> None:
    """Successive over-relaxation. The links past the border weigh nothing."""
    height, width = picture.shape
    for _ in range(SWEEPS):
        for row in range(height):
            for column in range(width):
                right, lower = min(column + 1, width - 1), min(row + 1, height - 1)
                a, b = scale * weights[row, column, 0], scale * weights[row, column - 1, 0]
                c, d = scale * weights[row, column, 1], scale * weights[row - 1, column, 1]
                total = a * picture[row, right] + c * picture[lower, column] + d * picture[row - 1, column]
                mean = (observed[row, column] + total + b * picture[row, column - 1]) / (1 + a + b + c + d)
                picture[row, column] += 1.5 * (mean - picture[row, column])

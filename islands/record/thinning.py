"""Which epochs a long run's curves keep."""

DENSE_EPOCHS = 128
ROWS_PER_DOUBLING = 64


def is_kept(epoch: int) -> bool:
    """Every epoch at first, then evenly spaced ones, as many in each doubling of the run."""
    return epoch < DENSE_EPOCHS or epoch % ((1 << epoch.bit_length() - 1) // ROWS_PER_DOUBLING) == 0

"""Which epochs a long run's curves keep."""

ROWS_PER_DOUBLING = 64


def is_kept(epoch: int, rows: int = ROWS_PER_DOUBLING) -> bool:
    """Every epoch at first, then `rows` evenly spaced ones in each doubling of the run."""
    return epoch < 2 * rows or epoch % ((1 << epoch.bit_length() - 1) // rows) == 0

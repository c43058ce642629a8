"""Rank-normalised split R-hat and effective sample size (Vehtari and others, 2021). Arrays are [chain, draw]."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...operators.runtime.compiling import Array

FEWEST_DRAWS = 8  # in a chain


class Diagnosis(NamedTuple):
    ess: float
    r_hat: float


def diagnose(draws: Array) -> Diagnosis:
    """NaN for a variable that never changes."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]]).astype(float)
    if (halves == halves[0, 0]).all():
        return Diagnosis(math.nan, math.nan)
    bulk = _normal_scores(halves)
    with np.errstate(invalid="ignore"):
        folded = _normal_scores(np.nan_to_num(abs(halves - np.median(halves))))
    return Diagnosis(_effective_size(bulk), max(_r_hat(bulk), _r_hat(folded)))


def _normal_scores(values: Array) -> Array:
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[which].reshape(values.shape)


def _variances(chains: Array) -> tuple[float, float]:
    """Within the chains, and over them all."""
    within, length = float(chains.var(axis=1, ddof=1).mean()), chains.shape[1]
    return within, within * (length - 1) / length + float(chains.mean(axis=1).var(ddof=1))


def _r_hat(chains: Array) -> float:
    within, overall = _variances(chains)
    return math.sqrt(overall / within) if within > 1e-20 else math.inf if overall > 1e-20 else 1.0


def _effective_size(chains: Array) -> float:
    (within, overall), length = _variances(chains), chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), padded := 2 << length.bit_length())
    covariances = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=0), padded)[:length] / length
    correlations = np.append(1.0, 1 - (within - covariances[1:]) / overall)
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1  # Geyer's initial monotone sequence
    return chains.size / max(float(time), 1 / math.log10(chains.size))

"""The image restoration problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Interval
from pydantic import InstanceOf

from ...operators.runtime.clock import Stopwatch
from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.spaces import Integer
from ..base import Problem
from ..files.data import Data
from ..files.text import existing, instance_name
from . import field, pictures
from .output import RESTORED, ImageOutput
from .tuning import ImageTuning


class ImageRestoration(Problem):
    """The picture at `path`, or a test card. `noise` first adds Gaussian noise from the seed `instance`."""

    unit, floor = "energy", 0.0
    energy = staticmethod(field.energy)
    tuning_class, output_class = ImageTuning, ImageOutput

    def __init__(
        self,
        path: Path | None = None,
        alpha: Annotated[float, Ge(0)] | None = None,
        sigma: Annotated[float, Gt(0)] | None = None,
        prior: Literal["adaptive", "quadratic", "truncated"] | None = None,
        edge: Annotated[float, Interval(ge=1, le=255)] | None = None,
        noise: Annotated[float, Gt(0)] | None = None,
        grey: bool = False,
        size: Annotated[int, Interval(ge=1, le=5000)] = 128,
        instance: Annotated[int, Ge(0)] = 0,
        data: InstanceOf[Data] | None = None,
    ) -> None:
        prior = prior or ("adaptive" if alpha is None else "quadratic")
        self.chosen = {"prior": prior}
        if edge and prior != "truncated":
            raise InputError("problem.edge has no effect without problem.prior=truncated.")
        if data:
            self.name, (self.observed, self.notes) = "picture", pictures.grey_in(data, grey)
        elif path:
            self.name, self.observed = instance_name(path), pictures.read_grey(existing(path), grey)
        else:
            self.name, self.observed, noise = f"shapes{size}", pictures.shapes(size), noise or 20.0
        self.clean = self.observed if noise else None
        if noise:
            noisy = self.observed + np.random.default_rng(instance).normal(0, noise, self.observed.shape)
            self.observed = noisy.round().clip(0, 255).astype(np.uint8)
        self.sigma = sigma or noise or pictures.estimate_sigma(self.observed)
        self.alpha, self.prior, self.edge = alpha, prior, edge
        self.space = Integer(0, 255, self.observed.size)
        self.space.dtype = np.uint8

    def prepare(self) -> None:
        alpha, cap, fidelity = self.alpha, field.NO_CAP, 1 / (2 * self.sigma**2)
        weights, self.first_guess, self.link_unit = np.zeros((0, 2), np.uint16), self.observed, 1
        if self.prior == "adaptive":
            with Stopwatch.running():
                from .adaptive import UNIT, adaptive_weights
            if alpha is None:  # a picture with little detail can be smoothed harder
                alpha = fidelity * max(1.0, pictures.estimate_alpha(self.observed, self.sigma) / fidelity) ** 0.5
            self.link_unit = UNIT
            weights, smooth = adaptive_weights(self.observed, self.sigma, alpha / fidelity)
            self.first_guess = smooth.round().clip(0, 255).astype(np.uint8)
        elif alpha is None:
            alpha = pictures.estimate_alpha(self.observed, self.sigma)
            if self.prior == "truncated":  # edges are spared, so the rest can be smoothed harder
                alpha *= 2.0
        if self.prior == "truncated":
            cap = min(round((self.edge or 1.8 * self.sigma) ** 2), field.NO_CAP - 1)
        links = field.neighbour_links(*self.observed.shape)
        self.field = field.Field(
            self.observed.ravel(), links, self.observed.shape[1], alpha / self.link_unit, fidelity, cap, weights
        )

    def identity(self) -> Any:
        return self.observed

    def resources(self) -> dict[str, Any]:
        return {"field": self.field}

    def construct(self, genes: Array, rng: Array) -> None:
        genes[:] = self.first_guess.ravel()

    def parts(self, role: str) -> Mapping[str, Any]:
        return {"moves": field.MOVES, "local_search": {"smooth": field.smooth}}.get(role, {})  # type: ignore[return-value]

    def solution(self, genes: Array) -> Any:
        return RESTORED

    def encode(self, solution: Any) -> Array:
        is_file = isinstance(solution, str | Path)
        return self.space.encode(pictures.read_grey(Path(solution), False) if is_file else solution)

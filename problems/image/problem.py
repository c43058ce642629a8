"""The image restoration problem."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Interval
from PIL import Image

from ...operators.compiling import Array
from ...operators.errors import InputError
from ...operators.spaces import Integer
from ..base import Outcome, Problem
from ..text import existing, instance_name
from . import field, pictures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESTORED = "restored.png"


class ImageRestoration(Problem):
    """The picture at `path`, or a test card. `noise` first adds Gaussian noise from the seed `instance`."""

    unit, algorithm, floor = "energy", "annealing", 0.0
    energy = staticmethod(field.energy)
    generated_by, solution_is_file = ("size",), True

    def __init__(
        self,
        path: Path | None = None,
        alpha: Annotated[float, Ge(0)] | None = None,
        sigma: Annotated[float, Gt(0)] | None = None,
        prior: Literal["quadratic", "truncated"] = "quadratic",
        edge: Annotated[float, Interval(ge=1, le=255)] | None = None,
        noise: Annotated[float, Gt(0)] | None = None,
        grey: bool = False,
        size: Annotated[int, Interval(ge=1, le=5000)] = 128,
        instance: Annotated[int, Ge(0)] = 0,
    ) -> None:
        if edge and prior == "quadratic":
            raise InputError("problem.edge has no effect without problem.prior=truncated.")
        self.name = instance_name(path) if path else f"shapes{size}"
        self.observed = pictures.read_grey(existing(path), grey) if path else pictures.shapes(size)
        noise = noise if path else noise or 20.0
        self.clean = self.observed if noise else None
        if noise:
            noisy = self.observed + np.random.default_rng(instance).normal(0, noise, self.observed.shape)
            self.observed = noisy.round().clip(0, 255).astype(np.uint8)
        self.sigma = sigma or noise or pictures.estimate_sigma(self.observed)
        self.alpha, self.prior, self.edge = alpha, prior, edge
        self.space = Integer(0, 255, self.observed.size)
        self.space.dtype = np.uint8

    def prepare(self) -> None:
        alpha, cap = self.alpha, field.NO_CAP
        if alpha is None:
            alpha = pictures.estimate_alpha(self.observed, self.sigma)
            if self.prior == "truncated":  # edges are spared, so the rest can be smoothed harder
                alpha *= 2.0
        if self.prior == "truncated":
            cap = min(round((self.edge or 1.8 * self.sigma) ** 2), field.NO_CAP - 1)
        links = field.neighbour_links(*self.observed.shape)
        fidelity = 1 / (2 * self.sigma**2)
        self.field = field.Field(self.observed.ravel(), links, self.observed.shape[1], float(alpha), fidelity, cap)

    def identity(self) -> Any:
        return self.observed

    def resources(self) -> dict[str, Any]:
        return {"field": self.field}

    def construct(self, genes: Array, rng: Array) -> None:
        genes[:] = self.observed.ravel()

    def parts(self, role: str) -> Mapping[str, Any]:
        return {"moves": field.MOVES, "local_search": {"smooth": field.smooth}}.get(role, {})  # type: ignore[return-value]

    def recipes(self, algorithm: str, horizon: int) -> list[dict[str, Any]]:
        if algorithm == "ga":
            mutation = {"name": "gaussian", "rate": 0.01, "sigma": 0.002}
            return [{"population": 6, "crossover": {"name": "k_point"}, "mutation": mutation, "local_search": "smooth"}]
        return [{"moves": {"name": "settle"}}]

    def islands(self, algorithm: str) -> int:
        """Chains on a large field all end alike, so one long chain beats two short ones."""
        return 1 if algorithm == "annealing" else super().islands(algorithm)

    def evaluation_seconds(self, algorithm: str) -> float:
        return 1e-6 + 1.5e-8 * self.space.size if algorithm == "ga" else 1.3e-8

    def horizon(self, algorithm: str) -> int:
        return 300 if algorithm == "ga" else 300 * self.space.size

    def temperatures(self, fixed_ladder: bool) -> tuple[float, float]:
        """Multiples of what one level costs a pixel at rest."""
        stiffness = 4 * self.field.alpha + self.field.fidelity
        return 0.35 * stiffness, 0.02 * stiffness

    def solution(self, genes: Array) -> Any:
        return RESTORED

    def encode(self, solution: Any) -> Array:
        is_file = isinstance(solution, str | Path)
        return self.space.encode(pictures.read_grey(Path(solution), False) if is_file else solution)

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        restored = genes.reshape(self.observed.shape)
        Image.fromarray(restored).save(folder / RESTORED)
        details: dict[str, Any] = {"alpha": self.field.alpha, "sigma": self.sigma}
        if self.prior == "truncated":
            details["edge"] = self.field.cap**0.5
        if self.clean is not None:
            details["psnr_before"] = pictures.psnr(self.observed, self.clean)
            details["psnr"] = pictures.psnr(restored, self.clean)
        return details

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        lines = [("model", f"{self.prior} prior, alpha {details['alpha']:.3g}, sigma {details['sigma']:.3g}")]
        if "psnr" in details:
            lines.append(("PSNR", f"{details['psnr']:.2f} dB, from {details['psnr_before']:.2f} dB"))
        return lines

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        figure.set_size_inches(11, 6)
        figure.set_layout_engine("constrained")
        panels = (("before", self.observed, "psnr_before"), ("after", outcome.genes, "psnr"))
        for axes, (label, pixels, key) in zip(figure.subplots(1, 2), panels, strict=True):
            axes.imshow(pixels.reshape(self.observed.shape), cmap="gray", vmin=0, vmax=255)
            axes.set_title(f"{label}: {outcome.details[key]:.2f} dB" if key in outcome.details else label)
            axes.set_axis_off()
        self.title(figure, outcome)

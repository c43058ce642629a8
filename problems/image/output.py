"""The restored picture, and how much it gained."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ...operators.runtime.compiling import Array
from ..output import Outcome, Output
from .pictures import psnr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .problem import ImageRestoration  # noqa: F401

RESTORED, UNCERTAINTY = "restored.png", "uncertainty.png"


class ImageOutput(Output["ImageRestoration"]):
    solution_is_file = shows_mean = True

    def write(self, genes: Array, folder: Path) -> dict[str, Any]:
        restored = genes.reshape(self.problem.observed.shape)
        Image.fromarray(restored).save(folder / RESTORED)
        details: dict[str, Any] = {
            "alpha": self.problem.field.alpha * self.problem.link_unit,
            "sigma": self.problem.sigma,
        }
        if self.problem.prior == "truncated":
            details["edge"] = self.problem.field.cap**0.5
        if self.problem.clean is not None:
            details["psnr_before"] = psnr(self.problem.observed, self.problem.clean)
            details["psnr"] = psnr(restored, self.problem.clean)
        return details

    def write_uncertainty(self, deviations: Array, folder: Path) -> dict[str, Any]:
        white = float(deviations.max()) or 1.0
        shades = (255 / white * deviations).round().astype(np.uint8)
        Image.fromarray(shades.reshape(self.problem.observed.shape)).save(folder / UNCERTAINTY)
        return {"uncertainty": {"mean": float(deviations.mean()), "white": white}}

    def variables(self, rows: Array, genes: Array) -> dict[str, Array]:
        places = (divmod(gene, self.problem.observed.shape[1]) for gene in genes.tolist())
        return {f"pixel_{row}_{column}": own for (row, column), own in zip(places, rows.T, strict=True)}

    def summary(self, details: Mapping[str, Any]) -> list[tuple[str, str]]:
        lines = [("model", f"{self.problem.prior} prior, alpha {details['alpha']:.3g}, sigma {details['sigma']:.3g}")]
        if "psnr" in details:
            lines.append(("PSNR", f"{details['psnr']:.2f} dB, from {details['psnr_before']:.2f} dB"))
        if spread := details.get("uncertainty"):
            about = f"{spread['mean']:.3g} levels on average; white in {UNCERTAINTY} is {spread['white']:.3g}"
            lines += [("restored", "the posterior mean"), ("uncertainty", about)]
        return lines

    def draw(self, figure: "Figure", outcome: Outcome) -> None:
        figure.set_size_inches(11, 6)
        figure.set_layout_engine("constrained")
        panels = (("before", self.problem.observed, "psnr_before"), ("after", outcome.genes, "psnr"))
        for axes, (label, pixels, key) in zip(figure.subplots(1, 2), panels, strict=True):
            axes.imshow(pixels.reshape(self.problem.observed.shape), cmap="gray", vmin=0, vmax=255)
            axes.set_title(f"{label}: {outcome.details[key]:.2f} dB" if key in outcome.details else label)
            axes.set_axis_off()

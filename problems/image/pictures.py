"""Reading grey pictures, and estimating their noise."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ...operators.runtime.compiling import Array
from ...operators.runtime.errors import InputError
from ...operators.spaces import MAX_GENES
from ..files.data import Data


def read_grey(path: Path, convert: bool) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            _refuse_unsupported(image, path)
            pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} is not a readable picture: {error}") from None
    if pixels[..., 3].min() < 255:
        raise InputError(f"{path} has transparent pixels. Flatten it first.")
    if not convert and (pixels[..., :3] != pixels[..., :1]).any():
        raise InputError(f"{path} is in colour. Set problem.grey=true to restore its grey version.")
    return np.array(Image.fromarray(pixels).convert("L"))


def grey_in(data: Data, convert: bool) -> tuple[Array, tuple[str, ...]]:
    """An array's levels, and a note on any change to them."""
    levels = data.arrays.get("values", np.zeros(0))
    if levels.ndim == 3 and levels.shape[2] == 3:
        if not convert and (levels != levels[..., :1]).any():
            raise InputError("problem.data is in colour. Set problem.grey=true to restore its grey version.")
        levels = levels @ [0.299, 0.587, 0.114]
    else:
        levels = data.matrix()
    if levels.size > MAX_GENES or not np.isfinite(levels).all():
        raise InputError(f"problem.data must hold finite levels, and at most {MAX_GENES:,} of them.")
    if levels.max() > 510 or levels.min() < -255 or (levels.max() < 3 and (abs(levels - levels.round()) > 1e-6).any()):
        raise InputError(
            f"problem.data runs from {levels.min():g} to {levels.max():g}. Scale it to levels of 0 to 255."
        )
    whole = levels.round().clip(0, 255).astype(np.uint8)
    return whole, () if np.allclose(whole, levels) else ("Rounded problem.data to whole levels from 0 to 255.",)


def _refuse_unsupported(image: Image.Image, path: Path) -> None:
    if image.width * image.height > MAX_GENES:
        raise InputError(f"{path} is {image.width}x{image.height}; the limit is {MAX_GENES:,} pixels.")
    # Pillow narrows 16-bit colour as it loads, so look at how the file stores it too.
    if image.mode[0] in "IF" or ";16" in str(getattr(image, "tile", "")):
        raise InputError(f"{path} has 16-bit or deeper levels; only 0 to 255 are restored. Convert it to 8 bits.")
    if getattr(image, "n_frames", 1) > 1:
        raise InputError(f"{path} holds several frames. Save the one to restore on its own.")


def shapes(size: int) -> Array:
    """A test card: discs and a bar on a gradient."""
    v, u = np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    card = 60 + 80 * u
    card[(u - 0.35) ** 2 + (v - 0.38) ** 2 < 0.06] = 210
    card[(u - 0.7) ** 2 + (v - 0.62) ** 2 < 0.03] = 40
    card[(abs(v - 0.86) < 0.04) & (abs(u - 0.4) < 0.3)] = 180
    return card.round().astype(np.uint8)


def estimate_sigma(picture: Array) -> float:
    """From the median size of the finest diagonal detail (Donoho and Johnstone, 1994), at least one level."""
    detail = np.diff(np.diff(picture.astype(np.int16), n=2, axis=0), n=2, axis=1)
    return max(1.0, float(np.median(np.abs(detail))) / 6 / 0.6745) if detail.size else 1.0


def estimate_alpha(picture: Array, sigma: float) -> float:
    """The quadratic prior's α with the least error by Stein's estimate, in the cosine basis where it is diagonal."""
    from scipy.fft import dctn

    power = dctn(picture.astype(float), norm="ortho") ** 2
    vertical, horizontal = (2 - 2 * np.cos(np.pi * np.arange(size) / size) for size in picture.shape)
    bins = (np.sqrt((vertical[:, None] + horizontal) / 8) * 500).astype(int).ravel()
    counts, power = np.bincount(bins), np.bincount(bins, power.ravel())
    smoothing = np.geomspace(0.01, 30, 60)
    kept = 1 / (1 + smoothing[:, None] * 8 * ((np.arange(len(counts)) + 0.5) / 500) ** 2)
    risk = ((1 - kept) ** 2 * power + 2 * sigma**2 * kept * counts).sum(axis=1)
    return float(smoothing[risk.argmin()] / (2 * sigma**2))


def psnr(picture: Array, clean: Array) -> float:
    error = np.mean((picture.astype(float) - clean) ** 2)
    return float(10 * np.log10(255**2 / max(error, 1e-10)))

"""Users' values in the form that JSON can hold."""

import math
import re
from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """What JSON can hold: arrays as lists, NaN as null, and other objects by their text."""
    if hasattr(value, "tolist") and not isinstance(value, type):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, bool | int | float | str | None):
        return value
    return getattr(value, "__name__", None) or re.sub(r" at 0x\w+", "", str(value))

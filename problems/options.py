"""The types of the settings that several problems share."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator


def _known_encoding(name: str) -> str:
    try:
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise ValueError("is not a known encoding; try cp1252 or utf-16") from None


def _as_names(value: Any) -> Any:
    return [str(name) for name in (value if isinstance(value, list | tuple) else [value])]


Encoding = Annotated[str, AfterValidator(_known_encoding)] | None
Decimal = Literal["point", "comma"] | None
Names = Annotated[list[str], BeforeValidator(_as_names)] | None

DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}

"""The types of the settings that several problems share."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}


def _known_encoding(name: str) -> str:
    try:
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise ValueError("is not a known encoding; try cp1252 or utf-16") from None


def _as_names(value: Any) -> Any:
    return [str(name) for name in (value if isinstance(value, list | tuple) else [value])]


def _separator_name(value: Any) -> Any:
    return next((name for name, mark in SEPARATORS.items() if mark == value), value)


Encoding = Annotated[str, AfterValidator(_known_encoding)] | None
Decimal = Literal["point", "comma"] | None
Separator = Annotated[Literal["comma", "semicolon", "tab", "bar", "space"], BeforeValidator(_separator_name)] | None
Name = Annotated[str, BeforeValidator(str)] | None
Names = Annotated[list[str], BeforeValidator(_as_names)] | None

"""Keeping credentials out of everything that is written or shown."""

import re
from typing import Any

# People leave slashes and spaces unescaped in passwords, so after a colon anything up to an @ goes.
_USER = re.compile(r"(?<=://)(?:[^\s/]*:(?:\S*|[^\d\n][^@\n]*)|[^\s/]*)@")
_SECRET_NAME = r"[\w.-]*(?:password|passwd|pwd|token|secret|key|signature|credential|odbc_connect)[\w.-]*|sig"
_SECRET = re.compile(rf"(?i)([?&;](?:{_SECRET_NAME})=)[^&;\s\"]+")


def redact(value: Any, prune: bool = False) -> Any:
    """Text, or a tree of it, without the credentials of any URI. `prune` also drops empty sections."""
    if isinstance(value, dict):
        return {key: own for key, item in value.items() if (own := redact(item, prune)) != {} or not prune}
    if isinstance(value, list):
        return [redact(item, prune) for item in value]
    if isinstance(value, str) and ("://" in value or "?" in value):
        return _USER.sub("", _SECRET.sub(r"\1hidden", value))
    return value

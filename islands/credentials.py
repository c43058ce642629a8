"""Keeping credentials out of everything that is written or shown."""

import re
from typing import Any

# People leave slashes, quotes and spaces unescaped in passwords, so all goes up to an @, unless a host comes first.
_USER = re.compile(r"(?<=://)(?!/|[\w-]+\.[\w.-]+/)(?:\S*|[^\s/]*:[^\d\n][^@\n]*)@")
_SECRET_WORD = r"password|passwd|pwd|token|secret|key|signature|(?<![a-z])sig|credential|odbc_connect"
_SECRET = re.compile(rf"(?i)([?&;][\w.-]*(?:{_SECRET_WORD})[\w.-]*=)[^&;\s\"]+")


def redact(value: Any, prune: bool = False) -> Any:
    """Text, or a tree of it, without the credentials of any URI. `prune` also drops empty sections."""
    if isinstance(value, dict):
        return {key: own for key, item in value.items() if (own := redact(item, prune)) != {} or not prune}
    if isinstance(value, list):
        return [redact(item, prune) for item in value]
    return _SECRET.sub(r"\1hidden", _USER.sub("", value)) if isinstance(value, str) else value

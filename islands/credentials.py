"""Keeping credentials out of everything that is written or shown."""

import re
from typing import Any

# People leave slashes, quotes and spaces unescaped in passwords, so all goes up to an @, unless a host comes first.
_USER = re.compile(r"(?<=://)(?!/|[\w-]+\.[\w.-]+/)(?:\S*|[^\s/]*:[^\d\n][^@\n]*)@")
_SECRET_WORD = r"password|passwd|pwd|token|secret|key|signature|(?<![a-z])sig|credential|odbc_connect"
_SECRET = re.compile(rf"(?i)([?&;][\w.-]*(?:{_SECRET_WORD})[\w.-]*=)[^&;\s\"]+")


SHORTEST_SECRET = 4  # anything shorter would match all over a message
WITHHELD: dict[str, str] = {}


def redact(value: Any) -> Any:
    """Text, or a tree of it, without the credentials of any URI."""
    if isinstance(value, dict):
        return {key: redact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact(item) for item in value]
    return _SECRET.sub(r"\1hidden", _USER.sub("", value)) if isinstance(value, str) else value


def withhold(secret: str, stand_in: str) -> None:
    if len(secret) >= SHORTEST_SECRET:
        WITHHELD[secret] = stand_in


def redact_message(text: str) -> str:
    """Also without the values that settings took from the environment, which an exception may quote."""
    for secret in sorted(WITHHELD, key=len, reverse=True):
        text = text.replace(secret, WITHHELD[secret])
    return redact(text)

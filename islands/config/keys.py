"""Every key, with its default and its meaning, for `islands keys` and for tab completion."""

from importlib.resources import files

_LINES = files("islands.conf").joinpath("keys.txt").read_text(encoding="utf-8").splitlines()[1:]
KEYS = {key: (default, meaning) for key, default, meaning in (line.split(" | ") for line in _LINES)}


def describe_keys(wanted: str = "") -> str:
    """Those whose name or meaning holds some text."""
    found = [(key, *entry) for key, entry in KEYS.items() if wanted.lower() in f"{key} {entry[1]}".lower()]
    return "\n".join(f"{key}\n    {meaning}\n    Default: {default}" for key, default, meaning in found)

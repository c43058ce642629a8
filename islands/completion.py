"""Tab completion, installed as Hydra's is: eval "$(islands -sc install=bash)"."""

import os

from .config.compose import LISTED, Composer
from .config.keys import KEYS
from .operators.runtime.errors import InputError

_BASH = "complete -o nospace -o default -C 'islands -sc query=bash' islands"
_SCRIPTS = {
    "install=bash": _BASH,
    "install=zsh": f"autoload -Uz bashcompinit && bashcompinit\n{_BASH}",
    "install=fish": "complete -c islands -a '(env COMP_LINE=(commandline -cp) islands -sc query=fish)'",
    "uninstall=bash": "complete -r islands",
    "uninstall=zsh": "compdef -d islands",
    "uninstall=fish": "complete -e -c islands",
}


def completion(composer: Composer, request: str) -> str:
    if request in _SCRIPTS:
        return _SCRIPTS[request]
    if request not in ("query=bash", "query=fish"):
        raise InputError(f"--shell-completion takes one of: {', '.join(_SCRIPTS)}.")
    line = os.environ.get("COMP_LINE", "")
    word = line[: int(os.environ.get("COMP_POINT", len(line)))].rpartition(" ")[2]
    key, equals, value = word.partition("=")
    if not equals:
        return "\n".join(f"{own}=" for own in sorted({*KEYS, *LISTED, "+experiment"}) if own.startswith(word))
    group = key.lstrip("+").replace(".", "/")
    start = f"{key}=" if request == "query=fish" else ""  # bash completes only what follows the sign
    return "\n".join(start + option for option in composer.options(group) if option.startswith(value))

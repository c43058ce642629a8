"""Hydra's own settings: those that have a meaning here, and a refusal by name for the others."""

from collections.abc import Sequence

from ..operators.runtime.errors import InputError
from .tree import Tree, flatten

_USED = ("hydra.run.dir", "hydra.sweep.dir", "hydra.mode", "hydra.job.name", "hydra.searchpath")
# These ask for what happens anyway.
_HARMLESS = {
    "hydra.job.chdir": ("false", "False"),
    "hydra.output_subdir": ("null",),
    "hydra/launcher": ("basic",),
    "hydra/job_logging": ("none", "disabled"),
    "hydra/hydra_logging": ("none", "disabled"),
}
_INSTEAD = {
    "hydra.launcher": "Jobs are launched on Ray: use cluster=slurm or cluster=remote.",
    "hydra.sweep.subdir": "Each job's folder is named from its settings, so that a sweep can be continued.",
    "hydra.job.chdir": "To give each call a folder of its own, use objective(..., workdir=True).",
    "hydra.job.env_set": "Export the variable before the command.",
}
_IN_FILES = ("hydra.launcher", "hydra.callbacks", "hydra.job.chdir", "hydra.job.env_set", "hydra.sweep.subdir")


def refusal(key: str) -> InputError:
    advice = next((text for start, text in _INSTEAD.items() if key.replace("/", ".").startswith(start)), "")
    return InputError(f"{key} is not supported. {advice}".strip())


def check_overrides(texts: Sequence[str]) -> None:
    for text in texts:
        key, _, value = text.lstrip("+~").partition("=")
        if not (key in _USED or value in _HARMLESS.get(key, ()) or key.replace("/", ".").startswith("hydra.sweeper")):
            raise refusal(key)


def check_files(chosen: Tree, usual: Tree) -> None:
    """Both are Hydra's own section: with the user's files, and without."""
    before = flatten(usual, "hydra.")
    for key, value in flatten(chosen, "hydra.").items():
        if value and value != before.get(key) and key.startswith(_IN_FILES):
            raise refusal(key.removesuffix("._target_"))


def check_mode(texts: Sequence[str], is_sweep: bool) -> None:
    """Refuse an override that only the other mode would use."""
    for text in texts:
        key = text.lstrip("+~").partition("=")[0]
        if is_sweep and key == "hydra.run.dir":
            raise InputError("hydra.run.dir has no effect on a sweep. Set hydra.sweep.dir, or output.")
        if not is_sweep and key.replace("/", ".").startswith("hydra.sweep"):
            raise InputError(f"{key} has no effect on a single run. Add -m for a sweep.")

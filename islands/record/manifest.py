"""run.json: what a run is, and how it stands."""

from typing import TypedDict

from ..config.tree import Tree


class Manifest(TypedDict, total=False):
    """A sweep's job has the part of it that is known before the run, as its labels."""

    format: int
    id: str
    versions: dict[str, str]  # of this package, Python and the main libraries

    # What it is, for comparing it with others.
    name: str
    instance: str
    sense: str
    algorithm: str
    islands: int
    problem: str  # a digest of the instance and the settings that define it
    seed: int
    digests: dict[str, str]
    given: Tree  # the config before its defaults were filled in
    groups: dict[str, str]  # the config groups that were chosen
    settings: Tree  # the values that were typed
    configuration: str
    sweep: str
    sweep_id: str
    true_is_broken: bool  # it began when a constraint could return True or False

    # How it stands.
    status: str  # running, finished, interrupted or failed
    planned: bool  # whether config.yaml is final, which it is not until any pilot run is over
    resumed: bool
    started: float
    ended: float
    seconds: float
    error: str | None
    events: list[str]

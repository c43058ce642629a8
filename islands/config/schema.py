"""Every setting, with its type and range. None stands for a default that depends on the problem."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from ..operators.runtime.errors import InputError, suggestion
from ..problems.registry import DEFAULT_PROBLEM, PROBLEMS
from .tree import Tree

# The settings that a resumed run may change. Files may move, as long as they hold the same.
CHANGEABLE: tuple[str, ...] = ("stop", "cluster", "tracking", "checkpoint", "pictures")
CHANGEABLE += ("problem.on_error", "problem.timeout", "problem.path", "problem.source")

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(ge=0, le=1)]
Islands = Annotated[int, Field(ge=1, le=4096)]


def is_changeable(key: str) -> bool:
    return key in CHANGEABLE or key.partition(".")[0] in CHANGEABLE


class NoEffectError(InputError):
    """A setting that the rest of the config would ignore."""

    def __init__(self, key: str, reason: str = "") -> None:
        super().__init__(f"{key} has no effect {reason}.")
        self.key = key


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False, ser_json_inf_nan="constants")

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        given = given if isinstance(given, Mapping | BaseModel) or "name" not in cls.model_fields else {"name": given}
        if not isinstance(given, Mapping):
            return given
        if cls.model_config["extra"] == "forbid" and (unknown := [key for key in given if key not in cls.model_fields]):
            key = str(unknown[0])
            raise PydanticCustomError("unknown_key", "", {"key": key, "hint": _hint(key, cls)})
        return {key: value for key, value in given.items() if value is not None}

    def given(self) -> Tree:
        return {key: value for key, value in self.model_dump(exclude_none=True).items() if value != {}}


class Part(Section):
    """An operator, or several, by name. Any other key is one of their options."""

    model_config = ConfigDict(extra="allow")
    name: str | list[str] | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in ([self.name] if isinstance(self.name, str) else self.name or []) if name != "none"]

    @property
    def options(self) -> Tree:
        return dict(self.model_extra or {})


class Algorithm(Section):
    """Any other key belongs to a method, which checks it."""

    model_config = ConfigDict(extra="allow")
    name: str | None = None
    groups: Annotated[list[dict[str, Any]], Field(min_length=1)] | None = None
    polish: bool | None = None


class Migration(Section):
    topology: str | list[tuple[int, int]] | None = None
    interval: Count | None = None
    size: Count | None = None
    emigrants: Literal["best", "random"] | None = None
    replace: Literal["worst", "random", "if_better", "emigrants"] | None = None


class Stop(Section):
    seconds: Positive | None = None
    evaluations: Annotated[int, Field(ge=1, le=10**18)] | None = None
    epochs: Count | None = None
    target: float | None = None
    gap: Annotated[float, Field(ge=0)] | None = None
    ess: Count | None = None
    patience: Count | None = None
    tolerance: Annotated[float, Field(ge=0)] | None = None

    @property
    def has_budget(self) -> bool:
        return bool(self.seconds or self.evaluations or self.epochs)


class Cluster(Section):
    name: Literal["local", "remote", "slurm", "inline"] = "local"
    workers: Count | None = None
    address: str | None = None
    resources: dict[str, Positive] | None = None
    wait: Positive | None = None
    nodes: Count | None = None
    cpus: Count | None = None
    partition: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    minutes: Annotated[int, Field(ge=2)] | None = None
    options: dict[str, str | int | bool] | None = None


class Tracking(Section):
    name: Literal["mlflow", "none"] = "mlflow"
    uri: str | None = None
    experiment: Annotated[str, Field(min_length=1, max_length=250, coerce_numbers_to_str=True)] | None = None


class Checkpoint(Section):
    seconds: Annotated[float, Field(ge=0)] = 10.0


class ProblemSettings(Section):
    """Any other key belongs to the chosen kind, which checks it."""

    model_config = ConfigDict(extra="allow")
    kind: str = DEFAULT_PROBLEM
    optimum: float | str | None = None
    on_error: Literal["stop", "skip"] | None = None
    timeout: Positive | None = None
    penalty: Positive | None = None
    log_evaluations: bool | None = None
    reference: list[float] | None = None
    front_size: Annotated[int, Field(ge=10, le=100_000)] | None = None


class Config(Section):
    problem: ProblemSettings = Field(default_factory=ProblemSettings)
    algorithm: Algorithm = Field(default_factory=Algorithm)
    islands: Islands | None = None
    parallel: Annotated[int, Field(ge=1, le=4096)] | Literal["all"] | None = None
    epoch: Count | None = None
    horizon: Annotated[int, Field(ge=1, le=10**18)] | None = None
    migration: Migration = Field(default_factory=Migration)
    stop: Stop = Field(default_factory=Stop)
    start: Any = None
    seed: Annotated[int, Field(ge=0)] = 0
    cluster: Cluster = Field(default_factory=Cluster)
    tracking: Tracking = Field(default_factory=Tracking)
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    pictures: bool | None = None
    output: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None


def _hint(key: str, section: type[Section]) -> str:
    """A key in the wrong section is as common as a mistyped one."""
    if section is Config and key == "average":
        return "It is for a sweep: add -m."
    if section is Config and key in ("path", "source", "params", "optimum"):
        return f"Did you mean problem.{key}?"
    if section is Config:
        if key in ("population", "selection", "crossover", "mutation", "elites", "moves", "schedule", "replicas"):
            return f"Did you mean algorithm.{key}?"
        for name in ("stop", "algorithm", "cluster", "migration"):
            if key in type(getattr(Config(), name)).model_fields:
                return f"Did you mean {name}.{key}?"
    return suggestion(key, section.model_fields)


@contextmanager
def explained(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        # Pydantic also puts the branches of a union in the location.
        path = [
            str(part) for part in first["loc"] if part not in ("str", "int", "float", "bool") and "[" not in str(part)
        ]
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] == "unknown_key":
            key, hint = first["ctx"]["key"], first["ctx"]["hint"]
            raise InputError(f"There is no setting {'.'.join(filter(None, [prefix, *path, key]))}. {hint}") from None
        if first["type"] == "model_type":
            message = "is a section: set one of its keys"
        key = ".".join(filter(None, [prefix, *path]))
        raise InputError(f"{key}={first['input']!r}: {message.removeprefix('Input ')}.") from None


def check_sections(tree: Tree) -> Config:
    """Everything but the keys that belong to a problem or a method, which are slow to import."""
    with explained():
        config = Config.model_validate(tree)
    if config.problem.kind not in PROBLEMS:
        raise InputError(f"problem.kind={config.problem.kind}: {suggestion(config.problem.kind, PROBLEMS)}")
    for section, keys, names in (
        ("cluster", ("address",), ("remote",)),
        ("cluster", ("workers", "resources", "wait"), ("local", "remote", "slurm")),
        ("cluster", ("nodes", "cpus", "partition", "minutes", "options"), ("slurm",)),
        ("tracking", ("uri", "experiment"), ("mlflow",)),
    ):
        chosen = getattr(config, section)
        for key in keys:
            if getattr(chosen, key) is not None and chosen.name not in names:
                raise NoEffectError(f"{section}.{key}", f"with {section}={chosen.name}")
    if config.stop.tolerance is not None and not config.stop.patience:
        raise NoEffectError("stop.tolerance", "without stop.patience")
    if config.stop.gap is not None and config.problem.optimum is None:
        raise InputError("stop.gap needs problem.optimum.")
    return config


def checked(key: str, value: Any, annotation: Any) -> Any:
    """A value for a parameter of a problem or a part, within the type and range that it declares."""
    with explained(key):
        return _adapter(annotation).validate_python(value)


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))

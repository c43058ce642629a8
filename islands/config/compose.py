"""Hydra composes the config groups; plain values are then set on the result.

Setting values here keeps a sweep to one composition for each choice of groups, and lets an
operator's or objective's own keys be set without a leading plus.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..credentials import redact
from ..operators.runtime.errors import InputError, suggestion
from ..problems.registry import PROBLEMS
from .environment import has_reference, resolve_all_but_environment
from .hydra_internals import config_loader, own_version_base
from .hydra_settings import check_files, check_overrides
from .tree import Tree, assign, flatten

# Groups that the primary config lists, and so need no plus.
LISTED = ("problem", "algorithm", "migration", "cluster", "tracking")


class Overrides(NamedTuple):
    groups: dict[str, str]
    values: Tree
    hydra: list[str]


@contextmanager
def hydra_errors() -> Iterator[None]:
    try:
        with own_version_base():
            yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        message = str(error).partition("\n\nConfig search path")[0]
        if missing := re.search(r"Could not find 'hydra/sweeper/(\w+)'", message):
            message = f"hydra/sweeper={missing[1]} is not installed. Its package is likely hydra-{missing[1]}-sweeper."
        raise InputError(redact(message)) from None


class Composer:
    """`hydra` holds the overrides of Hydra's own section."""

    def __init__(self, folder: str | None = None, name: str = "config", hydra: Sequence[str] = ()) -> None:
        if folder and not Path(folder).is_dir():
            raise InputError(f"--config-dir: there is no folder {folder}.")
        check_overrides(hydra)
        self.name, self.loader, self.hydra = name, config_loader(folder), list(hydra)
        self.started, self.is_multirun = datetime.now(), False
        self.allows_output = False  # beside Hydra's key for it, where the folder has been settled already
        self.has_own_files = bool(folder or hydra)
        self.parser = OverridesParser.create(self.loader)
        self.parse, self.options, self.base = cache(self._parse), cache(self._options), cache(self._base)

    def _options(self, group: str) -> list[str]:
        return [] if "." in group else self.loader.get_group_options(group)

    def _parse(self, text: str) -> Override:
        key, equals, value = text.partition("=")
        if not equals and not text.startswith("~"):
            raise InputError(
                f"'{redact(text)}' is not a setting. Write key=value, such as problem.path={redact(text)}."
            )
        # Paths and names may hold characters that Hydra's grammar wants quoted.
        quoted = ",".join("'" + item.replace("'", "\\'") + "'" for item in value.split(","))
        try:
            return self.parser.parse_override(text)
        except HydraException:
            if re.fullmatch(r"\[[^\[\]]*\]", value):
                quoted = "[" + quoted.replace("'[", "'", 1).removesuffix("]'") + "']"
            with hydra_errors():
                return self.parser.parse_override(text if re.match(r"\w+\(|[{'\"]", value) else f"{key}={quoted}")

    def split(self, texts: Sequence[str]) -> Overrides:
        found = Overrides({}, {}, [])
        for text in texts:
            override = self.parse(text)
            key = override.key_or_group
            if override.is_hydra_override():
                found.hydra.append(text)
            elif override.is_sweep_override():
                raise InputError(f"{redact(text)} gives several values. {_for_several(text)}")
            elif override.is_delete():
                found.values[key.replace("/", ".")] = None
            elif self.options(key) and isinstance(override.value(), str):
                found.groups[key] = str(override.value())
            else:
                found.values[key.replace("/", ".")] = override.value()
        return found

    def load(self, groups: dict[str, str]) -> DictConfig:
        texts = list(self.hydra)
        for group, option in self._apart_from_files(groups)[0]:
            if option not in self.options(group):
                raise InputError(f"{group}={option}: there is no such choice. {self._hint(group, option)}")
            texts.append(f"{'' if group.partition('/')[0] in LISTED else '+'}{group}={option}")
        with hydra_errors():
            return self.loader.load_configuration(self.name, texts, RunMode.RUN)

    def _apart_from_files(self, groups: dict[str, str]) -> tuple[tuple[tuple[str, str], ...], Tree]:
        """An algorithm or a problem needs no config file: its name alone makes its section."""
        named: Tree = {}
        if (name := groups.get("algorithm")) and name not in self.options("algorithm"):
            named["algorithm"] = {"name": name}
        if (kind := groups.get("problem")) in PROBLEMS and kind not in self.options("problem"):
            named["problem"] = {"kind": kind}
        return tuple(choice for choice in groups.items() if choice[0] not in named), named

    def _hint(self, group: str, option: str) -> str:
        if group == "problem":
            from ..problems.functions.landscapes import BIT_FUNCTIONS, LANDSCAPES

            if option.lower() in (*BIT_FUNCTIONS, *LANDSCAPES):
                return f"Write problem=function problem.name={option}."
        return suggestion(option, self.options(group))

    def _base(self, groups: tuple[tuple[str, str], ...]) -> tuple[Tree, Tree]:
        """The settings, and Hydra's own section."""
        tree: Any = OmegaConf.to_container(self.load(dict(groups)), enum_to_str=True)
        hydra = tree.pop("hydra")
        hydra["job"]["name"] = (
            hydra["job"]["name"] if hydra["job"]["name"] not in ("???", "UNKNOWN_NAME") else "islands"
        )
        if self.has_own_files:
            check_files(hydra, default_composer().base(())[1])
        return tree, hydra

    def hydra_section(self, groups: dict[str, str]) -> Tree:
        return self.base(self._apart_from_files(groups)[0])[1]

    def is_sweep(self, groups: dict[str, str]) -> bool:
        """Whether the command, or a chosen file such as a study, asks for a sweep."""
        return self.is_multirun or self.hydra_section(groups)["mode"] == "MULTIRUN"

    def compose(self, groups: dict[str, str], values: Tree) -> Tree:
        files, named = self._apart_from_files(groups)
        tree: Any = copy.deepcopy(self.base(files)[0])
        tree |= named | ({"algorithm": tree.get("algorithm", {}) | named["algorithm"]} if "algorithm" in named else {})
        for key, value in values.items():
            if value is not None or key not in ("problem", "problem.kind"):  # or the default problem would be solved
                assign(tree, key, copy.deepcopy(value))
        if tree.get("average", True) is None:
            del tree["average"]
        hydra, mode = self.base(files)[1], "sweep" if self.is_sweep(groups) else "run"
        if self.has_own_files and hydra[mode]["dir"] != default_composer().base(())[1][mode]["dir"]:
            if tree.get("output") not in (None, hydra[mode]["dir"]) and not self.allows_output:
                raise InputError(f"output and hydra.{mode}.dir both name the folder. Leave one out.")
            tree["output"] = tree.get("output") or hydra[mode]["dir"]
        if "${" not in (text := repr(tree)):
            return tree
        if found := re.search(r"\$\{hydra[:.](job\.(num|id)|runtime\.output_dir)\}", text):
            raise InputError(f"{found[0]} is not supported: a job is known by its settings, so that a sweep can grow.")
        typed = sorted(f"{key}={value}" for key, value in redact(groups | values).items() if "${" not in str(value))
        hydra = hydra | {"job": hydra["job"] | {"override_dirname": ",".join(typed)}}
        tree = self._with_hydras_resolvers(tree | ({"hydra": hydra} if "hydra" in text else {}))
        return {key: value for key, value in resolve_all_but_environment(tree, apart="hydra").items() if key != "hydra"}

    def _with_hydras_resolvers(self, value: Any) -> Any:
        """They read globals that only Hydra's own launcher sets, and all the jobs of a sweep must see one time."""
        if isinstance(value, dict):
            return {key: self._with_hydras_resolvers(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._with_hydras_resolvers, value))
        if not has_reference(value):
            return value
        value = re.sub(r"\$\{now:([^{}]*)\}", lambda found: self.started.strftime(found[1]), value)
        return value.replace("${hydra:", "${hydra.")

    def changes(self, groups: dict[str, str], values: Tree) -> Tree:
        """What some overrides set, by dotted key, leaving out the defaults."""
        if not groups:
            return values
        chosen, usual = flatten(self.compose(groups, {})), flatten(self.compose({}, {}))
        sections = tuple(f"{group.replace('/', '.')}." for group in groups)
        return {
            key: value for key, value in chosen.items() if key.startswith(sections) or usual.get(key) != value
        } | values


def _for_several(text: str) -> str:
    if re.search(r"=\d{1,3}(,000)+$", text):
        return f"For one number, write {text.replace(',', '')}."
    return "Add -m to sweep over them, or write a list as [a,b]."


@cache
def default_composer() -> Composer:
    return Composer()


def describe_composition(composer: Composer, chosen: Overrides, topic: str) -> str:
    """What Hydra's --info tells: where configs are looked for, which were used, and the plugins."""
    choices = composer.hydra_section(chosen.groups)["runtime"]["choices"]
    parts = {
        "searchpath": [f"{source.provider}: {source.full_path()}" for source in composer.loader.get_sources()],
        "defaults": [f"{group}: {option}" for group, option in reversed(choices.items()) if option],
        "plugins": [plugin.__name__ for plugin in Plugins.instance().discover()],
    }
    wanted = [name for name in parts if topic == "all" or topic.startswith(name)]
    return "\n".join(line for name in wanted for line in (f"# {name}", *(f"#   {own}" for own in parts[name])))

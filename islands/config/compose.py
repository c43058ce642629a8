"""Hydra composes the config groups; plain values are then set on the result.

Setting values here keeps a sweep to one composition for each choice of groups, and lets an
operator's or objective's own keys be set without a leading plus.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..credentials import redact
from ..operators.runtime.errors import InputError, suggestion
from ..problems.registry import PROBLEMS
from .environment import resolve_all_but_environment
from .hydra_internals import config_loader, own_version_base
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
    def __init__(self, folder: str | None = None, name: str = "config") -> None:
        if folder and not Path(folder).is_dir():
            raise InputError(f"--config-dir: there is no folder {folder}.")
        self.name, self.loader = name, config_loader(folder)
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

    def load(self, groups: dict[str, str], hydra: Sequence[str] = ()) -> DictConfig:
        texts = list(hydra)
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

    def _base(self, groups: tuple[tuple[str, str], ...]) -> tuple[Any, bool]:
        config = self.load(dict(groups))
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return OmegaConf.to_container(own), config.hydra.mode == RunMode.MULTIRUN

    def is_sweep(self, groups: dict[str, str]) -> bool:
        """Whether a chosen file, such as a study, asks for a sweep by itself."""
        return self.base(self._apart_from_files(groups)[0])[1]

    def compose(self, groups: dict[str, str], values: Tree) -> Tree:
        files, named = self._apart_from_files(groups)
        tree: Any = copy.deepcopy(self.base(files)[0])
        tree |= named | ({"algorithm": tree.get("algorithm", {}) | named["algorithm"]} if "algorithm" in named else {})
        for key, value in values.items():
            if value is not None or key not in ("problem", "problem.kind"):  # or the default problem would be solved
                assign(tree, key, copy.deepcopy(value))
        return resolve_all_but_environment(tree)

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

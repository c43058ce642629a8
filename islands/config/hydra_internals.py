"""All that relies on the private parts of Hydra and OmegaConf."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.types import HydraContext

_HYDRA_LOCK = threading.RLock()  # Hydra keeps its state in globals


@contextmanager
def own_version_base() -> Iterator[None]:
    """Leaves that of a caller's own Hydra as it was."""
    with _HYDRA_LOCK:
        before = copy.copy(Singleton._instances.get(version.VersionBase))
        version.setbase("1.3")
        try:
            yield
        finally:
            Singleton._instances.pop(version.VersionBase)
            if before is not None:
                Singleton._instances[version.VersionBase] = before


def config_loader(folder: str | None) -> ConfigLoaderImpl:
    """For our configs, and those in a user's folder, which win."""
    with _HYDRA_LOCK:
        Plugins.instance()  # registers the sources that a search path can use
    search_path = create_config_search_path("pkg://islands.conf")
    if folder:
        search_path.prepend("user", f"file://{Path(folder).resolve()}")
    return ConfigLoaderImpl(search_path)


def combinations(overrides: list[Any]) -> list[list[str]]:
    from hydra._internal.core_plugins.basic_sweeper import BasicSweeper

    return BasicSweeper.split_arguments(overrides, None)[0]


def sweeper_with(launcher: Any, loader: ConfigLoaderImpl, config: Any, task: Callable[..., Any]) -> Any:
    """Hydra loads launchers only from a top-level hydra_plugins package, which the wheel does not install."""
    from unittest import mock

    from hydra._internal.callbacks import Callbacks

    with mock.patch.object(Plugins.instance(), "instantiate_launcher", return_value=launcher):
        context = HydraContext(loader, Callbacks(config))
        return Plugins.instance().instantiate_sweeper(hydra_context=context, task_function=task, config=config)


def root_of(node: Any) -> Any:
    return node._get_root()

"""All that relies on Ray's private parts: starting it quietly on this machine, and stopping it quickly."""

import atexit
import itertools
import logging
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

DIRECT_BYTES = 2**22  # migrants up to this size travel with the call, which beats the object store


def session_folder() -> str:
    """Where the Ray that this process is on keeps its logs and sockets."""
    return sys.modules["ray"]._private.worker._global_node.get_session_dir_path()


@contextmanager
def handlers_kept() -> Iterator[None]:
    """Ray would replace the handlers for SIGTERM and for uncaught exceptions."""
    from unittest import mock

    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")
    logging.getLogger("ray._private.worker").addFilter(lambda record: "SIGTERM handler" not in str(record.msg))
    hook = sys.excepthook
    try:
        with mock.patch("ray._private.utils.set_sigterm_handler"):
            yield
    finally:
        sys.excepthook = hook


@contextmanager
def _without_servers() -> Iterator[None]:
    """The API server asks cloud metadata addresses who hosts it, and no setting turns that off.

    The monitor is the autoscaler, which has nothing to do on a fixed set of machines.
    """
    from unittest import mock

    from ray._private import node

    with mock.patch.multiple(node.Node, start_api_server=mock.DEFAULT, start_monitor=mock.DEFAULT):
        yield


def run_node(options: list[str]) -> None:
    """`ray start`, until this process is told to end."""
    from ray.scripts.scripts import start

    with _without_servers(), open(os.devnull, "w") as quiet, redirect_stdout(quiet):
        start([*options, f"--object-store-memory={_store_bytes()}", "--block", "--disable-usage-stats"])


def start_embedded() -> Any:
    import ray
    from ray._private import ray_constants, utils

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before the variable was set
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else sys.maxsize  # Ray ignores it
    with _without_servers():
        ray.init(
            "local",
            num_cpus=min(allowed, utils.get_num_cpus()),
            include_dashboard=False,
            logging_level=logging.ERROR,
            configure_logging=False,
            object_store_memory=_store_bytes(),
            _system_config={"max_direct_call_object_size": DIRECT_BYTES},
        )
    atexit.register(_stop_embedded, ray, ray._private.worker._global_node, os.getpid())
    return ray


def _stop_embedded(ray: Any, node: Any, owner: int) -> None:
    """It holds nothing worth saving, and its polite shutdown takes two seconds and can leave agents behind."""
    from unittest import mock

    import psutil  # Ray ships it

    if os.getpid() != owner or ray._private.worker._global_node is not node:
        return
    processes, folder = [], Path(session_folder())
    for info in itertools.chain(*node.all_processes.values()):
        with suppress(psutil.Error):
            processes += psutil.Process(info.process.pid).children(recursive=True)
    kill_all = node.kill_all_processes
    with mock.patch.object(
        node, "kill_all_processes", lambda **options: kill_all(**options | {"allow_graceful": False})
    ):
        ray.shutdown()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    if (latest := folder.with_name("session_latest")).resolve() == folder.resolve():
        latest.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)


def _store_bytes() -> int:
    """Room for an instance's data, rather than Ray's third of the machine, so that many runs can share one."""
    return min(2**31, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 8)

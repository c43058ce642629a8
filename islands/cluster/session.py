"""Starting or joining Ray, with no listener beyond loopback and no call to the outside."""

import atexit
import itertools
import logging
import os
import secrets
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..config.schema import Cluster
from ..credentials import redact
from ..operators.errors import InputError, IslandsError

JOIN_SECONDS = 20
DIRECT_BYTES = 2**22  # migrants up to this size travel with the call, which beats the object store

_STARTED: dict[str, tuple[str, str | None]] = {}  # the settings that each connection was made for


def start_ray(settings: Cluster) -> Any:
    """Returns the `ray` module, connected. A Ray that is already running is used as it is."""
    running = sys.modules.get("ray")
    wanted = settings.name, settings.address
    if running and running.is_initialized():
        if _STARTED.get(running.get_runtime_context().gcs_address, wanted) != wanted:
            raise InputError("cluster: an earlier run put this process on another Ray. Use a new process for this one.")
        return running
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    with _handlers_kept():
        ray = _join(settings) if settings.name == "remote" else _embed(settings)
    _STARTED[ray.get_runtime_context().gcs_address] = wanted
    return ray


def session_folder() -> str:
    """Where the Ray that this process is on keeps its logs and sockets."""
    return sys.modules["ray"]._private.worker._global_node.get_session_dir_path()


@contextmanager
def _handlers_kept() -> Iterator[None]:
    """Ray replaces the handlers for SIGTERM and for uncaught exceptions."""
    handler, hook = signal.getsignal(signal.SIGTERM), sys.excepthook
    try:
        yield
    finally:
        sys.excepthook = hook
        if threading.current_thread() is threading.main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)


def _embed(settings: Cluster) -> Any:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every listener on 127.0.0.1
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes one in the home folder
    from unittest import mock

    import ray
    from ray._private import node, ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before the variable was set
    # The API server asks cloud metadata addresses who hosts it, and no setting turns that off.
    # The monitor is the autoscaler, which has nothing to do on one machine.
    with mock.patch.multiple(node.Node, start_api_server=mock.DEFAULT, start_monitor=mock.DEFAULT):
        ray.init(
            "local",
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


def _join(settings: Cluster) -> Any:
    address = settings.address or os.environ.get("RAY_ADDRESS")
    if not address:
        raise InputError("cluster=remote needs cluster.address=HOST:PORT, or RAY_ADDRESS.")
    if address != "auto":
        _check_reachable(address)
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "5")
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
    import ray

    failures: list[Exception] = []

    def connect() -> None:
        logging.getLogger("ray._private.worker").addFilter(lambda record: "SIGTERM handler" not in str(record.msg))
        try:
            ray.init(address, logging_level=logging.ERROR, configure_logging=False)
        except Exception as error:
            failures.append(error)

    # Ray can retry for minutes, and cannot be told not to.
    attempt = threading.Thread(target=connect, daemon=True)
    attempt.start()
    attempt.join(JOIN_SECONDS)
    if failures or attempt.is_alive():
        cause = str(failures[0]).strip()[:400] if failures else f"no answer within {JOIN_SECONDS} s"
        raise IslandsError(
            redact(f"Cannot join the Ray cluster at {address}: {cause}\n")
            + "Check that this machine is one of its nodes, and that RAY_AUTH_TOKEN is the cluster's token."
        )
    return ray


def _check_reachable(address: str) -> None:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("write it as HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise IslandsError(redact(f"Cannot reach a Ray cluster at {address}: {error}.")) from None

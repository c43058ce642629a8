"""Starting or joining Ray, with no listener beyond loopback and no call to the outside."""

import atexit
import itertools
import logging
import os
import secrets
import shutil
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..config.schema import Cluster
from ..credentials import redact
from ..operators.errors import InputError, IslandsError

JOIN_SECONDS = 20
DIRECT_BYTES = 2**22  # migrants up to this size travel with the call, which beats the object store

_STARTED: dict[str, tuple[str, str | None, int]] = {}  # the settings, and the process, that made each connection
_STARTING = threading.Lock()


def start_ray(settings: Cluster) -> Any:
    """Returns the `ray` module, connected. A Ray that is already running is used as it is."""
    with _STARTING:
        running, wanted = sys.modules.get("ray"), (settings.name, settings.address, os.getpid())
        if running and running.is_initialized():
            if _STARTED.get(running.get_runtime_context().gcs_address, wanted) != wanted:
                raise InputError(
                    "cluster: an earlier run put this process, or the one that it was forked from, on another Ray. "
                    "Use a newly started process for this one, or cluster=inline."
                )
            return running
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
        if settings.name == "remote":
            os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "5")
            os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
        else:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every listener on 127.0.0.1
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes one in the home folder
        with _handlers_kept():
            ray = _join(settings) if settings.name == "remote" else _in_lasting_thread(_embed).result()
        _STARTED[ray.get_runtime_context().gcs_address] = wanted
        return ray


def _in_lasting_thread(start: Callable[[], Any]) -> Future[Any]:
    """Ray's processes die with the thread that started them, which may be one of the caller's short-lived ones."""
    outcome: Future[Any] = Future()

    def start_and_stay() -> None:
        try:
            outcome.set_result(start())
        except BaseException as error:
            outcome.set_exception(error)
        else:
            threading.Event().wait()

    threading.Thread(target=start_and_stay, daemon=True).start()
    return outcome


def session_folder() -> str:
    """Where the Ray that this process is on keeps its logs and sockets."""
    return sys.modules["ray"]._private.worker._global_node.get_session_dir_path()


@contextmanager
def _handlers_kept() -> Iterator[None]:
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


def _embed() -> Any:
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
    import ray

    try:  # Ray can retry for minutes, and cannot be told not to
        _in_lasting_thread(lambda: ray.init(address, logging_level=logging.ERROR, configure_logging=False)).result(
            JOIN_SECONDS
        )
    except Exception as error:
        cause = str(error).strip()[:400] or f"no answer within {JOIN_SECONDS} s"
        raise IslandsError(
            redact(f"Cannot join the Ray cluster at {address}: {cause}\n")
            + "Check that this machine is one of its nodes, and that RAY_AUTH_TOKEN is the cluster's token."
        ) from None
    return ray


def _check_reachable(address: str) -> None:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("write it as HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise IslandsError(redact(f"Cannot reach a Ray cluster at {address}: {error}.")) from None

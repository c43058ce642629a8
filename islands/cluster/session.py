"""Starting or joining Ray, with no listener beyond loopback and no call to the outside."""

import logging
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from ..config.schema import Cluster
from ..credentials import redact
from ..operators.runtime.errors import InputError, IslandsError
from .ray_internals import handlers_kept, start_embedded
from .slurm import must_submit

JOIN_SECONDS = 20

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
        if must_submit(settings):
            raise InputError(
                "cluster=slurm submits a command. Use the islands command, with problem.source=file.py:name."
            )
        if settings.name != "local":
            os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "5")
            os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
        else:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # keeps every listener on 127.0.0.1
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray writes one in the home folder
        with handlers_kept():
            ray = _join(settings) if settings.name != "local" else _in_lasting_thread(start_embedded).result()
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

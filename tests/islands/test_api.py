import subprocess
import sys

import pytest

import islands

PROGRAM = """
import logging, os, signal, sys
import hydra, mlflow, psutil
from hydra.core.global_hydra import GlobalHydra
import islands

@islands.objective(islands.Real(-5, 5, size=3))
def cost(x):
    return (x**2).sum()

def state():
    root = logging.getLogger()
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    tracking = mlflow.get_tracking_uri(), mlflow.active_run().info.run_id
    own_hydra = GlobalHydra.instance().hydra, hydra.version.getbase()
    return os.getcwd(), root.level, list(root.handlers), own_hydra, tracking, handlers, sys.excepthook

def ray_processes():
    return {child.pid for child in psutil.Process().children() if child.name() in ("raylet", "gcs_server")}

mlflow.set_tracking_uri("sqlite:///mine.db")
with mlflow.start_run() as own, hydra.initialize(version_base="1.2"):
    before = state()
    first = islands.optimize(cost, stop={"evaluations": 2000}, pictures=False)
    started = ray_processes()
    second = islands.optimize(cost, algorithm="tempering", stop={"evaluations": 2000}, pictures=False)
    assert state() == before
    assert len(started) == 2 and ray_processes() == started
    assert not mlflow.get_run(own.info.run_id).data.metrics
assert first.mlflow["run_id"] != second.mlflow["run_id"] and first.best < 0.01

fields = ["cmdline", "net_connections"]  # each is None for a worker that has just ended
family = {os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))}
found = [process.info for process in psutil.process_iter(fields) if process.pid in family]
# The API server would call cloud metadata addresses.
assert not any("dashboard.py" in word for process in found for word in process["cmdline"] or ())
connections = [connection for process in found for connection in process["net_connections"] or ()]
assert len(connections) > 5
for connection in connections:
    for end in filter(None, (connection.laddr, connection.raddr)):
        assert end.ip.removeprefix("::ffff:") in ("127.0.0.1", "::1"), connection
"""


def test_optimize_leaves_the_caller_as_it_was_and_stays_on_loopback(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_decorated_function_is_still_callable():
    @islands.objective(islands.Real(0, 1))
    def double(x, factor=2):
        """Twice x."""
        return factor * x

    assert (double(4), double(4, factor=3), double.__name__, double.__doc__) == (8, 12, "double", "Twice x.")


def test_mistakes_in_python_are_explained(run):
    objective = islands.objective(islands.Real(0, 1))(lambda x, weight=1: x)
    with pytest.raises(islands.InputError, match="Decorate it"):
        run(lambda x: x)
    with pytest.raises(islands.InputError, match="Did you mean weight"):
        run(objective, params={"wieght": 2})
    with pytest.raises(islands.InputError, match="Did you mean seed"):
        run(objective, sed=1)
    with pytest.raises(islands.InputError, match="Numba cannot compile"):
        run(islands.objective(islands.Real(0, 1, size=2), compiled=True)(lambda x: open(x)))  # noqa: SIM115


def test_a_python_run_is_resumed_with_its_objective(run):
    def make(offset):
        return islands.objective(islands.Real(-5, 5, size=3))(lambda x: ((x - offset) ** 2).sum())

    first = run(make(1), algorithm="ga", stop={"evaluations": 300})
    with pytest.raises(islands.InputError, match="Pass it again"):
        islands.resume(first.folder)
    with pytest.raises(islands.InputError, match="has changed"):
        islands.resume(first.folder, make(2))
    longer = islands.resume(first.folder, make(1), stop={"evaluations": 900})
    assert longer.evaluations == 900
    assert longer.best < first.best

"""Joining real clusters."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import faults
import pytest
from helpers import COMMAND, QUICK, cli, command, last_epoch, outcome, result_in, spawn, wait_for
from servers import SERVER_ENVIRONMENT, free_port, mlflow_server_command

from islands.operators.runtime.numba_internals import cache_folder

HEAD, NODE = "10.77.0.1", "10.77.0.2"


def test_an_unreachable_address():
    done = command("cluster=remote", f"cluster.address=127.0.0.1:{free_port()}", "tracking=none")
    assert (done.returncode, "Cannot reach a Ray cluster" in done.stderr) == (1, True)


def test_a_wrong_token_an_impossible_request_and_a_node_that_joins_later():
    with faults.local_cluster(nodes=1) as cluster:
        remote = ["cluster=remote", "tracking=none"]
        environment = cluster.environment | {"RAY_ADDRESS": cluster.address}
        stranger = spawn(*remote, env=environment | {"RAY_AUTH_TOKEN": "wrong"})
        greedy = spawn(*remote, "cluster.resources.GPU=8", "cluster.wait=8", env=environment)
        assert "RAY_AUTH_TOKEN" in stranger.communicate(timeout=90)[1]
        assert "can give a worker 1 CPU, 8 GPU" in greedy.communicate(timeout=90)[1]
        assert stranger.returncode == greedy.returncode == 1

        driver = spawn("problem=maxcut", "stop.seconds=300", *remote, "output=out", env=environment)
        wait_for(lambda: last_epoch("out") > 1)
        cluster.add_node()
        assert any("2 workers" in line for line in driver.stderr)
        driver.terminate()
        driver.communicate(timeout=60)


OBJECTIVE = """
import os, islands, early

@islands.objective(islands.Integer(0, 9, size=4))
def cost(x):
    import late
    assert os.path.exists(__file__) == (os.environ.get("HOST") != "node")
    return early.distance(x) + late.BONUS
"""


class Hosts:
    """Two network namespaces joined by one link, with no route anywhere else."""

    def __init__(self, stack, folder):
        self.stack, self.names = stack, {role: f"islands-{role}-{os.getpid()}" for role in ("head", "node")}
        for name in self.names.values():
            subprocess.run(["ip", "netns", "add", name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", name])
        head, node = self.names.values()
        subprocess.run(f"ip link add link0 netns {head} type veth peer name link0 netns {node}".split(), check=True)
        for name, address in ((head, HEAD), (node, NODE)):
            for words in (f"addr add {address}/24 dev link0", "link set link0 up", "link set lo up"):
                subprocess.run(["ip", "-n", name, *words.split()], check=True)
        (home := folder / "home").mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # with it, Ray does not ask who hosts it
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("RAY_")}
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
        cache = {"ISLANDS_CACHE_DIR": str(cache_folder())}
        self.environment = inherited | token | quiet | cache | SERVER_ENVIRONMENT | {"HOME": str(home)}
        self.environment["RAY_TMPDIR"] = stack.enter_context(TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))

    def start(self, role, words, before="true", **options):
        inside = [
            "ip",
            "netns",
            "exec",
            self.names[role],
            "bash",
            "-c",
            f'{before} && exec "$@"',
            "-",
            *map(str, words),
        ]
        process = subprocess.Popen(inside, env=self.environment | {"HOST": role}, text=True, **options)
        self.stack.callback(process.wait)
        self.stack.callback(faults.kill_tree, process.pid)
        return process

    def serve(self, role, words, before="true"):
        return self.start(role, words, before, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd="/")

    def run(self, words):
        process = self.start("head", words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return process.communicate(timeout=300)[0], process.returncode

    def wait_for_port(self, host, port):
        wait_for(lambda: self.run(["bash", "-c", f"</dev/tcp/{host}/{port}"])[1] == 0)


def can_make_hosts():
    return (
        os.geteuid() == 0
        and shutil.which("ip")
        and not subprocess.run(["unshare", "--net", "--mount", "true"]).returncode
    )


@pytest.mark.skipif(not can_make_hosts(), reason="network namespaces need root and iproute2")
def test_hosts_that_share_no_disk_with_a_real_mlflow_server(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    Path("my.py").write_text(OBJECTIVE)
    Path("early.py").write_text("def distance(x):\n    return abs(x - 4).sum()\n")
    Path("late.py").write_text("BONUS = 7\n")
    Path("g.txt").write_text("5 4\n1 2 1\n2 3 2\n3 1 4\n4 5 -1\n")
    ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--object-store-memory=134217728"]
    join = [*ray, f"--address={HEAD}:6379", f"--node-ip-address={NODE}", "--num-cpus=2"]
    remote = ["cluster=remote", f"cluster.address={HEAD}:6379", f"tracking.uri=http://{NODE}:5000", "pictures=false"]
    with ExitStack() as stack:
        hosts = Hosts(stack, tmp_path)
        hosts.serve("head", [*ray, "--head", f"--node-ip-address={HEAD}", "--num-cpus=0", "--include-dashboard=false"])
        hosts.serve("node", mlflow_server_command(tmp_path, NODE, 5000))
        hosts.wait_for_port(HEAD, 6379)
        node = hosts.serve("node", join, f"mount -t tmpfs none {project}")
        hosts.wait_for_port(NODE, 5000)

        custom = ["problem=custom", "problem.source=my.py:cost", "stop.evaluations=2000"]
        for words in (
            [*custom, "output=one"],
            ["-m", "problem=maxcut", "problem.path=g.txt", "seed=1,2,3", "output=study"],
        ):
            shown, code = hosts.run([*COMMAND, *words, *remote])
            assert (code, "incomplete" in shown) == (0, False), shown
        assert result_in("one")["best"] == 7
        assert [result_in(path.parent)["best"] for path in project.glob("study/*/result.json")] == [6] * 3
        assert len(list(tmp_path.glob("artifacts/**/result.json"))) == 4
        assert cli(*custom, *QUICK, "output=local") == 0
        assert outcome("one") == outcome("local")

        faults.kill_tree(node.pid)
        (shadow := tmp_path / "shadow" / "islands").mkdir(parents=True)
        (shadow / "__init__.py").write_text("raise ModuleNotFoundError(\"No module named 'islands'\")")
        hosts.serve("node", [*join, '--resources={"bare": 2}'], f"export PYTHONPATH={shadow.parent}")
        shown, code = hosts.run([*COMMAND, *remote, "cluster.resources.bare=1"])
        assert (code, "Install islands" in shown) == (1, True), shown


def test_a_run_waits_for_its_first_node():
    with faults.local_cluster(nodes=0) as cluster:
        words = ["problem=maxcut", "stop.epochs=2", "tracking=none", "pictures=false", "output=out"]
        driver = spawn(*words, *cluster.words, env=cluster.environment)
        next(line for line in driver.stderr if "Waiting up to 900 s" in line)
        cluster.add_node()
        driver.communicate(timeout=200)
    assert (driver.returncode, result_in("out")["epochs"]) == (0, 2)


def test_a_sweep_shows_its_demand_for_gpus_and_releases_its_workers_as_it_drains():
    watch = """
import sys, time, ray
from ray._private.state import actors
ray.init(sys.argv[1], logging_level="error")
def counts():
    states = [own["State"] for own in actors().values()]
    return len(states) - states.count("DEAD"), states.count("ALIVE")
for wanted in eval(sys.argv[2]):
    while counts() != wanted:
        time.sleep(0.05)
"""
    words = ["-m", "problem=maxcut", "stop.seconds=0.1,0.2,300"]
    with faults.local_cluster(nodes=0) as cluster:

        def expect(*counts):
            program = [sys.executable, "-c", watch, cluster.address, repr(counts)]
            subprocess.run(program, env=cluster.environment, check=True, timeout=120)

        limits = ["islands=1", "cluster.resources.GPU=1", "tracking=none", "pictures=false"]
        driver = spawn(*words, *limits, *cluster.words, env=cluster.environment)
        expect((3, 0))  # three actors wait for a GPU, which is the demand that an autoscaler reads
        cluster.add_node(cpus=3, gpus=3)
        expect((1, 1))
        assert len(list(Path().glob("outputs/*/*/result.json"))) == 2
        driver.terminate()
        driver.communicate(timeout=200)

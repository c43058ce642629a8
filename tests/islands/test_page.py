"""The MLflow page in a real browser: what it plots equals what the result.json files say."""

import json
import math
import os
import shutil
import signal
import statistics
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from helpers import cli, last_epoch, spawn, wait_for
from servers import free_port, mlflow_server

from islands.tracking import overview

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and shutil.which("chromedriver")), reason="needs Chromium and its driver"
)

SHAKY = """
import islands

@islands.objective(islands.Real(-5, 5, size=3), constraints=lambda x: 9 - x.sum())
def cost(x):
    assert x[0] > -4.9
    return (x**2).sum()
"""
ALGORITHMS = "algorithm=ga,annealing,tempering"
SWEEPS = {
    "time": ["problem=maxcut", ALGORITHMS, "seed=1,2,3", "stop.seconds=0.1"],
    "evaluations": [
        "problem=function",
        "problem.name=rosenbrock",
        ALGORITHMS,
        "algorithm.polish=true",
        "seed=1,2",
        "stop.evaluations=4000",
    ],
    "target": ["problem=onemax", ALGORITHMS, "seed=1,2,3", "stop.target=90"],
    "instances": ["problem=maxcut", "problem.nodes=50,300", ALGORITHMS, "seed=1,2", "stop.evaluations=3000"],
    "failures": ["problem=custom", "problem.source=my.py:cost", ALGORITHMS, "seed=range(7)", "stop.evaluations=30"],
}
MANY = ["problem=onemax", ALGORITHMS, "seed=range(100)", "stop.evaluations=60"]
CHARTS = """
return [...document.querySelectorAll('.js-plotly-plot')].filter(plot => plot.data?.[0]?.metricKey).map(plot => ({
    key: plot.data[0].metricKey, across: plot.layout.xaxis.title?.text ?? plot.layout.xaxis.title,
    axes: [plot._fullLayout.xaxis, plot._fullLayout.yaxis]
        .map(axis => axis.range.map(end => axis.type == 'log' ? 10 ** end : end)),
    curves: Object.fromEntries(plot.data.filter(own => own.y?.length).map(own => [own.name, [own.x, own.y]]))}))
"""


def medians(sweep):
    """By instance and algorithm. A failed or infeasible run is the worst."""
    values = {}
    for path in Path(sweep).glob("*/run.json"):
        manifest = json.loads(path.read_text())
        result = json.loads(path.with_name("result.json").read_text()) if manifest["status"] == "finished" else {}
        worst = math.inf if manifest["sense"] == "min" else -math.inf
        values.setdefault((manifest["instance"], manifest["algorithm"]), []).append(
            result["best"] if result.get("feasible") else worst
        )
    return {key: median for key, own in values.items() if math.isfinite(median := statistics.median(own))}


def opened(browser, link, charts, curves):
    """The first charts, once they have their curves. Their axes must contain them."""
    browser.get("about:blank")
    browser.get(link)

    def loaded():
        found = browser.execute_script(CHARTS)[:charts]
        return sum(len(chart["curves"]) for chart in found) == curves and found

    for chart in (found := wait_for(loaded, 90)):
        for curve in chart["curves"].values():
            for values, (low, high) in zip(curve, chart["axes"], strict=True):
                assert low - 1e-9 * abs(low) <= min(values) <= max(values) <= high + 1e-9 * abs(high)
    return found


def check_sweep(browser, link, sweep):
    expected = medians(sweep)
    charts = opened(browser, link, 2 * len({instance for instance, _ in expected}), 2 * len(expected))
    assert [chart["across"] for chart in charts[:2]] == ["seconds", "evaluations"][:: 1 if sweep == "time" else -1]
    for chart in charts:
        instance = chart["key"].partition("/")[0]
        ends = {(instance, name.partition(":")[0].split()[-1]): y[-1] for name, (_, y) in chart["curves"].items()}
        assert ends == pytest.approx({key: median for key, median in expected.items() if key[0] == instance})
        assert all(len(x) > 1 for x, _ in chart["curves"].values())


def run_sweep(name, words, *settings):
    Path("my.py").write_text(SHAKY)
    assert cli("-m", *words, *settings, "cluster=inline", "pictures=false", f"output={name}") == (name == "failures")


@contextmanager
def ui(*words):
    server = spawn("ui", *words, "--port", free_port())
    try:
        link = server.stdout.readline().strip()
        family = psutil.Process(server.pid).children(recursive=True)
        listeners = {own.laddr.ip for process in family for own in process.net_connections() if own.status == "LISTEN"}
        assert listeners == {"127.0.0.1"}
        yield link
    finally:
        os.kill(server.pid, signal.SIGINT)
        server.communicate(timeout=60)
    wait_for(lambda: not any(process.is_running() and process.status() != "zombie" for process in family), 20)


def test_the_page_of_each_kind_of_sweep_and_of_a_live_run():
    from browser import chromium

    sweeps = SWEEPS | {"many": MANY}
    for name, words in sweeps.items():
        run_sweep(name, words)
    with ui("time") as link, chromium("1900,1600") as browser:

        def links(folder):
            found = overview.of_folder(Path(folder), f"sqlite:///{Path.cwd()}/mlflow.db", "islands").links
            return [link.partition("#")[0] + own for own in found]

        assert links("time")[0] == link
        for name in sweeps:
            check_sweep(browser, links(name)[0], name)
        browser.get("about:blank")
        browser.get(links("failures")[0].replace("CHART", "TABLE"))
        wait_for(lambda: all(text in browser.page_source for text in ("runs failed", "median from", " failed")), 60)
        browser.get("about:blank")
        browser.get(links("time")[1])
        wait_for(
            lambda: (
                "tempering seed=2" in browser.page_source
                and "9 matching" in browser.find_element("tag name", "body").text
            ),
            60,
        )

        live = spawn(
            "problem=maxcut", "problem.nodes=5000", "cluster=inline", "stop.seconds=200", "horizon=1e10", "output=live"
        )
        try:
            wait_for(lambda: Path("live/mlflow.json").exists() and last_epoch("live") > 20)
            assert [chart["key"] for chart in opened(browser, links("live")[0], 2, 2)] == ["best/value"] * 2
        finally:
            live.terminate()
            live.communicate()


def test_the_page_on_a_server_with_proxied_artifacts(tmp_path, capsys):
    from browser import chromium

    with mlflow_server(tmp_path, port := free_port()), chromium("1900,1600") as browser:
        for name in ("instances", "failures"):
            run_sweep(name, SWEEPS[name], uri := f"tracking.uri=http://127.0.0.1:{port}")
            capsys.readouterr()
            assert cli("ui", name) == 0
            check_sweep(browser, capsys.readouterr().out.split()[0], name)
        shutil.move("failures", "elsewhere")  # as on another machine, which has only the server
        assert cli("ui", uri) == 0
        check_sweep(browser, capsys.readouterr().out.split()[0], "elsewhere")

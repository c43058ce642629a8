"""Preset views of the MLflow UI. Their format is the UI's own, so the tests open them in a browser."""

import json
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..compare.comparison import Comparison, Contest
from ..compare.runs import UNITS, Trial
from ..operators.runtime.compiling import Array
from .store import MlflowClient, as_key
from .tags import ORDER, RUN_ID, SUMMARY_OF, member_tag

if TYPE_CHECKING:
    from .summaries import Group

# A summary's figures, by names that put the table's columns in order, since it sorts them.
SUMMARY_COLUMNS = {"median": "median", "low": "median from", "high": "median to", "runs": "runs"}
SUMMARY_COLUMNS |= {name: f"runs {name}" for name in ("failed", "infeasible", "missing")} | {"success": "success"}
# The UI colours a run by a checksum of its id. These are its 29 colours, by a letter for each hue; dots are too pale.
HUES = "orppvbggykkkkooo.ggg.rrr.bbb."
RUN_COLUMNS = (
    "tags.`outcome`",
    "metrics.`final/value`",
    "metrics.`best/gap`",
    "metrics.`time/seconds`",
    "params.`seed`",
)


class Links(NamedTuple):
    """Each follows the server's address."""

    summaries: str
    runs: str


def summaries_of(identity: str) -> str:
    return f"tags.`{SUMMARY_OF}` = '{identity}'"


def hue_of(run_id: str) -> str:
    low = high = 0
    for character in run_id:
        low = (low + ord(character)) % 255
        high = (high + low) % 255
    return HUES[(low | high << 8) % len(HUES)]


def curve_key(problem: str, statistic: str, unit: str) -> str:
    return f"{problem}/{statistic} by {unit}"


def preset_comparison(
    client: MlflowClient, experiment: str, group: "Group", comparison: Comparison, keys: Mapping[str, str]
) -> Links:
    contests, swept = comparison.contests, [f"params.`{as_key(key)}`" for key in comparison.factors]
    sections = {_heading(contest): _median_charts(contest, keys[contest.name]) for contest in contests}
    columns = ["params.`instance`", *swept, *(f"metrics.`{name}`" for name in SUMMARY_COLUMNS.values())]
    summaries = _view(summaries_of(group.id), f"tags.`{ORDER}`", True, columns, sections)
    is_minimised, columns = contests[0].trials[0].sign > 0, ["params.`instance`", *swept, *RUN_COLUMNS]
    runs = _view(f"tags.`{member_tag(group.id)}` = 'yes'", "metrics.`final/value`", is_minimised, columns, {})
    runs_link = _preset(client, experiment, f"runs-{group.id}", f"{group.title}: single runs", runs, "TABLE")
    return Links(
        _preset(client, experiment, f"summary-{group.id}", f"{group.title}: medians", summaries, "CHART"), runs_link
    )


def preset_run(client: MlflowClient, experiment: str, trial: Trial, unit: str) -> str:
    """One run's own curve, which the page refreshes while the run goes on."""
    is_log = _spans_magnitudes([trial.curve.get("best", np.zeros(0))])
    axes = {"evaluations": None, "seconds": "time/seconds"}
    charts = [_chart("best/value", f"Best so far, against {own}", axes[own], False, is_log) for own in _first(unit)]
    view = _view(
        f"tags.`{RUN_ID}` = '{trial.labels['id']}'",
        "attributes.start_time",
        False,
        RUN_COLUMNS,
        {trial.labels["instance"]: charts},
    )
    return _preset(client, experiment, "run-" + trial.labels["id"], trial.labels["name"], view, "CHART")


def _heading(contest: Contest) -> str:
    return f"{contest.name}: median best so far; {'lower' if contest.trials[0].sign > 0 else 'higher'} is better"


def _first(unit: str) -> list[str]:
    return sorted(UNITS, key=lambda own: own != unit)


def _median_charts(contest: Contest, key: str) -> list[dict[str, Any]]:
    is_log = _spans_magnitudes(contest.band(row.configuration, unit).median for row in contest.rows for unit in UNITS)
    return [
        _chart(curve_key(key, "median", unit), f"Against {unit}", unit, True, is_log) for unit in _first(contest.unit)
    ]


def _spans_magnitudes(curves: Iterable[Array]) -> bool:
    """Whether a logarithmic axis suits them. It could not show a zero."""
    values = np.concatenate([curve[np.isfinite(curve)] for curve in curves])
    return bool(len(values) and values.min() > 0 and values.max() > 30 * values.min())


def _chart(metric: str, title: str, across: str | None, is_log_across: bool, is_log: bool) -> dict[str, Any]:
    """With no range, so that the axes fit whatever the curves are when the page loads."""
    return {
        "type": "LINE",
        "metricKey": metric,
        "selectedMetricKeys": [metric],
        "displayName": title,
        "displayPoints": False,
        "xAxisKey": "metric" if across else "step",
        "selectedXAxisMetricKey": across or "",
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "log" if is_log_across else "linear",
        "scaleType": "log" if is_log else "linear",
        "yAxisKey": "metric",
        "lineSmoothness": 0,
        "range": {},
        "runsCountToCompare": 100,
        "ignoreOutliers": False,
        "deleted": False,
        "isGenerated": False,
    }


def _view(
    condition: str, order: str, ascending: bool, columns: Iterable[str], sections: Mapping[str, list[dict[str, Any]]]
) -> dict[str, Any]:
    view = {"searchFilter": condition, "orderByKey": order, "orderByAsc": ascending, "selectedColumns": list(columns)}
    view |= {"runsHiddenMode": "SHOW_ALL", "groupBy": None, "autoRefreshEnabled": True}
    if not sections:
        return view
    layout = {"display": True, "isReordered": True, "columns": 2, "cardHeight": 400 if len(sections) == 1 else 300}
    return view | {
        "compareRunSections": [layout | {"uuid": f"islands-{row}", "name": name} for row, name in enumerate(sections)],
        "compareRunCharts": [
            chart | {"uuid": f"islands-{row}-{column}", "metricSectionId": f"islands-{row}"}
            for row, charts in enumerate(sections.values())
            for column, chart in enumerate(charts)
        ],
        "isAccordionReordered": True,
    }


def _preset(client: MlflowClient, experiment: str, key: str, name: str, view: dict[str, Any], mode: str) -> str:
    """The view is also listed by its name, in the page's menu of views."""
    saved = {
        "name": name,
        "createdAt": round(1000 * time.time()),
        "state": json.dumps(view | {"compareRunsMode": mode}),
    }
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{key}", json.dumps(saved))
    return (
        f"#/experiments/{experiment}/runs?workflowType=machine_learning&compareRunsMode={mode}&viewStateShareKey={key}"
    )

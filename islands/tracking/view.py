"""A preset view in the MLflow UI: best-so-far curves, grouped by configuration. The format is the UI's own."""

from typing import Any

SECTION = {
    "uuid": "islands",
    "name": "Mean over seeds",
    "display": True,
    "isReordered": True,
    "columns": 1,
    "cardHeight": 420,
}
COLUMNS = (
    "metrics.`best/value`",
    "metrics.`best/gap`",
    "metrics.`time/seconds`",
    "params.`algorithm`",
    "params.`instance`",
    "params.`seed`",
)


def search_filter(sweep: str | None) -> str:
    return f"tags.sweep = '{sweep}'" if sweep and "'" not in sweep else "tags.`islands.id` != ''"


def view_state(sweep: str | None, maximising: bool, finals: list[float]) -> dict[str, Any]:
    """`finals` are the runs' best values. The UI's band would stretch the axis to zero, so it is fitted to them."""
    limits = {}
    if finals:
        low, high = min(finals), max(finals)
        span = max(high - low, 0.01 * max(abs(low), abs(high))) or 1.0
        limits = {"yMin": low - span * (3 if maximising else 0.3), "yMax": high + span * (0.3 if maximising else 3)}
    return {
        "searchFilter": search_filter(sweep),
        "orderByKey": "metrics.`best/value`",
        "orderByAsc": not maximising,
        "selectedColumns": list(COLUMNS),
        "runsHiddenMode": "SHOW_ALL",
        "groupBy": {"aggregateFunction": "average", "groupByKeys": [{"mode": "tag", "groupByData": "configuration"}]},
        "compareRunSections": [SECTION],
        "compareRunCharts": [_chart("best/aligned", limits)],
        "isAccordionReordered": True,
    }


def _chart(metric: str, limits: dict[str, float]) -> dict[str, Any]:
    return {
        "uuid": f"islands-{metric.replace('/', '-')}",
        "type": "LINE",
        "metricSectionId": SECTION["uuid"],
        "metricKey": metric,
        "selectedMetricKeys": [metric],
        "displayName": "Best so far, against evaluations",
        "displayPoints": False,
        "xAxisKey": "step",
        "xAxisScaleType": "linear",
        "scaleType": "linear",
        "yAxisKey": "metric",
        "lineSmoothness": 0,
        "range": limits,
        "runsCountToCompare": 100,
        "ignoreOutliers": False,
        "deleted": False,
        "isGenerated": False,
    }

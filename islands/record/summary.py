"""A result in a few lines of text."""

from ..display import printable
from ..operators.runtime.plain import plain
from ..planning.plan import Plan
from ..problems.base import Problem
from ..problems.files.text import counted
from ..usercode.objects import label
from .posterior_files import summary_rows
from .result import Result

BINDING = 1e-4


def summary(plan: Plan, result: Result) -> str:
    config, problem = plan.config, plan.problem
    rows = (summary_rows(result.details["sample"]) if plan.samples else []) + _headline(problem, result)
    if not result.feasible:
        rows.append(("infeasible", f"the constraints are broken by {result.violation:.6g}"))
    if result.gap is not None:
        rows.append(("gap", f"{result.gap:.4%}"))
    if front := result.details.get("front"):
        rows.append(("front", f"{counted(front['size'], 'solution')}, in front.csv"))
        rows += [(name, _shortened(values)) for name, values in front.get("points", {}).items()]
    rows.append(("solution", _shortened(result.solution)))
    rows += _parts(result)
    rows += problem.output.summary(result.details)
    rows += [("found by", result.details["found_by"])] if "found_by" in result.details else []
    wasted = "".join(
        f", {count:,} {kind}" for kind, count in (("NaN", result.nans), ("failed", result.failures)) if count
    )
    rows.append(("evaluations", f"{result.evaluations:,} in {counted(result.epochs, 'epoch')}{wasted}"))
    rows.append(("seconds", f"{result.seconds['search']:.2f} of search, {result.seconds['total']:.1f} in all"))
    rows += [("stopped by", result.stopped_by), ("folder", str(result.folder))]
    if result.mlflow:
        rows.append(("MLflow", f"{result.mlflow['uri']} (see it with: islands ui)"))
    title = (
        f"{problem.name}: {label(str(config.algorithm.name))} on {counted(plan.islands, 'island')}, seed {config.seed}"
    )
    return printable("\n".join([title, *(f"  {name:<12} {text}" for name, text in rows), *result.notes]))


def _headline(problem: Problem, result: Result) -> list[tuple[str, str]]:
    meaning = f"{problem.unit}, {'maximised' if result.sense == 'max' else 'minimised'}"
    if result.standard_error is not None:
        mean = f"{result.best:.6g} ± {result.standard_error:.2g}"
        return [
            ("best", f"{mean} ({meaning}; the mean of {result.details['repeats']} fresh calls, and its standard error)")
        ]
    if not problem.flatters:
        return [("best", f"{result.best:.10g} ({meaning})")]
    nested = result.details.get("nested", {"fault": "it was not run"})
    estimate = (
        f"none: {nested['fault']}"
        if "fault" in nested
        else (
            f"{nested['value']:.4g} ± {nested['error']:.2g} ({nested['scoring']} on rows that the selection never saw, "
            "by nested cross-validation)"
        )
    )
    return [("estimate", estimate), ("searched", f"{result.best:.10g} ({meaning}; too hopeful for new data)")]


def _parts(result: Result) -> list[tuple[str, str]]:
    """A constraint binds if the solution is on its edge, to within a ten-thousandth."""
    states = {
        name: f"{value:.3g}" + (" (broken)" if value > 0 else " (binds)" if value > -BINDING else "")
        for name, value in sorted(result.constraints.items(), key=lambda pair: -pair[1])
    }
    shown = {"constraints": states, "equalities": result.equalities, "outputs": result.outputs}
    return [(kind, _shortened(values)) for kind, values in shown.items() if values]


def _shortened(solution: object) -> str:
    whole = _as_text(plain(solution))
    return whole if len(whole) <= 200 else f"{whole[:60].rpartition(', ')[0]}, ... (see result.json)"


def _as_text(value: object, bracketed: bool = False) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_as_text(item, bracketed=True)}" for key, item in value.items())
    if isinstance(value, list):
        items = ", ".join(map(_as_text, value[:100]))
        return f"[{items}]" if bracketed else items
    return f"{value:.6g}" if isinstance(value, float) else str(value)

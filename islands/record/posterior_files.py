"""A sample as two tables, and as a few facts for the result."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ..methods.sampling.posterior import LOG_DENSITY, Posterior
from ..operators.runtime.plain import plain
from ..problems.files.text import counted, write_csv
from .files import DRAWS, POSTERIOR

COLUMNS = ("mean", "sd", "2.5%", "50%", "97.5%", "ess", "r_hat")
MOST_SHOWN = 20  # variables in the result; posterior.csv has them all


def write_posterior(folder: Path, posterior: Posterior) -> dict[str, Any]:
    chain, draw = np.indices(posterior.energies.shape)
    columns = {"chain": chain, "draw": draw} | posterior.variables
    cells = [own.ravel().tolist() if own.dtype != object else list(map(_cell, own.flat)) for own in columns.values()]
    write_csv(folder / DRAWS, [list(columns), *zip(*cells, strict=True)])
    table = _table(posterior)
    write_csv(folder / POSTERIOR, [("variable", *COLUMNS), *((name, *row) for name, row in table.items())])
    shown = [name for name in table if name != LOG_DENSITY][:MOST_SHOWN]
    facts = {
        "faults": posterior.faults,
        "chains": len(posterior.energies),
        "draws": chain.size,
        **posterior.worst._asdict(),
        "rungs": posterior.rungs,
        "round_trips": posterior.round_trips,
        "jump_rate": posterior.jump_rate,
        "log_evidence": posterior.evidence and posterior.evidence.log,
        "log_evidence_error": posterior.evidence and posterior.evidence.error,
        "variables": {name: dict(zip(COLUMNS, table[name], strict=True)) for name in shown},
    }
    own = {} if posterior.deviation is None else posterior.problem.output.write_uncertainty(posterior.deviation, folder)
    return own | {"sample": facts}


def _cell(option: Any) -> Any:
    return own if isinstance(own := plain(option), str | int | float) else str(own)


def _table(posterior: Posterior) -> dict[str, list[float | None]]:
    table = {}
    for name, diagnosis in posterior.diagnoses.items():
        values = posterior.numbers[name]
        with np.errstate(invalid="ignore"):
            row = [values.mean(), values.std(ddof=1), *np.quantile(values, [0.025, 0.5, 0.975]), *diagnosis]
        table[name] = [None if math.isnan(own) else float(own) for own in row]
    return table


def not_mixed(facts: dict[str, Any]) -> str:
    return (
        f"Warning: the sampler has not mixed, so do not trust its draws: {'; '.join(facts['faults'])}. "
        "Resume it with a larger budget."
    )


def summary_rows(facts: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("NOT MIXED", "; ".join(facts["faults"]))] if facts["faults"] else []
    rows.append(("draws", f"{facts['draws']:,} from {facts['chains']} ladders, in {DRAWS}"))
    if not facts["variables"]:
        return rows
    rows.append(("mixing", f"effective size {facts['ess']:,.0f}, R-hat {facts['r_hat']:.3f}, at worst"))
    jumps = f"; {facts['jump_rate']:.0%} of jumps taken" * bool(facts["jump_rate"])
    rows.append(("ladder", f"{counted(facts['rungs'], 'rung')}, {counted(facts['round_trips'], 'round trip')}{jumps}"))
    if facts["log_evidence"] is not None:
        rows.append(("log evidence", f"{facts['log_evidence']:.3f} ± {facts['log_evidence_error']:.3f}"))
    for name, own in list(facts["variables"].items())[:10]:
        rows.append((name, f"{own['mean']:.5g} ± {own['sd']:.2g} (95% from {own['2.5%']:.5g} to {own['97.5%']:.5g})"))
    return rows + [("", f"and more in {POSTERIOR}")] * (len(facts["variables"]) > 10)

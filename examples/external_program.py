"""An external program with input and output files. Each call runs in its own copy of the folder beam_case."""

import json
import subprocess
import sys
from pathlib import Path

import islands

SECTION = {"width": islands.Real(0.01, 0.1), "height": islands.Real(0.02, 0.3)}


@islands.objective(SECTION, workdir=Path(__file__).with_name("beam_case"))
def beam(x):
    Path("section.json").write_text(json.dumps(x))
    subprocess.run([sys.executable, "solver.py"], check=True)
    report = json.loads(Path("report.json").read_text())
    limits = {
        "stress": report["stress"] / 250e6 - 1,
        "sag": report["sag"] / 0.01 - 1,
        "slenderness": x["height"] / x["width"] - 5,
    }
    return islands.Score(report["mass"], constraints=limits, outputs={"sag_mm": 1000 * report["sag"]})


if __name__ == "__main__":
    result = islands.optimize(beam, stop={"evaluations": 100}, problem={"timeout": 60, "log_evaluations": True})
    print(f"The lightest beam weighs {result.best:.1f} kg, and sags {result.outputs['sag_mm']:.1f} mm.")

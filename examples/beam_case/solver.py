"""Stands for a simulation program: it reads section.json and writes report.json, in the folder where it is run."""

import json
from pathlib import Path

LOAD, LENGTH, STIFFNESS, DENSITY = 5e3, 2.0, 2.1e11, 7850  # a steel cantilever, in SI units

section = json.loads(Path("section.json").read_text())
width, height = section["width"], section["height"]
inertia = width * height**3 / 12
report = {
    "mass": DENSITY * LENGTH * width * height,
    "stress": LOAD * LENGTH * height / 2 / inertia,
    "sag": LOAD * LENGTH**3 / (3 * STIFFNESS * inertia),
}
Path("report.json").write_text(json.dumps(report))

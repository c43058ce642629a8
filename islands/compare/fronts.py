"""The Pareto fronts of a problem's runs, drawn together."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..record.figures import save
from ..record.files import FRONT, RESULT, read_json
from ..record.front_file import read_front
from .comparison import Contest

MOST_SHOWN = 4  # objectives, each pair of which gets a panel


def draw_fronts(contest: Contest, configurations: list[str], stem: Path) -> list[Path]:
    """Each configuration is shown by its median run."""
    runs = [own for own in contest.trials if own.status == "finished" and (own.folder / FRONT).exists()]
    if not (runs := sorted(runs, key=lambda own: own.result["best"])):
        return []
    names = list(read_json(runs[0].folder / RESULT)["details"]["front"]["points"]["balanced"])[:MOST_SHOWN]
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplots(len(names) - 1, len(names) - 1, squeeze=False)
    for colour, configuration in enumerate(configurations):
        if own := [run for run in runs if run.configuration == configuration]:
            values = read_front(own[len(own) // 2].folder, len(names))
            for row, column in zip(*np.tril_indices(len(names) - 1), strict=True):
                label = None if row else configuration
                panels[row, column].plot(
                    values[:, column], values[:, row + 1], ".", color=f"C{colour}", markersize=3, label=label
                )
                panels[-1, column].set_xlabel(names[column], parse_math=False)
                panels[row, 0].set_ylabel(names[row + 1], parse_math=False)
    for panel in panels[np.triu_indices(len(names) - 1, 1)]:
        panel.remove()
    for text in figure.legend(loc="outside right upper", frameon=False, markerscale=3).get_texts():
        text.set_parse_math(False)
    figure.suptitle(f"{contest.name}: the front of each median run", parse_math=False)
    for suffix in (".pdf", ".png"):
        save(figure, path := stem.with_name(f"{stem.name}_fronts{suffix}"))
    return [path]

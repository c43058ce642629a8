"""Experiments that you run yourself. The program can be stopped at any point, and goes on when it is run again."""

import islands

RECIPE = {
    "temperature": islands.Real(20, 90),
    "catalyst": islands.Real(1e-4, 1e-1, log=True),
    "solvent": islands.Choice(["water", "ethanol", "acetone"]),
}


def measure(x):
    """Stands for a day in the laboratory."""
    best = {"water": 60, "ethanol": 90, "acetone": 75}[x["solvent"]]
    return best * x["catalyst"] / (x["catalyst"] + 0.002) - (x["temperature"] - 65) ** 2 / 50 - 100 * x["catalyst"]


if __name__ == "__main__":
    settings = {"sense": "max", "seed": 1, "stop": {"evaluations": 60}, "output": "outputs/reaction"}
    with islands.Optimizer(RECIPE, **settings) as optimizer:
        while not optimizer.done:
            for trial in optimizer.ask(4):
                optimizer.tell(trial, measure(trial.x))
        result = optimizer.result()
    print(f"A yield of {result.best:.1f}% with {result.solution}")

"""A truss of two bars that should be both light and stiff: the whole trade-off in one run."""

import numpy as np

import islands

TRUSS = {"areas": islands.Real(1e-5, 1e-2, size=2, log=True), "drop": islands.Real(1, 3)}  # in m² and m
LOAD = 1e5  # newtons, hung 4 m from one support and 1 m from the other


@islands.objective(TRUSS, sense={"mass": "min", "stiffness": "max"})
def truss(x):
    lengths = np.hypot([4, 1], x["drop"])
    forces = LOAD * np.array([0.2, 0.8]) * lengths / x["drop"]
    stresses = forces / x["areas"]
    sag = (forces * stresses * lengths).sum() / (2.1e11 * LOAD)
    return islands.Score([7850 * lengths @ x["areas"], LOAD / sag / 1e6], constraints={"stress": stresses / 250e6 - 1})


if __name__ == "__main__":
    result = islands.optimize(truss, stop={"evaluations": 3000})
    print(f"The lightest truss that holds weighs {result.front['mass'].min():.0f} kg.")
    print(result.front.iloc[:: len(result.front) // 8])

"""Mixed variables: choose a decay law, a number of harmonics and the rates that fit a noisy signal.

python examples/model_fit.py
islands problem=custom problem.source=examples/model_fit.py:misfit
"""

import numpy as np

import islands

DECAYS = {"exponential": lambda u: np.exp(-u), "gaussian": lambda u: np.exp(-u * u), "power": lambda u: 1 / (1 + u)}
times = np.linspace(0, 10, 200)


def signal(decay, rate, frequency, harmonics):
    wave = sum(np.sin(k * frequency * times) / k for k in range(1, harmonics + 1))
    return DECAYS[decay](rate * times) * wave


observed = signal("power", 0.4, 1.7, 3) + np.random.default_rng(0).normal(0, 0.02, len(times))


@islands.objective(
    {
        "decay": islands.Choice(list(DECAYS)),
        "rate": islands.Real(0.01, 10, log=True),
        "frequency": islands.Real(0.5, 5),
        "harmonics": islands.Integer(1, 6),
    }
)
def misfit(x):
    return np.mean((signal(**x) - observed) ** 2)


if __name__ == "__main__":
    result = islands.optimize(misfit, stop={"evaluations": 8000})
    print(f"mean squared error {result.best:.5f} with {result.solution}")

"""Fit a decay to noisy counts, and then ask how well the data fix its parameters.

python examples/fit_and_sample.py
islands problem=custom problem.source=examples/fit_and_sample.py:log_likelihood algorithm=sampling
"""

import numpy as np

import islands

times = np.linspace(0, 10, 60)


def expected(size, rate, background):
    return size * np.exp(-rate * times) + background


counts = np.random.default_rng(0).poisson(expected(size=80, rate=0.6, background=5))

space = {
    "size": islands.Real(1, 1000, log=True),
    "rate": islands.Real(0.01, 10, log=True),
    "background": islands.Real(0, 50),
}


@islands.objective(space, sense="max")
def log_likelihood(x):
    mean = expected(**x)
    return (counts * np.log(mean) - mean).sum()


if __name__ == "__main__":
    fit = islands.optimize(log_likelihood, stop={"evaluations": 1000})
    print("the best fit:", fit.solution)
    result = islands.sample(log_likelihood, start=fit, stop={"ess": 1000})
    print(result.posterior.round(3))
    print(f"mixed: {result.mixed}; the log-evidence is {result.log_evidence:.2f} ± {result.log_evidence_error:.2f}")

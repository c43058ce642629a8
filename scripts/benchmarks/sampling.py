"""Effective samples for each evaluation, and the weights of modes, beside emcee."""

import numpy as np

import islands
from islands.methods.sampling.diagnostics import diagnose

from .harness import figure


def gaussian(size, rng):
    """Rotated, off centre, with standard deviations from 0.03 to 1."""
    axes = np.linalg.qr(rng.standard_normal((size, size)))[0] / np.geomspace(0.03, 1, size)
    centre = rng.uniform(-4, 4, size)
    return lambda x: -0.5 * (((x - centre) @ axes) ** 2).sum()


def heavy_tailed(size, rng):
    inner = gaussian(size, rng)
    return lambda x: -(5 + size) / 2 * np.log1p(-2 * inner(x) / 5)


def banana(size, rng):
    axes, centre = np.linalg.qr(rng.standard_normal((size, size)))[0], rng.uniform(-2, 2, size)

    def density(x):
        z = (x - centre) @ axes
        return -0.5 * (z[0] ** 2 + ((z[1] - 0.6 * z[0] ** 2) / 0.3) ** 2 + ((z[2:] / 0.4) ** 2).sum())

    return density


def logistic(size, rng):
    """A regression on 100 rows of correlated predictors."""
    rows = rng.standard_normal((100, size)) + rng.standard_normal((100, 1))
    signs = np.where(rng.logistic(size=100) < rows @ rng.normal(0, 0.6, size), 1, -1)
    return lambda x: -np.logaddexp(0, -signs * (rows @ x)).sum()


def decays(size, rng):
    """Damped waves with unknown logarithms of their sizes and rates."""
    times, truth = np.linspace(0, 4, 40 * size), rng.uniform(-0.7, 0.7, size)
    waves = np.cos(np.outer(times, 1.2 * np.arange(size // 2)))

    def model(x):
        return (np.exp(x[::2] - np.outer(times, np.exp(x[1::2]))) * waves).sum(axis=1)

    data = model(truth) + 0.02 * rng.standard_normal(len(times))
    return lambda x: -0.5 * (((model(x) - data) / 0.02) ** 2).sum()


def emcee_chains(density, size, budget, seed, moves=None):
    """From the prior, as ours start, with the first 40% dropped. By walker, step and variable."""
    import emcee

    walkers, rng = max(16, 3 * size), np.random.default_rng(seed)
    sampler = emcee.EnsembleSampler(walkers, size, lambda x: density(x) if abs(x).max() < 10 else -np.inf, moves=moves)
    state = emcee.State(rng.uniform(-10, 10, (walkers, size)), random_state=np.random.RandomState(seed).get_state())
    sampler.run_mcmc(state, budget // walkers)
    return sampler.get_chain(discard=int(0.4 * budget / walkers)).transpose(1, 0, 2)


def our_sample(bench, density, size, budget, seed):
    objective = islands.objective(islands.Real(-10, 10, size=size), sense="max")(density)
    return bench.run(objective, algorithm="sampling", seed=seed, stop={"evaluations": budget})


def effective_samples(bench, sizes=(4, 8, 16), budget=100_000):
    """The least over the variables. The peer has the better of its stretch move and its differential moves."""
    from emcee.moves import DEMove, DESnookerMove

    for posterior in (gaussian, heavy_tailed, banana, logistic, decays):
        for size in sizes:
            ours, theirs = [], []
            for seed in bench.seeds:
                density = posterior(size, np.random.default_rng(100 + seed))
                ours.append(our_sample(bench, density, size, budget, seed).details["sample"]["ess"])
                runs = [
                    emcee_chains(density, size, budget, seed, own)
                    for own in (None, [(DEMove(), 0.8), (DESnookerMove(), 0.2)])
                ]
                theirs.append(max(min(diagnose(run[..., gene]).ess for gene in range(size)) for run in runs))
            label = f"{posterior.__name__}, {size} variables"
            mine, peer = 1000 * np.median([ours, theirs], axis=1) / budget
            print(f"  {label}: islands {mine:.1f}, emcee {peer:.1f} for 1,000 evaluations")
            figure(f"{label}, ratio", list(np.divide(ours, theirs)), "times", at_least=2)


def two_modes(size, rng, weight=0.3):
    """The narrow one has that weight. Returns the density, and which draws belong to that mode."""
    narrow, wide = rng.uniform(2, 5, size), rng.uniform(-5, -2, size)

    def part(x, centre, deviation):
        return -0.5 * (((x - centre) / deviation) ** 2).sum() - size * np.log(deviation)

    def density(x):
        return np.logaddexp(np.log(weight) + part(x, narrow, 0.3), np.log(1 - weight) + part(x, wide, 0.6))

    return density, lambda draws: draws.sum(axis=-1) > 0


def mode_weights(bench, sizes=(2, 4, 8), budget=100_000):
    for size in sizes:
        ours, theirs = [], []
        for seed in bench.seeds:
            density, is_narrow = two_modes(size, np.random.default_rng(100 + seed))
            ours.append(
                abs(is_narrow(our_sample(bench, density, size, budget, seed).draws.to_numpy()[:, 2:]).mean() - 0.3)
            )
            theirs.append(abs(is_narrow(emcee_chains(density, size, budget, seed)).mean() - 0.3))
        figure(f"the error in a mode's weight, {size} variables, islands", ours, at_most=0.03, digits=2)
        figure(f"the error in a mode's weight, {size} variables, emcee", theirs, digits=2)

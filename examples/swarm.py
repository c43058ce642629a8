"""An algorithm of your own: a particle swarm, which gets islands, migration, checkpoints and tracking.

From the command:  islands problem=function algorithm=examples/swarm.py:Swarm algorithm.particles=30
"""

import numpy as np

import islands


class Swarm:
    """`low`, `high` and `rng` are filled in by name. The parameters with defaults are its settings."""

    def __init__(self, low, high, rng, particles: int = 20, inertia: float = 0.73, pull: float = 1.5):
        self.low, self.high, self.rng, self.inertia, self.pull = low, high, rng, inertia, pull
        self.positions = rng.uniform(low, high, (particles, len(low)))
        self.velocities = np.zeros_like(self.positions)
        self.bests, self.best_energies = self.positions.copy(), np.full(particles, np.inf)

    def ask(self):
        """A row for each candidate."""
        return self.positions

    def tell(self, genes, energies):
        """Lower energy is better. The rows may differ from those asked for, as when a migrant has arrived."""
        improved = energies < self.best_energies
        self.bests[improved], self.best_energies[improved] = genes[improved], energies[improved]
        leader = self.bests[self.best_energies.argmin()]
        own, social = self.rng.uniform(0, self.pull, (2, *genes.shape))
        self.velocities = self.inertia * self.velocities + own * (self.bests - genes) + social * (leader - genes)
        self.positions = np.clip(genes + self.velocities, self.low, self.high)


@islands.objective(islands.Real(-5, 5, size=10))
def distance(x):
    return ((x - 1.5) ** 2).sum()


if __name__ == "__main__":
    result = islands.optimize(distance, algorithm=Swarm, islands=4, seed=1, stop={"evaluations": 40_000})
    print(f"The swarm ended at {result.solution.round(3)}")

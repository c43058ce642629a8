"""The Metropolis loop, its moves, cooling schedules and replica exchange."""

"""An island's side of migration: who leaves, and who makes room. The driver carries them along the topology."""

from ..config.schema import Migration
from ..operators.runtime.compiling import Array
from ..operators.runtime.streams import shuffle


class MigrationPolicy:
    def __init__(self, settings: Migration) -> None:
        self.is_on = settings.topology != "none"
        self.sends_best = settings.emigrants != "random"
        self.replace = settings.replace

    def accepts(self, immigrant: float, resident: float) -> bool:
        """By their energies."""
        return self.replace != "if_better" or immigrant < resident

    @property
    def refuses_twins(self) -> bool:
        return self.replace == "if_better"

    def places(self, ranking: Array, leavers: Array, rng: Array) -> Array:
        """The members whose places immigrants take, in turn."""
        places = leavers if self.replace == "emigrants" else ranking[::-1].copy()
        if self.replace == "random":
            shuffle(places, rng)
        return places

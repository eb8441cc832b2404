"""A researcher's own parts, in place of the recipe's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from aaver.training.objective import Objective
from aaver.training.stages import OBJECTIVES


@dataclass(frozen=True)
class Changes:
    """`network` alters the built network in place. `objectives` replace stages' losses, by name."""

    network: Callable[[Any], None] | None = None
    objectives: Mapping[str, type[Objective]] = field(default_factory=dict)

    def objective(self, stage: str) -> type[Objective]:
        return self.objectives.get(stage, OBJECTIVES[stage])

    @property
    def names(self) -> list[str]:
        """A run keeps these, so that it does not go on with other parts."""
        parts = filter(None, [self.network, *self.objectives.values()])
        return [getattr(part, "__name__", type(part).__name__) for part in parts]

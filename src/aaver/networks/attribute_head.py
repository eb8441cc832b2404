"""A vehicle's type and colour, from the features that identify it."""

from torch import Tensor, nn

from aaver.attributes import ATTRIBUTES


class AttributeHead(nn.ModuleDict):
    """Features (N, F) to each attribute's probabilities. It is fitted after training."""

    def __init__(self, features: int) -> None:
        super().__init__(
            # A module has a method named `type`.
            {f"to_{name}": nn.Linear(features, len(values)) for name, values in ATTRIBUTES.items()}
        )
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, features: Tensor) -> dict[str, Tensor]:
        return {name: self[f"to_{name}"](features).softmax(dim=1) for name in ATTRIBUTES}

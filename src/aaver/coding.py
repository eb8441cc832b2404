"""Labels as numbers."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

UNKNOWN = -1


def codes(labels: Iterable[Hashable]) -> NDArray[np.intp]:
    """Number the labels as they come. None becomes UNKNOWN, which equals nothing."""
    numbers: dict[Hashable, int] = {None: UNKNOWN}
    return np.array([numbers.setdefault(label, len(numbers) - 1) for label in labels], np.intp)

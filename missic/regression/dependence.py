"""Finding the columns that earlier ones determine."""

import numpy as np

from ..arrays import Array

# Below this eigenvalue of their correlations, columns are dependent up to rounding.
DEPENDENT = 1e-12


def dependences(block: Array) -> dict[int, Array]:
    """For each row that those above it determine, give weights that sum the block's rows to zero.

    Its own weight is -1.
    """
    products = block @ block.T
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    cosines, identity = products / np.outer(lengths, lengths), np.eye(len(block))
    found: dict[int, Array] = {}
    if len(block) and np.linalg.eigvalsh(cosines)[0] <= DEPENDENT:
        for row in range(len(block)):
            kept, weights = [i for i in range(row) if i not in found], -identity[row]
            weights[kept] = np.linalg.solve(cosines[np.ix_(kept, kept)], cosines[kept, row])
            if -weights @ cosines[row] <= DEPENDENT * (weights @ weights):
                found[row] = weights * (np.abs(weights) > 1e-6) * lengths[row] / lengths
    return found


def independent(block: Array) -> list[int]:
    """List the rows of a block that the rows above do not determine."""
    return sorted(set(range(len(block))) - set(dependences(block)))

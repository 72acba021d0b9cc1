"""The values that a column can take, and its scale inside the law."""

import numpy as np

from ...arrays import Array, Indices

# Signs, proportions and percentages end at these.
LIMITS = np.array([-np.inf, 0.0, 1.0, 100.0, np.inf])


class Support:
    """What the observed cells of one column say about its possible values.

    Draws may pass the observed range, since the gaps may hide a tail. They stop halfway to a
    limit that every cell respects. A value that three cells share is an atom, such as a spike at
    zero or the top of a scale, and takes the draws that are nearest to it.
    """

    def __init__(self, column: Array, levels: int) -> None:
        observed = column[~np.isnan(column)]
        self.values, counts = np.unique(observed, return_counts=True)
        self.levels = len(counts) if levels or len(counts) < 3 else 0
        # The share of values seen once estimates the chance that the next value is a new one.
        self.is_atom = (counts > 2) | (np.sum(counts == 1) <= 0.002 * len(observed))
        self.is_whole = bool(np.all(self.values == self.values.round()))
        least, most = self.values[[0, -1]]
        limits = LIMITS[[0, -1]] if least < 0 < most else LIMITS
        self.low = (least + limits[least >= limits][-1]) / 2
        self.high = (most + limits[most <= limits][0]) / 2
        # Whole numbers start from one, as in log(count + 1).
        self.origin = least - self.is_whole
        self.unit = (observed - self.origin).mean() or 1.0
        centred = (observed - self.origin) / self.unit - 1
        self.spread = centred.std() or 1.0
        # On this scale a skewed column's tail reaches past the data, where the gaps may hide it.
        self.power = 1 - np.clip(np.mean((centred / self.spread) ** 3) / 3.5, 0, 0.75)
        self.encoded = self.encode(observed)

    def encode(self, column: Array) -> Array:
        """Turn a category into codes, and a number into a roughly standard Box-Cox score."""
        if self.levels:
            return np.where(np.isnan(column), np.nan, self._nearest(column))
        bent = _raise((column - self.origin) / self.unit, self.power)
        return (bent - 1) / (self.power * self.spread)

    def decode(self, drawn: Array) -> Array:
        """Undo `encode`, and move each draw to the nearest possible value."""
        if self.levels:
            return self.values[drawn.astype(int)]
        bent = 1 + self.power * self.spread * drawn
        values = self.origin + self.unit * _raise(bent, 1 / self.power)
        values = values.clip(self.low, self.high)
        if self.is_whole:
            values = values.round().clip(np.ceil(self.low), np.floor(self.high))
        if not self.is_atom.any():
            return values
        nearest = self._nearest(values)
        return np.where(self.is_atom[nearest], self.values[nearest], values)

    def regressors(self, tables: Array) -> Array:
        """Give each table's scores, or the indicators of its common levels, as rows of a design."""
        encoded = self.encode(tables)[:, None]
        if not self.levels:
            return encoded
        # A rare level could separate the response.
        common = np.flatnonzero(np.bincount(self.encoded.astype(int)) >= 20)
        return 1.0 * (encoded == common[1:, None])

    def log_stretch(self, column: Array) -> Array | float:
        """Give what turns the kernels' log density of a score into that of the value."""
        if self.levels:
            return 0.0
        # The slope is infinite at the origin.
        bend = (self.power - 1) * np.log(np.maximum(np.abs(column - self.origin) / self.unit, 1e-3))
        return np.asarray(bend - np.log(self.unit * self.spread * (2 * np.pi) ** 0.5))

    def _nearest(self, values: Array) -> Indices:
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, values)


def _raise(values: Array, power: float) -> Array:
    return np.copysign(np.abs(values) ** power, values)

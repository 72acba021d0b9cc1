"""The colours and axes that all plots share."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:
    # Signatures can then name these without importing Matplotlib.
    Axes = Figure = Any

# From the Okabe-Ito palette, which stays distinct under colour blindness.
OBSERVED, IMPUTED, GUIDE = "#0072B2", "#D55E00", "#666666"
MOST_POINTS = 2000


def new_figure(*shape: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    import matplotlib.pyplot as plt

    return plt.subplots(*shape, figsize=size, layout="constrained")


def axes_for(ax: Axes | None, height: float = 3.4) -> Axes:
    return ax or new_figure(size=(7, height))[1]


def plain(label: object) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(label).replace("$", r"\$")

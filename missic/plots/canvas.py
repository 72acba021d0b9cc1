"""The colours and axes that all plots share."""

from typing import Any

lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

# From the Okabe-Ito palette, which stays distinct under colour blindness.
OBSERVED, IMPUTED, GUIDE = "#0072B2", "#D55E00", "#666666"
MOST_POINTS = 2000


def new_figure(*shape: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    return plt.subplots(*shape, figsize=size, layout="constrained")


def axes_for(ax: Axes | None, height: float = 3.4) -> Axes:
    return ax or new_figure(size=(7, height))[1]


def plain(label: object) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(label).replace("$", r"\$")

"""The picture of a :class:`Selection`."""

import numpy as np
from matplotlib.figure import Figure

from ..plots import _project, figure_of, new_axes, plot_embedding
from .result import Selection


def plot_selection(selection: Selection, title: object = "") -> Figure:
    """The network as a star among the simulated graphs."""
    labels = [name for name, rows in selection.simulated.items() for _ in rows]
    rows = np.vstack([*selection.simulated.values(), selection.observed])
    axes = new_axes(8, 5)
    verdict = f"{title}: {selection.best or 'none of these'}".removeprefix(": ")
    plot_embedding(rows, [*labels, "observed"], verdict, axes)
    axes.collections[-1].remove()
    point = _project(rows)[0][-1]
    axes.plot(point[0], point[1], "k*", markersize=14, markeredgecolor="white", label="the network")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure_of(axes)

"""The ranking as a picture."""

import numpy as np
from matplotlib.figure import Figure

from ..plots import as_label
from .result import MARGINAL, Selection
from .summary import ASPECTS

DARKEST_GAP = 2
EXPLAINED = "#cfe8f3"


def plot_ranking(selection: Selection, title: object = "") -> Figure:
    """A row for each family, the nearest on top: its gap in each aspect, and its distance."""
    names = selection.ranking
    fits = [selection.families[name] for name in names]
    gaps = np.array([[aspect.gap for aspect in fit.aspects.values()] for fit in fits])
    explained = np.array([[aspect.explained for aspect in fit.aspects.values()] for fit in fits])
    figure = Figure((10, 1.3 + 0.33 * len(names)), layout="constrained")
    grid, bars = figure.subplots(1, 2, sharey=True, width_ratios=(5, 2.2))

    shown = np.ma.masked_where(explained, gaps)
    grid.imshow(shown, cmap="Oranges", vmin=0, vmax=DARKEST_GAP, aspect="auto")
    for (row, column), gap in np.ndenumerate(gaps):
        text = "explained" if explained[row, column] else f"{gap:.2f}"
        is_dark = gap > 0.6 * DARKEST_GAP and not explained[row, column]
        grid.text(column, row, text, ha="center", va="center", color="w" if is_dark else "k")
    grid.set_xticks(range(len(ASPECTS)), list(ASPECTS))
    grid.set_yticks(range(len(names)), [as_label(name) for name in names])
    grid.set(facecolor=EXPLAINED, xlabel="gap between the network and the family")
    grid.tick_params(length=0, labeltop=True, labelbottom=False)
    grid.spines[:].set_visible(False)

    colours = ["tab:blue" if fit.fits else "darkgrey" for fit in fits]
    drawn = bars.barh(range(len(fits)), [fit.distance for fit in fits], color=colours)
    labels = [f"{fit.distance:.2f}" + (", fits" if fit.fits else "") for fit in fits]
    bars.bar_label(drawn, labels, padding=3)
    bars.set(xlabel="distance: the mean gap", xticks=[], xmargin=0.3)
    bars.tick_params(length=0)
    bars.spines[:].set_visible(False)
    figure.suptitle(as_label(f"{title}: {_headline(selection)}".removeprefix(": ")), wrap=True)
    return figure


def _headline(selection: Selection) -> str:
    if selection.best is not None and selection.p_values[selection.best] > MARGINAL:
        return f"{selection.best} fits best"
    fit = "none fits" if selection.best is None else f"{selection.best} fits only just"
    doubt = ", but too close to call" if selection.too_close_to_call else ""
    return f"{fit}; {selection.nearest} is nearest{doubt}"

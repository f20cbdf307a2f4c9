"""Pictures, drawn without touching pyplot's global state."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from .io.atomic import atomic_path, check_writable
from .prediction.task import CLASSIFICATION, REGRESSION, Task

if TYPE_CHECKING:
    from .coverage import CoverageCurve


def check_figure_path(path: str | PathLike[str]) -> None:
    check_writable(path)
    if Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"a picture's name must end in .png, .pdf or .svg, got {path}")


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    check_figure_path(path)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=130)


def new_axes(width: float = 6.4, height: float = 4.6) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def as_label(text: object) -> str:
    """``text`` as Matplotlib will show it, unchanged: it reads dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def plot_embedding(
    embedding: np.ndarray, labels: Sequence[object], title: str = "", axes: Axes | None = None
) -> Figure:
    """The first two principal components of the standardised ``embedding [G, F]``, by label."""
    axes, points = _principal_axes(embedding, title, axes or new_axes())
    for label in dict.fromkeys(labels):
        members = np.array([item == label for item in labels])
        axes.scatter(
            points[members, 0],
            points[members, 1],
            s=12,
            alpha=0.7,
            linewidths=0,
            label=as_label(label),
        )
    axes.legend(markerscale=2)
    return figure_of(axes)


def plot_targets(embedding: np.ndarray, task: Task, y: np.ndarray, title: str = "") -> Figure:
    """Like ``plot_embedding``, coloured by the first column of ``y [G, T]``."""
    first, name = y[:, 0], task.names[0]
    if task.kind != REGRESSION:
        names = task.names if task.kind == CLASSIFICATION else [f"{name} = {k}" for k in (0, 1)]
        labels = ["no label" if np.isnan(k) else names[int(k)] for k in first]
        return plot_embedding(embedding, labels, title)
    axes, points = _principal_axes(embedding, title, new_axes())
    dots = axes.scatter(points[:, 0], points[:, 1], c=first, s=12, alpha=0.7, linewidths=0)
    figure_of(axes).colorbar(dots, label=as_label(name))
    return figure_of(axes)


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def _principal_axes(embedding: np.ndarray, title: str, axes: Axes) -> tuple[Axes, np.ndarray]:
    """``axes``, labelled for the first two principal components, and those components."""
    pca = PCA(2, random_state=0)
    points = pca.fit_transform(StandardScaler().fit_transform(embedding.astype(float)))
    first, second = pca.explained_variance_ratio_
    axes.set(xlabel=f"component 1 ({first:.0%})", ylabel=f"component 2 ({second:.0%})")
    axes.set_title(as_label(title))
    return axes, points


def plot_coverage(
    curve: "CoverageCurve", simulated: Mapping[int, float] | None = None, title: object = ""
) -> Figure:
    """``S(n)``, beside the cavity method's line ``B n`` and any ``simulated`` values."""
    axes, shown = new_axes(), curve.steps > 0
    steps = curve.steps[shown]
    axes.plot(steps, curve.sites[shown], label=f"S(n), by {curve.method}")
    if curve.prefactor > 0:
        axes.plot(steps, curve.prefactor * steps, "--", label=f"B n, B = {curve.prefactor:.3f}")
    if simulated:
        axes.plot(list(simulated), list(simulated.values()), "ko", ms=4, label="simulation")
    axes.axhline(curve.reachable, color="grey", linewidth=0.8, label="reachable nodes")
    axes.set(
        xscale="log", xlabel="steps n", ylabel="distinct nodes", ylim=(0.5, 2 * curve.reachable)
    )
    axes.set(yscale="log", title=as_label(title))
    axes.legend(loc="lower right")
    return figure_of(axes)

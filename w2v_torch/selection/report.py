"""A selection as a table and a verdict."""

from collections.abc import Iterator

from .result import MARGINAL, FamilyFit, Selection
from .summary import ASPECTS

HARDLY_VARIES = 1000  # standard deviations


def as_text(selection: Selection) -> str:
    header = ["family", "distance", *ASPECTS, "p-value", "fits", "probability", "parameters"]
    rows = [header, *([name, *_cells(selection.families[name])] for name in selection.ranking)]
    if selection.best is None:  # the probabilities assume that some family is right
        rows = [row[:-2] + row[-1:] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), parameters]).rstrip()
        for name, *cells, parameters in rows
    ]
    key = "An aspect shows yes if the family explains it, and otherwise the gap that is left."
    return "\n".join([*table, key, "", *_verdict(selection), selection.treatment])


def _cells(fit: FamilyFit) -> list[str]:
    parameters = [
        f"{name} {value:.3g}" + (f" ({low:.3g} to {high:.3g})" if fit.fits and low < high else "")
        for name, (value, low, high) in fit.parameters.items()
    ]
    return [
        f"{fit.distance:.2f}",
        *("yes" if explained else f"{gap:.2f}" for gap, explained in fit.aspects.values()),
        f"{fit.p_value:.3f}",
        "yes" if fit.fits else "no",
        f"{fit.probability:.3f}",
        ", ".join(parameters),
    ]


def _verdict(selection: Selection) -> Iterator[str]:
    yield f"Best: {selection.best or 'none of these'}"
    if selection.indistinguishable:
        yield f"The tests cannot tell it from: {', '.join(selection.indistinguishable)}"
    if selection.best is not None:
        if selection.p_values[selection.best] > MARGINAL:
            return
        yield "It fits only just, and may not with another seed."
    yield f"Nearest: {selection.nearest}"
    if selection.too_close_to_call:
        yield f"Too close to call against: {', '.join(selection.too_close_to_call)}"
    fit = selection.families[selection.nearest]
    for words, wanted in (("It explains", True), ("It leaves unexplained", False)):
        if names := [name for name, aspect in fit.aspects.items() if aspect.explained == wanted]:
            yield f"{words}: {', '.join(names)}"
    yield "Against its graphs, the network stands out in"
    for name, distance in fit.outliers.items():
        side = "above" if distance > 0 else "below"
        if abs(distance) < HARDLY_VARIES:
            yield f"  {name}: {abs(distance):.0f} standard deviations {side}"
        else:
            yield f"  {name}: {side} the simulations, which hardly vary"

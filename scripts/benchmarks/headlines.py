"""Draws docs/figures/headlines.png from the manual's tables, so that the two cannot disagree."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[2] / "docs"
OURS, OTHERS = "#1f6fb2", ("#8c8c8c", "#cfcfcf")


def table(page, corner):
    """The table whose first heading is ``corner``, with the first number of each cell."""
    text = (DOCS / page).read_text()
    lines = text[text.index(f"\n| {corner} |") :].strip().split("\n\n")[0].splitlines()
    head, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    cells = pd.DataFrame(rows, columns=head).set_index(corner)
    return cells.apply(lambda c: c.str.replace(",", "").str.extract(r"([\d.]+)")[0].astype(float))


def draw_bars(axes, values, colours, title, label_format):
    """A group of bars for each row of ``values``, and a colour for each column."""
    height = 0.8 / len(values.columns)
    places = np.arange(len(values))
    for k, (name, colour) in enumerate(zip(values, colours, strict=False)):
        bars = axes.barh(places + k * height, values[name], height, color=colour, label=name)
        axes.bar_label(bars, fmt=label_format, padding=2, fontsize=8)
    axes.set_yticks(places + 0.4 - height / 2, [name.replace("`", "") for name in values.index])
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.tick_params(labelsize=9)
    axes.set_title(title, fontsize=10, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    if len(values.columns) > 1:
        axes.legend(
            fontsize=8, frameon=False, ncols=3, loc="upper right", bbox_to_anchor=(1, -0.07)
        )


def main():
    figure = Figure((13, 4.2), layout="constrained")
    speed, zinc, molecules = figure.subplots(1, 3)
    ratios = table("benchmarks.md", "30 return probabilities")[["Ratio"]]
    speed.set_xscale("log")
    draw_bars(speed, ratios, [OURS], "Times as fast as PyG's RWSE", "{:g}x")
    speed.set_xlim(left=1)
    errors = table("gnn.md", "ZINC-12k")[["Test MAE"]]
    draw_bars(
        zinc, errors, [[OTHERS[0], *[OURS] * 3]], "ZINC-12k: test MAE, lower is better", "%.3f"
    )
    scores = table("types.md", "Features").drop(columns="Mean").T
    draw_bars(molecules, scores, [OURS, *OTHERS], "Molecules, scaffold folds (%)", "%.1f")
    figure.savefig(DOCS / "figures/headlines.png", dpi=110)


if __name__ == "__main__":
    main()

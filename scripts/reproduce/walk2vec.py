"""Reproduces "Graph Model Selection via Random Walks"."""

import numpy as np
import walk2vec_jobs as jobs
from runner import main, panels
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler
from walk2vec_jobs import ENCODERS, FEW_STARTS, TOPOLOGICAL, Problem

PAPER_COLUMNS = tuple(ENCODERS)[:4]
SYMBOL = {"blocks": "delta", "cliques": "k"}
PICTURED_GRAPHS = 100
MAX_TOPOLOGICAL_NODES = 4000  # it holds several n x n matrices


def threshold(kind, size, p):
    """The detection limit of spectral methods."""
    return 2 * np.sqrt(p / size) if kind == "blocks" else np.sqrt(size * p / (1 - p))


def best_auc(size, p, delta):
    """The limit for large ``size`` of the best test's AUC, from signed cycle counts."""
    signal = size * delta**2 / (4 * p * (1 - p))
    if signal >= 1:
        return 1
    return norm.cdf(np.sqrt(max(-np.log1p(-signal) - signal - signal**2 / 2, 0)) / 2)


def problem_of(run, kind, p=None):
    settings = run.settings
    return Problem(kind, settings["num_nodes"], p or settings[kind]["p"], settings["seed"])


def trained_recipes(run, kind):
    recipes = {f"{name}, end to end": r for name, r in run.settings[kind]["end_to_end"].items()}
    run.complete(jobs.train, [(problem_of(run, kind), recipe) for recipe in recipes.values()])
    return recipes


def scored(run, fittings, recipes, values, count, topological, lengths):
    """For each fitting, and then each value: every column's AUC and its error."""
    run.complete(jobs.fit, fittings)
    run.complete(
        jobs.embed,
        [
            job
            for fitting in fittings
            for value in (None, *values)
            for part in ("train", "test")
            for job in jobs.class_jobs(fitting, recipes, value, part, count, topological)
        ],
    )
    cells = [(f, recipes, value, count, topological, lengths) for f in fittings for value in values]
    return run.map(jobs.score, cells)


def table(run, kind):
    settings, own, problem = run.settings, run.settings[kind], problem_of(run, kind)
    lengths, recipes = settings["walk_lengths"], trained_recipes(run, kind)
    fitting = problem, tuple(ENCODERS), max(lengths), settings["fit_graphs"]
    counts = settings["per_class"], settings["topological_per_class"]
    results = scored(run, [fitting], recipes, own["values"], *counts, lengths)

    def cells(name):
        return ["{:.3f} ± {:.3f}".format(*result[name]) for result in results]

    rows = [[name, *cells(name)] for name in (TOPOLOGICAL, *ENCODERS, *recipes, "Edge count")]
    if kind == "blocks":
        optimum = (best_auc(problem.size, problem.p, delta) for delta in own["values"])
        rows.append(["Optimum for large n", *(f"{value:.3f}" for value in optimum)])
        draw_walk_lengths(run, problem, own["values"], results)
    run.table(kind, [SYMBOL[kind], *own["values"]], rows)
    classes = {
        value: jobs.class_rows(run, fitting, recipes, value, "test", *counts)
        for value in (None, *own["pictured"])
    }
    draw_components(run, kind, classes, max(lengths))


def draw_walk_lengths(run, problem, values, results):
    figure, [row] = panels(1, 2, 4.6, 3.6, sharey=True)
    lengths, rows = run.settings["walk_lengths"], []
    for axes, name in zip(row, FEW_STARTS, strict=True):
        curves = np.array([[r[f"{name}/{length}"][0] for r in results] for length in lengths])
        for length, curve in zip(lengths, curves, strict=True):
            axes.plot(values, curve, "o-", ms=3, label=f"{length} steps")
        axes.axvline(threshold(*problem[:3]), color="k", linestyle="--", linewidth=1)
        axes.set(title=name, xlabel="delta")
        above = np.array(values) > threshold(*problem[:3])
        rows.append([name, *(f"{auc:.3f}" for auc in curves[:, above].mean(1))])
    row[0].set(ylabel="AUC")
    row[0].legend()
    run.save("fig3_walk_length", figure)
    run.table("walk_lengths", ["Mean AUC above the threshold; steps", *lengths], rows)


def draw_components(run, kind, classes, longest):
    """Figs. 2 and 7, or 5 and 8, and the silhouette of the classes in each picture."""
    figure, grid = panels(2, 3)
    rows = []
    for axes, name in zip(grid.T.flat, (*ENCODERS, TOPOLOGICAL), strict=True):
        groups = [found[name][:PICTURED_GRAPHS].astype(float) for found in classes.values()]
        if name in FEW_STARTS:
            groups = [jobs.up_to_step(group, longest, 15) for group in groups]
        labels = np.repeat(np.arange(len(groups)), len(groups[0]))
        # The literal recipe scales nothing. The other columns come in unrelated units.
        x = StandardScaler(with_std="literal" not in name).fit_transform(np.vstack(groups))
        points = PCA(2, random_state=0).fit_transform(x)
        for label, value in enumerate(classes):
            legend = "ER" if value is None else f"{SYMBOL[kind]} = {value}"
            axes.scatter(*points[labels == label].T, s=9, alpha=0.7, linewidths=0, label=legend)
        axes.set(title=name, xticks=[], yticks=[])
        rows.append([name, *(f"{silhouette_score(z, labels):z.2f}" for z in (points, x))])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    run.save(f"pca_{kind}", figure)
    run.table(f"silhouettes_{kind}", ["Silhouette", "Two components", "All columns"], rows)


def blocks(run):
    """Table 1, and Figs. 2, 3 and 7."""
    table(run, "blocks")


def cliques(run):
    """Table 2, and Figs. 5 and 8."""
    table(run, "cliques")


def heat_maps(run):
    """Figs. 4 and 6."""
    settings = run.settings
    figure, grid = panels(2, 4, 3.1, 2.8, sharex="row", sharey="row")
    for row, kind in zip(grid, SYMBOL, strict=True):
        densities, values = (settings[kind]["heat_map"][key] for key in ("p", "values"))
        fittings = [
            (problem_of(run, kind, p), PAPER_COLUMNS, 15, settings["fit_graphs"] // 2)
            for p in densities
        ]
        results = scored(run, fittings, {}, values, settings["heat_map_per_class"], 0, [15])
        for axes, name in zip(row, PAPER_COLUMNS, strict=True):
            auc = np.reshape([result[name][0] for result in results], (len(densities), -1))
            mesh = axes.pcolormesh(
                values, range(len(densities)), auc, vmin=0.5, vmax=1, cmap="turbo"
            )
            limits = threshold(kind, settings["num_nodes"], np.array(densities))
            axes.plot(limits, range(len(densities)), "wo--", markeredgecolor="k")
            axes.set(title=name, xlabel=SYMBOL[kind])
        row[0].set_yticks(range(len(densities)), densities)
        row[0].set(ylabel="p")
    figure.colorbar(mesh, ax=grid, label="AUC", shrink=0.6)
    run.save("heat_maps", figure)


def cost(run):
    """Times, with one job at a time. Run it on an idle machine."""
    settings = run.settings["cost"]
    cases = [(problem_of(run, kind), trained_recipes(run, kind), 7, True) for kind in SYMBOL]
    run.workers = 1
    sparse, dense = run.map(jobs.timing, cases)
    rows = [[name, *(f"{1e3 * t[name]:.0f}" for t in (sparse, dense))] for name in sparse]
    run.table("times", ["Milliseconds for one graph", "Table 1", "Table 2"], rows)

    sizes, seed = settings["sizes"], run.settings["seed"]
    problems = [Problem("blocks", n, settings["mean_degree"] / n, seed) for n in sizes]
    cases = [(p, {}, settings["repeats"], p.size <= MAX_TOPOLOGICAL_NODES) for p in problems]
    results, rows = run.map(jobs.timing, cases), []
    figure, [[axes]] = panels(1, 1, 5.5, 4)
    for name in results[0]:
        seconds = [result[name] for result in results if name in result]
        axes.loglog(sizes[: len(seconds)], seconds, "o-", ms=4, label=name)
        slope = np.polyfit(np.log(sizes[: len(seconds)][-3:]), np.log(seconds[-3:]), 1)[0]
        rows.append([name, f"{slope:.2f}"])
    axes.set(xlabel="nodes", ylabel="seconds", title=f"ER, mean degree {settings['mean_degree']}")
    axes.legend()
    run.save("cost", figure)
    run.table("cost", ["Column", "Exponent of n, over the largest three sizes"], rows)


if __name__ == "__main__":
    main("walk2vec", __doc__, blocks, cliques, heat_maps, cost)

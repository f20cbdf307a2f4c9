"""Reproduces "The average number of distinct sites visited by a random walker on random graphs"."""

from itertools import product

import networkx as nx
import numpy as np
import torch
from runner import main, panels, seed_of
from scipy.optimize import curve_fit

from w2v_torch import generators
from w2v_torch.functional import (
    cavity,
    clustering,
    distinct_sites,
    fit_scaling_function,
    scaling_function,
    simulate_distinct_sites,
)

FAMILIES = {
    "Regular": generators.random_regular,
    "RER": lambda size, k, seed: generators.regular_plus_random(size, k - 1, 1, seed=seed),
    "ER": generators.giant_component,
    "Scale-free": lambda size, k, seed: generators.preferential_attachment(size, k // 2, seed=seed),
}
TOLERANCE, PATIENCE = 1e-5, 10  # the paper's stopping rule
SETTLED = 100  # steps; the paper's forms leave out the first few, when S(n) is near n


def instances(run, seed, family, size, degree, count):
    for number in range(count):
        own = seed_of(seed, family, size, degree, number)
        yield FAMILIES[family](size, degree, seed=own).to(run.device), own


def solve(run, seed, family, size, degree, count, walkers, longest):
    """One row for each graph. Without walkers there are no curves."""
    steps = np.unique(np.geomspace(1, longest * size, 48).round().astype(int))
    rows = []
    for graph, own in instances(run, seed, family, size, degree, count):
        solution = cavity(graph, tol=TOLERANCE, patience=PATIENCE)
        row = {
            "nodes": graph.num_nodes,
            "degree": graph.num_edges / graph.num_nodes,
            "B": solution.prefactor.item(),
            "sweeps": solution.sweeps.item() - PATIENCE,
        }
        if walkers:
            walks = simulate_distinct_sites(graph, steps, walkers=walkers, seed=own)
            row["simulated"] = walks.mean[0].tolist()
            row["predicted"] = distinct_sites(graph, steps, method="cavity")[0].tolist()
        rows.append(row)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"steps": steps}


def ensembles(run, families, sizes, degrees):
    """Results by ``(family, size, degree)``; walks are simulated where a figure needs them."""
    settings, keys = run.settings, list(product(families, sizes, degrees))

    def job(family, size, degree):
        place = settings["sizes"].index(size)
        is_linear = family == "ER" and degree in settings["linear_degrees"]
        walkers = settings["walkers"][place] * (degree in settings["collapse_degrees"] or is_linear)
        count, longest = settings["graphs"][place], settings["longest_walk"]
        return settings["seed"], family, size, degree, count, walkers, longest

    return dict(zip(keys, run.map(solve, [job(*key) for key in keys]), strict=True))


def averages(found):
    """``V``, ``B``, the steps and ``S(n)``."""
    return found["nodes"].mean(), found["B"].mean(), found["steps"], found["simulated"].mean(0)


def linear(run):
    """Fig. 1."""
    size, rows = run.settings["main_size"], []
    figure, [[axes]] = panels(1, 1, 5, 4)
    results = ensembles(run, ["ER"], [size], run.settings["linear_degrees"])
    for (*_, degree), found in results.items():
        nodes, prefactor, steps, sites = averages(found)
        early = steps <= nodes / 10
        axes.loglog(prefactor * steps[early], sites[early], "o", ms=4, label=f"<k> = {degree}")
        at = np.abs(steps - size / 100).argmin()
        ratio = found["simulated"][:, at] / (found["B"] * steps[at])
        error = ratio.std(ddof=1) / len(ratio) ** 0.5
        rows.append([degree, f"{prefactor:.4f}", steps[at], f"{ratio.mean():.3f} ± {error:.3f}"])
    axes.axline((1, 1), (10, 10), color="k", linewidth=0.8, label="S = B n")
    axes.set(xlabel="B n", ylabel="simulated S(n)", title=f"ER, V = {size:,}")
    axes.legend()
    run.save("fig1_linear", figure)
    run.table("linear", ["Mean degree", "B", "n", "S(n) / (B n)"], rows)


def hyperbola(degree, c1, c2):
    return (degree - c1) / (degree - c2)


def prefactors(run):
    """Fig. 2, the hyperbolic fit, the conjectured bound and the number of sweeps."""
    settings, rows = run.settings, []
    figure, [[whole, excess]] = panels(1, 2, 4.6, 3.6)
    for family in FAMILIES:
        found = list(
            ensembles(run, [family], [settings["main_size"]], settings["degrees"]).values()
        )
        degree, prefactor, sweeps = (
            np.array([one[name] for one in found]) for name in ("degree", "B", "sweeps")
        )
        x, y = degree.mean(1), prefactor.mean(1)
        (c1, c2), _ = curve_fit(hyperbola, x, y, (2, 1))
        grid = np.linspace(x.min(), x.max())
        for axes, base in ((whole, lambda k: 0), (excess, lambda k: hyperbola(k, 2, 1))):
            [marks] = axes.plot(x, y - base(x), "o", ms=4, label=family)
            axes.plot(grid, hyperbola(grid, c1, c2) - base(grid), color=marks.get_color(), lw=1)
        rows.append(
            [
                family,
                *(f"{value:.3f}" for value in (c1, c2, c1 - c2)),
                f"{np.abs(hyperbola(x, c1, c2) - y).max():.4f}",
                f"{(prefactor - hyperbola(degree, 2, 1)).min():+z.5f}",
                f"{sweeps[0].mean():.0f} to {sweeps[-1].mean():.0f}",
            ]
        )
    whole.set(xlabel="mean degree <k>", ylabel="B")
    excess.set(xlabel="mean degree <k>", ylabel="B - (<k> - 2) / (<k> - 1)")
    whole.legend()
    run.save("fig2_prefactor", figure)
    header = ["Family", "c1", "c2", "c1 - c2", "Worst misfit", "Least B - bound", "Sweeps"]
    run.table("prefactors", header, rows)


def bound(run):
    """The conjecture on tree-like graphs outside the paper's ensembles: stretched regular ones."""
    size, rows = run.settings["triangles"]["size"], []
    core = nx.random_regular_graph(3, size, run.settings["seed"])
    graphs = {"3-regular": core}
    graphs["with every edge cut in two"] = nx.Graph((e, end) for e in core.edges for end in e)
    graphs["with a leaf on every node"] = nx.Graph([*core.edges, *((v, -1 - v) for v in core)])
    graphs["joined by one edge to a 10-regular graph"] = joined = nx.disjoint_union(
        core, nx.random_regular_graph(10, size, run.settings["seed"])
    )
    joined.add_edge(0, size)
    for name, graph in graphs.items():
        degree = 2 * graph.number_of_edges() / len(graph)
        values = degree, cavity(graph, device=run.device).prefactor.item(), hyperbola(degree, 2, 1)
        rows.append([name, *(f"{value:.4f}" for value in values)])
    run.table("bound", ["Graph", "Mean degree", "B", "(<k> - 2) / (<k> - 1)"], rows)


def fitted_form(results, family):
    """The paper's ``f``, fitted to all of a family's curves, and its parameters."""
    curves = [averages(found) for key, found in results.items() if key[0] == family]
    x = np.concatenate([(b * n / v)[n >= SETTLED] for v, b, n, _ in curves])
    y = np.concatenate([(s / (b * n))[n >= SETTLED] for _, b, n, s in curves])
    a, b = fit_scaling_function(x, y, fit_b=family == "Scale-free")
    return lambda x: scaling_function(torch.as_tensor(x), a, b).numpy(), a, b


def finite_size(run):
    """Figs. 3 and 4, with the error of the paper's fit and of the curve that needs none."""
    settings, rows = run.settings, []
    results = ensembles(run, FAMILIES, settings["sizes"], settings["collapse_degrees"])
    saturation, upper = panels(2, 4, 3.1, 2.7, sharey="row")
    collapse, lower = panels(2, 4, 3.1, 2.7, sharey="row", sharex=True)
    for column, family in enumerate(FAMILIES):
        form, a, b = fitted_form(results, family)
        shown = results[family, settings["main_size"], settings["collapse_degrees"][0]]
        draw_saturation(upper[:, column], family, shown, form)
        own = {key[1:]: found for key, found in results.items() if key[0] == family}
        errors = draw_collapse(lower[:, column], family, own, form)
        for size in settings["sizes"]:
            worst = np.max([value for key, value in errors.items() if key[0] == size], 0)
            rows.append([family, f"{size:,}", f"{a:.2f}", f"{b:.2f}", *(f"{e:.1%}" for e in worst)])
    upper[0, 0].legend()
    lower[0, 0].legend(fontsize=7)
    lower[1, 0].legend(fontsize=7)
    run.save("fig3_saturation", saturation)
    run.save("fig4_collapse", collapse)
    header = ["Family", "V", "a", "b", "Fitted f(x)", "No fit", "Simulation's error"]
    run.table("finite_size", header, rows)


def draw_saturation(column, family, found, form):
    nodes, prefactor, steps, sites = averages(found)
    x = steps / nodes
    for axes in column:
        axes.plot(x, sites / nodes, "o", ms=3, label="simulation")
        axes.plot(x, prefactor * x * form(prefactor * x), label="fitted f(x)")
        axes.plot(x, found["predicted"].mean(0) / nodes, "k", lw=0.8, label="no fit")
        axes.plot(x, prefactor * x, "r--", lw=1, label="B n")
        axes.set(xlabel="n / V", ylabel="S(n) / V" if family == "Regular" else "")
    column[0].set(title=family, ylim=(0, 1.1))
    column[1].set(xscale="log", yscale="log")


def draw_collapse(column, family, results, form):
    """Returns, by size and degree, the largest relative errors past the first steps."""
    errors, (top, bottom) = {}, column
    for (size, degree), found in results.items():
        nodes, prefactor, steps, sites = averages(found)
        x, late = prefactor * steps / nodes, steps >= SETTLED
        label = f"V = {size:,}, <k> = {degree}"
        top.semilogx(x, sites / (prefactor * steps), "o", ms=2, label=label)
        fitted = prefactor * steps * form(x) / sites - 1
        unfitted = found["predicted"].mean(0) / sites - 1
        noise = found["simulated"].std(0, ddof=1) / len(found["B"]) ** 0.5 / sites
        for gap, colour, name in ((fitted, "tab:orange", "fitted f(x)"), (unfitted, "k", "no fit")):
            bottom.plot(
                x[late], 100 * gap[late], color=colour, lw=0.8, label=None if errors else name
            )
        errors[size, degree] = [np.abs(gap[late]).max() for gap in (fitted, unfitted, noise)]
    grid = np.geomspace(1e-5, 8, 200)
    top.plot(grid, form(grid), color="tab:orange", lw=1)
    top.plot(grid[grid > 0.7], 1 / grid[grid > 0.7], "k:", lw=1)
    top.set(title=family, ylim=(0, 1.55))
    bottom.set(xlabel="x = B n / V")
    if family == "Regular":
        top.set(ylabel="S(n) / (B n)")
        bottom.set(ylabel="error in S(n), %")
    return errors


def count_triangles(run, *ensemble):
    graphs = instances(run, *ensemble)
    return {"share": [(clustering(graph) > 0).float().mean().item() for graph, _ in graphs]}


def triangles(run):
    """The share of the nodes that lie on a triangle."""
    settings, rows = run.settings["triangles"], []
    for family in FAMILIES:
        jobs = [
            (run.settings["seed"], family, settings["size"], degree, settings["graphs"])
            for degree in settings["degrees"]
        ]
        rows.append([family, *(f"{r['share'].mean():.1%}" for r in run.map(count_triangles, jobs))])
    run.table("triangles", ["Family", *(f"<k> = {k}" for k in settings["degrees"])], rows)


if __name__ == "__main__":
    main("distinct_sites", __doc__, linear, prefactors, bound, finite_size, triangles)

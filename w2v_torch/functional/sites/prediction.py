"""How many distinct nodes a walker sees, without simulating it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias, Unpack

import torch
from torch import Tensor

from ..._checks import check_choice, check_count
from ...graph import Graph, GraphLike, GraphOptions, as_graph, full_precision
from ...ops import sum_by
from .._inputs import Nodes, node_indices, step_counts
from ..cavity import ConvergenceWarning, cavity, solve_cavity
from ..sampling import NodeSample, sample_nodes, standard_error
from .first_visits import MAX_MOMENTS, SHORT, found_by_factoring, found_by_series

Method: TypeAlias = Literal["auto", "cavity", "resolvent", "factor"]
METHODS = ("auto", "cavity", "resolvent", "factor")

UNSAMPLED_NODES = 2048
LARGE_GRAPH = 30_000
SAMPLES, SAMPLES_IF_LARGE = 1024, 256
MAX_FLOAT32_DEGREE = 1000
PROBE_NODES = 64
CAVITY_TOLERANCE = 0.005


class Coverage(NamedTuple):
    """All ``[G, len(steps)]``.

    Attributes:
        sites: ``S(n)``.
        error: Its standard error from sampling nodes; zero where none were sampled.
        used_cavity: Where the cavity solution gave the answer.
    """

    sites: Tensor
    error: Tensor
    used_cavity: Tensor


def distinct_sites(
    graph: GraphLike,
    steps: int | Sequence[int] | Tensor,
    *,
    method: Method = "auto",
    samples: int | None = None,
    seed: int = 0,
    **options: Unpack[GraphOptions],
) -> Tensor:
    """``S(n)``: the mean number of nodes, besides its uniform start, that a walk has visited.

    Args:
        method: ``"cavity"`` is ``sum_j (1 - exp(-n pi_j / R_j))``, right for long walks on large,
            locally tree-like graphs. ``"resolvent"`` uses each node's true return probabilities,
            and is right on any graph. ``"factor"`` is the same by sparse LU: faster for long
            walks on road-like graphs, but without a gradient. ``"auto"`` takes the cavity
            solution where the resolvent confirms it on a few nodes, and else the resolvent.
        samples: The resolvent is computed at this many nodes of each graph. By default: all up
            to 2,048 nodes; then 1,024; and 256 past 30,000 nodes.
        seed: Seeds that sample.

    Returns:
        ``[G, len(steps)]``.
    """
    return predict_coverage(
        graph, steps, method=method, samples=samples, seed=seed, **options
    ).sites


@full_precision
def predict_coverage(
    graph: GraphLike,
    steps: int | Sequence[int] | Tensor,
    *,
    method: Method = "auto",
    samples: int | None = None,
    seed: int = 0,
    **options: Unpack[GraphOptions],
) -> Coverage:
    """``distinct_sites``, with its sampling error and the method that gave each value."""
    check_choice("method", method, METHODS)
    batch = _undirected(graph, options)
    ordered, column = step_counts(steps).to(batch.device).unique(return_inverse=True)
    counts = torch.where(batch.sizes > LARGE_GRAPH, SAMPLES_IF_LARGE, SAMPLES)
    counts = torch.where(batch.sizes > UNSAMPLED_NODES, counts, UNSAMPLED_NODES)
    if samples is not None:
        check_count("samples", samples, 2)
        counts.fill_(samples)

    sites = torch.zeros(batch.num_graphs, len(ordered), dtype=torch.float64, device=batch.device)
    error, used = (
        torch.zeros_like(sites),
        torch.full_like(sites, method == "cavity", dtype=torch.bool),
    )
    if method == "cavity":
        sites = _cavity_sites(batch, cavity(batch).escape, ordered)
    elif method == "auto" and len(large := (batch.sizes > counts).nonzero()[:, 0]):
        predicted, used[large] = checked_cavity_sites(batch.select(large), ordered, seed)
        sites = sites.index_copy(0, large, predicted)
    rest, wanted = (~used).any(1).nonzero()[:, 0], (~used).any(0).nonzero()[:, 0]
    if len(rest):
        part = batch.select(rest)
        sample = _sample(part, counts[rest], seed)
        found = _found(part, sample, ordered[wanted], method)
        total, spread = _extrapolate(part, sample, found, ordered[wanted])
        place = rest[:, None], wanted
        sites = torch.where(used, sites, sites.index_put(place, total))
        error = error.index_put(place, spread) * ~used
    sites, error = (t[:, column].to(batch.result_dtype) for t in (sites, error))
    return Coverage(sites, error, used[:, column])


@full_precision
def visit_probabilities(
    graph: GraphLike,
    steps: int | Sequence[int] | Tensor,
    *,
    nodes: Nodes = None,
    method: Literal["cavity", "resolvent", "factor"] = "resolvent",
    **options: Unpack[GraphOptions],
) -> Tensor:
    """The chance that each of ``nodes`` (default: all) has been visited, ``[nodes, len(steps)]``.

    Being the start counts as a visit, so a graph's chances add up to ``S(n) + 1``.
    See ``distinct_sites`` for the methods.
    """
    check_choice("method", method, METHODS[1:])
    batch = _undirected(graph, options)
    ordered, column = step_counts(steps).to(batch.device).unique(return_inverse=True)
    index = node_indices(batch, nodes)
    if index is None:
        index = torch.arange(batch.num_nodes, device=batch.device)
    if method == "cavity":
        found = _cavity_found(batch, cavity(batch).escape, ordered, index)
    else:
        found = _found(batch, NodeSample(index, torch.ones_like(index)), ordered, method)
    return (found + 1 / batch.sizes[batch.batch[index], None].double())[:, column].to(
        batch.result_dtype
    )


def checked_cavity_sites(graph: Graph, steps: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """The cavity method's ``S(n)``, and where the resolvent at a few nodes confirms it."""
    solution = solve_cavity(graph, graph.degree.new_ones(()), limit=200)
    sites = _cavity_sites(graph, solution.escape, steps)
    if steps[-1] <= SHORT or not solution.converged.any():
        return sites, torch.zeros_like(sites, dtype=torch.bool)
    with torch.no_grad():
        probe = _sample(graph, torch.full_like(graph.sizes, PROBE_NODES), seed)
        found, settled = found_by_series(graph, probe.nodes, steps, probe.weight, 4 * (SHORT + 1))
        excess = found - _cavity_found(graph, solution.escape, steps, probe.nodes)
        bias = sum_by(excess * probe.weight[:, None], graph.batch[probe.nodes], graph.num_graphs)
        doubt = bias.abs() + standard_error(graph, probe, excess)
    trusted = settled & solution.converged[:, None] & (steps > SHORT)
    return sites, trusted & (doubt <= CAVITY_TOLERANCE * sites)


def _undirected(graph: GraphLike, options: GraphOptions) -> Graph:
    batch = as_graph(graph, **options)
    if batch.directed:
        raise ValueError("predictions need an undirected graph; use simulate_distinct_sites")
    return batch


def _ceiling(graph: Graph) -> Tensor:
    """``[N]`` the chance of starting at another node of the same component."""
    return (graph.reach - 1 / graph.sizes[graph.batch].double()).clamp(min=0)


def _cavity_found(graph: Graph, escape: Tensor, steps: Tensor, nodes: Tensor | slice) -> Tensor:
    rate = (escape * graph.stationary / graph.reach)[nodes, None]
    return -_ceiling(graph)[nodes, None] * torch.expm1(-rate * steps)


def _cavity_sites(graph: Graph, escape: Tensor, steps: Tensor) -> Tensor:
    found = (_cavity_found(graph, escape, few, slice(None)) for few in steps.split(8))
    return torch.cat([graph.sum_nodes(part) for part in found], 1)


def _sample(graph: Graph, counts: Tensor, seed: int) -> NodeSample:
    """Hubs matter in short walks, and all nodes equally in long ones."""
    priority = _ceiling(graph) * (1 + graph.stationary * graph.sizes[graph.batch])
    return sample_nodes(graph, priority, counts, seed)


def _found(graph: Graph, sample: NodeSample, steps: Tensor, method: str) -> Tensor:
    if method == "factor":
        found = found_by_factoring(graph, sample.nodes, steps)
    else:
        # Hundreds of moments are added up. At a hub, float32's rounding in them does not cancel.
        is_hubbed = graph.num_nodes > 0 and graph.rowptr.diff().max() > MAX_FLOAT32_DEGREE
        exact = replace(graph, value=graph.weight.double()) if is_hubbed else graph
        found, settled = found_by_series(exact, sample.nodes, steps, sample.weight)
        if not settled.all():
            warnings.warn(
                f"the resolvent did not converge for {steps[~settled.all(0)][0]} steps in "
                f"{MAX_MOMENTS} terms: pass method='factor', or ask for fewer steps",
                ConvergenceWarning,
                stacklevel=4,
            )
    # The contour's error must not push a chance out of range, nor cut its gradient.
    bounded = found.clamp(min=0).minimum(_ceiling(graph)[sample.nodes, None]) * (steps > 0)
    return found + (bounded - found).detach()


def _extrapolate(
    graph: Graph, sample: NodeSample, found: Tensor, steps: Tensor
) -> tuple[Tensor, Tensor]:
    """Each graph's sum of ``found`` over all nodes, and its error.

    A cheap guess for every node is scaled to match the sample. The guess is exact after one step
    and at saturation, and follows the cavity solution in between.
    """

    def weighted_sum(values: Tensor) -> Tensor:
        return sum_by(values * sample.weight[:, None], graph.batch[sample.nodes], graph.num_graphs)

    total = weighted_sum(found)
    if (sample.weight == 1).all():
        return total, torch.zeros_like(total)
    escape = solve_cavity(graph, graph.degree.new_tensor(0.98), limit=20, stop=False).escape
    arrivals = graph.weight * (graph.row != graph.col) / graph.degree[graph.row]
    first = (sum_by(arrivals.double(), graph.col, graph.num_nodes) / graph.sizes[graph.batch])[
        :, None
    ]
    remaining = 1 - first / _ceiling(graph).clamp(min=1e-300)[:, None]

    def guess(few: Tensor, nodes: Tensor | slice) -> Tensor:
        later = _cavity_found(graph, escape, (few - 1).clamp(min=0), nodes)
        return first[nodes] + remaining[nodes] * later

    everywhere = torch.cat([graph.sum_nodes(guess(few, slice(None))) for few in steps.split(8)], 1)
    sampled = guess(steps, sample.nodes)
    ratio = total / weighted_sum(sampled).clamp(min=1e-300)
    residual = (found - ratio[graph.batch[sample.nodes]] * sampled).detach()
    return ratio * everywhere, standard_error(graph, sample, residual)

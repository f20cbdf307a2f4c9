"""Finds blocks of nodes: from the walk's extreme modes, then by the block model's likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr
from scipy.sparse import csr_array
from scipy.special import xlogy

from ..functional.modes import extreme_modes
from ..generators.swaps import rewired
from ..graph import as_graph
from .network import Network

MAX_BLOCKS = 12
LOWER_MODES = 4
SEARCH_SEED = 0  # a network's blocks are the same, whatever seeds its simulations
NULL_GRAPHS, NULL_MARGIN = 3, 1.03  # a mode counts if it beats those of as many rewired graphs
ITERATIONS = 24


class Partition(NamedTuple):
    """``labels [n]`` run from the largest block; ``gain`` is in log-likelihood, over one block."""

    labels: np.ndarray
    gain: float


def block_counts(network: Network) -> tuple[int, int]:
    """How many blocks the modes suggest: up to their widest gap, and up to the noise."""
    rng = np.random.default_rng(SEARCH_SEED)
    nulls = [Network(network.n, rewired(network.edges, network.n, rng)) for _ in range(NULL_GRAPHS)]
    noise = NULL_MARGIN * max(abs(_modes(null)[0][0]) for null in nulls)
    strength = abs(_modes(network)[0])
    clear = np.clip((strength > noise).sum(), 1, MAX_BLOCKS - 1)
    gaps = -np.diff(strength[:clear], append=noise)
    return int(gaps.argmax()) + 2, int(clear) + 1


def find_blocks(network: Network, count: int, degree_corrected: bool) -> Partition:
    """At most ``count`` blocks, of any sizes, that may seek or avoid each other."""
    adjacency, degrees = network.adjacency(), network.degrees
    modes = _modes(network)[1]
    stationary = degrees / np.sqrt(degrees + degrees.mean())
    stationary /= np.linalg.norm(stationary)
    starts = [_cluster(np.column_stack([stationary, modes[:, : count - 1]]))]
    if not degree_corrected:
        # The modes are blind to blocks that differ in degree alone, as a core and its periphery do.
        labels = _cluster(np.column_stack([stationary, modes[:, : count - 2]]))
        largest = labels == np.bincount(labels).argmax()
        starts.append(np.where(largest & (degrees > degrees[largest].mean()), count - 1, labels))
    weight = degrees if degree_corrected else np.ones(network.n)
    found = [_by_size(_refine(adjacency, weight, labels, count)) for labels in starts]
    options = [Partition(labels, _gain(network, weight, labels)) for labels in found]
    return max(options, key=lambda option: option.gain)


def edge_counts(network: Network, labels: np.ndarray) -> np.ndarray:
    """``[K, K]`` the ends of edges in each block that lead to each block."""
    count, (source, target) = labels.max() + 1, labels[network.edges]
    one_way = np.bincount(source * count + target, minlength=count**2).reshape(count, count)
    return one_way + one_way.T


def _modes(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and vectors ``[n, modes]``, the strongest of either sign first."""
    found = extreme_modes(as_graph(network.data()), MAX_BLOCKS, LOWER_MODES, SEARCH_SEED)
    values, vectors = (tensor[0].double().numpy() for tensor in found)
    order = np.argsort(-abs(values))
    return values[order], vectors[:, order]


def _cluster(vectors: np.ndarray) -> np.ndarray:
    """A label for each row of ``[n, K]``, by pivoted QR (Damle, Minden and Ying 2019)."""
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = np.linalg.svd(vectors[pivots].T)
    return (vectors @ left @ right).argmax(1)


def _refine(adjacency: csr_array, weight: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Mean-field EM, for ``weight_i weight_j rate[r, s]`` expected edges between two nodes."""
    belief = np.eye(count)[labels]
    for _ in range(ITERATIONS):
        neighbours, mass = adjacency @ belief, weight @ belief + 1e-9
        # Half an edge more keeps the rate of two blocks that never meet above zero.
        rate = (belief.T @ neighbours + 0.5) / np.outer(mass, mass)
        score = np.log(rate) @ neighbours.T - np.outer(rate @ mass, weight)
        score += np.log(belief.mean(0) + 1e-12)[:, None]
        chance = np.exp(score - score.max(0))
        # Undamped, the two sides of a two-mode network would trade places at every step.
        belief = (belief + (chance / chance.sum(0)).T) / 2
    return belief.argmax(1)


def _gain(network: Network, weight: np.ndarray, labels: np.ndarray) -> float:
    ends, share = edge_counts(network, labels), np.bincount(labels, weight) / weight.sum()
    expected = 2 * network.m * np.outer(share, share)
    return float(xlogy(ends, ends / expected.clip(1e-12)).sum() / 2)


def _by_size(labels: np.ndarray) -> np.ndarray:
    return np.argsort(-np.bincount(labels), kind="stable").argsort()[labels]

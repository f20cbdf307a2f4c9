"""Dense, long-double NumPy versions of the formulas, sharing no code with the package."""

import numpy as np


def degrees(adjacency):
    degree = np.asarray(adjacency, np.longdouble).sum(1)
    return np.where(degree > 0, degree, 1)


def transition(adjacency):
    return (adjacency + np.diag(adjacency.sum(1) == 0)) / degrees(adjacency)[:, None]


def distributions(adjacency, start, length):
    step = transition(adjacency).T
    p = [np.asarray(start, np.longdouble)]
    for _ in range(length):
        p.append(step @ p[-1])
    return np.stack(p)


def distances(adjacency, start, length, metric="l2"):
    """[S, T + 1, T + 1]"""
    p = distributions(adjacency, start, length).transpose(2, 0, 1)
    q = p / np.sqrt(degrees(adjacency))
    if metric == "cosine":
        q /= np.sqrt((q * q).sum(2, keepdims=True))
    a, b = p[:, :, None], p[:, None]
    squared = ((q[:, :, None] - q[:, None]) ** 2).sum(3)
    formulas = {
        "l2": lambda: np.sqrt(squared),
        "cosine": lambda: squared / 2,
        "tv": lambda: abs(a - b).sum(3) / 2,
        "kl": lambda: ((a - b) * np.log((a + 1e-10) / (b + 1e-10))).sum(3),
    }
    return formulas[metric]().astype(float)


def upper(matrices):
    s, t = np.triu_indices(matrices.shape[-1], 1)
    return matrices[..., s, t]


def return_probabilities(adjacency, length):
    p = distributions(adjacency, np.eye(len(adjacency)), length)
    touched = (adjacency + adjacency.T).any(1)
    return np.einsum("tii->it", p[1:]).astype(float) * touched[:, None]


def cavity_variances(adjacency, z, sweeps):
    """The messages' plain iteration from zero, pair by pair."""
    degree, links = adjacency.sum(1), adjacency - np.diag(adjacency.diagonal())
    base = degree - z * adjacency.diagonal()
    m = np.zeros_like(adjacency)
    for _ in range(sweeps):
        arriving = z * z * links**2 * m
        m = np.zeros_like(m)
        for i, j in zip(*links.nonzero(), strict=True):
            m[i, j] = 1 / (base[i] - np.delete(arriving[:, i], j).sum())
    return degree / (base - z * z * (links**2 * m).sum(0)), m


def visit_probabilities(adjacency, steps):
    """[V, len(steps)], by making each node absorbing in turn."""
    size, step = len(adjacency), transition(adjacency).astype(float)
    out = np.empty((size, len(steps)))
    for j in range(size):
        rest = np.delete(np.delete(step, j, 0), j, 1)
        out[j] = [1 - np.linalg.matrix_power(rest, n).sum() / size for n in steps]
    return out

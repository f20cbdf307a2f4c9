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

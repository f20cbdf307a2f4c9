"""The plain form in which graphs are simulated and searched."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch_geometric.data import Data

from ..graph import Graph


class Network(NamedTuple):
    """A simple undirected graph: ``edges [2, m]`` holds each edge once."""

    n: int
    edges: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> "Network":
        pairs = torch.stack([graph.row, graph.col])[:, graph.row < graph.col]
        return cls(graph.num_nodes, pairs.cpu().numpy())

    @property
    def m(self) -> int:
        return self.edges.shape[1]

    @property
    def density(self) -> float:
        return 2 * self.m / (self.n * (self.n - 1))

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), minlength=self.n)

    def adjacency(self) -> csr_array:
        entries = np.hstack([self.edges, self.edges[::-1]])
        return csr_array((np.ones(2 * self.m), tuple(entries)), (self.n, self.n))

    def data(self) -> Data:
        return Data(edge_index=torch.from_numpy(self.edges), num_nodes=self.n)

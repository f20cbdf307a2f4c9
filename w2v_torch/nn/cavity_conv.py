"""The cavity iteration as a learned graph convolution."""

import torch
from torch import Tensor, nn

from .._checks import check_count
from ..ops import is_captured

WALKS = 4  # run side by side; eight were no more accurate on molecules, and slower
STEPS = 4


class CavityConv(nn.Module):
    """A graph convolution that also hears from gated walks that never turn back.

    ``forward(x [N, in_channels], edge_index [2, E], edge_attr [E, edge_dim]) -> [N, out_channels]``
    takes the place of PyG's ``GINEConv``, and costs ``O(E)`` after one sort of the edges.
    With features ``e`` on the edge ``j -> i``, and ``d_i`` edges arriving at ``i``::

        a_i           = x_i + sum over j of x_j * filter(e)
        w[j->i]       = sigmoid(gate(x_j) + gate'(e))
        m_1[j->i]     = w[j->i] * value(x_j)
        m_(t+1)[j->i] = w[j->i] * mean over l -> j, except l = i, of m_t[l->j]
        q_t[i]        = sum over j of m_t[j->i]
        out_i         = perceptron([a_i, q_2[i], q_3[i], q_4[i]] / sqrt(d_i))

    The named maps are learned and linear. As in the cavity equation, a message leaves out the
    node that it goes to, and is divided by the degree. So none exceeds the largest value, even
    at a hub.

    Messages follow the arrows, so store an undirected edge both ways. Each copy of a repeated
    edge sends its own message, and none of them comes straight back. A self-loop is its own
    reverse. A mean over no edges is zero, and an isolated node has ``d_i = 1``.

    Args:
        edge_dim: The columns of ``edge_attr``, or None if edges have no features.
    """

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int | None = None) -> None:
        super().__init__()
        check_count("in_channels", in_channels)
        check_count("out_channels", out_channels)
        if edge_dim is not None:
            check_count("edge_dim", edge_dim)
        self.in_channels, self.out_channels, self.edge_dim = in_channels, out_channels, edge_dim

        # The last row is a bias. On a CPU this layout has a faster gradient than nn.Linear's.
        edge_rows = (edge_dim or 0) + 1
        self.edge_filter = nn.Parameter(torch.empty(edge_rows, in_channels))
        self.edge_gate = nn.Parameter(torch.empty(edge_rows, WALKS))
        self.value_and_gate = nn.Linear(in_channels, 2 * WALKS, bias=False)
        self.from_neighbours = nn.Linear(in_channels, out_channels)
        self.from_walks = nn.Linear((STEPS - 1) * WALKS, out_channels, bias=False)
        self.output = nn.Linear(out_channels, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for weight in (self.edge_filter, self.edge_gate):
            bound = len(weight) ** -0.5  # as in nn.Linear
            nn.init.uniform_(weight, -bound, bound)
        for linear in (self.value_and_gate, self.from_neighbours, self.from_walks, self.output):
            linear.reset_parameters()

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        self._check_shapes(x, edge_index, edge_attr)
        if is_captured():  # compiled code would wrap a negative index, and may crash on a large one
            is_inside = (edge_index >= 0) & (edge_index < x.shape[0])
            torch._assert_async(is_inside.all(), "edge_index: a node index is out of range")
            edge_index = edge_index * is_inside
        source, target = edge_index.long()
        edges = x.new_ones(source.shape[0], 1)
        if edge_attr is not None:
            edges = torch.cat([edge_attr.to(x.dtype), edges], 1)

        # In half precision, a sum over a hub's edges would stall or overflow.
        precise = torch.promote_types(x.dtype, torch.float32)
        nodes = x.to(precise)
        filtered = nodes.index_select(0, source) * (edges @ self.edge_filter)
        # index_add is as quick eagerly, but compiles to slow atomic additions.
        neighbours = nodes.scatter_add(0, target[:, None].expand_as(filtered), filtered)

        projected = (self.value_and_gate.weight @ x.T).to(precise)
        values, gates = projected.index_select(1, source).chunk(2)
        gates = (gates + self.edge_gate.T @ edges.T).sigmoid()
        walks, degrees = gated_walks(values, gates, source, target, x.shape[0])

        scale = degrees.clamp(min=1).rsqrt()
        hidden = self.from_neighbours((neighbours * scale.T).to(x.dtype))
        hidden = torch.addmm(hidden, (walks * scale).T.to(x.dtype), self.from_walks.weight.T)
        return self.output(hidden.relu())

    def _check_shapes(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> None:
        if x.dim() != 2 or x.shape[1] != self.in_channels:
            raise ValueError(f"x must have shape [N, {self.in_channels}], got {list(x.shape)}")
        if edge_index.dim() != 2 or edge_index.shape[0] != 2 or edge_index.is_floating_point():
            raise ValueError("edge_index must be integers of shape [2, E], not an adjacency matrix")
        expected = None if self.edge_dim is None else [edge_index.shape[1], self.edge_dim]
        found = None if edge_attr is None else list(edge_attr.shape)
        if found != expected:
            raise ValueError(f"edge_dim={self.edge_dim} needs edge_attr {expected}, got {found}")

    def __repr__(self) -> str:
        name = type(self).__name__
        return f"{name}({self.in_channels}, {self.out_channels}, edge_dim={self.edge_dim})"


def gated_walks(
    values: Tensor, gates: Tensor, source: Tensor, target: Tensor, num_nodes: int
) -> tuple[Tensor, Tensor]:
    """``q_2 .. q_STEPS`` stacked as ``[(STEPS - 1) C, N]``, and the in-degrees ``[1, N]``.

    ``values`` and ``gates`` are ``[C, E]``: with few channels, sums are faster that way round.
    """
    slot, reverse_slot = pair_slots(source, target, num_nodes)

    def at_nodes(messages: Tensor) -> Tensor:
        totals = messages.new_zeros(messages.shape[0], num_nodes)
        return totals.scatter_add_(1, target.expand_as(messages), messages)

    def without_reverse(totals: Tensor, messages: Tensor) -> Tensor:
        slots = messages.new_zeros(messages.shape[0], 2 * messages.shape[1])
        slots.scatter_add_(1, slot.expand_as(messages), messages)
        return totals.index_select(1, source) - slots.index_select(1, reverse_slot)

    ones = values.new_ones(1, values.shape[1])
    degrees = at_nodes(ones)
    mean_gates = gates / without_reverse(degrees, ones).clamp(min=1)
    messages = gates * values
    totals = [at_nodes(messages)]
    for _ in range(STEPS - 1):
        messages = mean_gates * without_reverse(totals[-1], messages)
        totals.append(at_nodes(messages))
    return torch.cat(totals[1:]), degrees


def pair_slots(source: Tensor, target: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """For each edge ``j -> i``, numbers below ``2 E`` that stand for ``(j, i)`` and ``(i, j)``.

    Unlike ``torch.unique``, this has shapes that do not depend on the data, so it compiles.
    """
    keys, order = (source.minimum(target) * num_nodes + source.maximum(target)).sort()
    ranks = (keys.diff(prepend=keys[:1]) != 0).cumsum(0)
    pair = torch.empty_like(ranks).scatter_(0, order, ranks)
    return 2 * pair + (source > target), 2 * pair + (source < target)

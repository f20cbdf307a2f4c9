"""Support for ``torch.compile`` and ``torch.export``. Import it before loading a saved program.

Conversion and the walks branch on the graph, so tracing them would fix one graph's choices. Instead
a whole call becomes one operator, ``torch.ops.w2v_torch.call``, which runs the eager code.
"""

from .operators import capture, uncaptured

__all__ = ["capture", "uncaptured"]

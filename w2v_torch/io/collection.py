"""The graphs that were read, with what is known about them."""

from collections.abc import Iterable, Sequence

from torch_geometric.data import Data


class GraphList(list[Data]):
    """A list of PyG ``Data``.

    Attributes:
        names: A name for each graph: its file's, or its position in the file.
        summary: One line on what was read.
        classes: The original label behind each value of ``y``, if the graphs have classes.
    """

    def __init__(
        self,
        graphs: Iterable[Data],
        names: Sequence[str | int],
        summary: str,
        classes: Sequence[object] | None = None,
    ) -> None:
        super().__init__(graphs)
        self.names, self.summary, self.classes = list(names), summary, classes

"""GraphML. networkx's reader drops nested graphs, and fails on attributes that are not needed."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .attributes import Attributes, Edge, Node, attributed_graph
from .parsed import Parsed, ReadOptions


def parse_graphml(text: str, options: ReadOptions) -> list[Parsed]:
    if "<!ENTITY" in text:
        raise ValueError("it defines XML entities, which could expand without limit")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"it is damaged or cut short: {error}") from None
    kind = root.tag.rpartition("}")[2]
    if kind != "graphml":
        raise ValueError(f"it is XML of the kind <{kind}>, which is not read; save it as GraphML")
    namespace = root.tag.removesuffix(kind)
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
        if element.tag in ("hyperedge", "locator"):
            raise ValueError(f"it holds a <{element.tag}>, which is not read")
    if root.find("node") is not None or root.find("edge") is not None:
        raise ValueError("it holds a node or an edge outside any <graph>")
    return [_graph(graph, root.findall("key"), options) for graph in root.findall("graph")]


def _graph(outer: Element, keys: list[Element], options: ReadOptions) -> Parsed:
    """One graph, with the nodes and edges of those that are nested in it."""
    names = {key.get("id", ""): key.get("attr.name", key.get("id", "")) for key in keys}
    defaults: dict[str, Attributes] = {
        kind: {
            names[key.get("id", "")]: default
            for key in keys
            if key.get("for", "all") in (kind, "all")
            and (default := key.findtext("default", "").strip())
        }
        for kind in ("node", "edge")
    }

    def attributes(element: Element) -> Attributes:
        found = ((data.get("key", ""), data.text or "") for data in element.findall("data"))
        given = {names.get(key, key): value for key, value in found if value.strip()}
        return defaults[element.tag] | given

    nodes: list[Node] = []
    edges: list[Edge] = []
    for graph in outer.iter("graph"):
        for node in _children(graph, "node"):
            nodes.append(Node(f"node {len(nodes) + 1}", node.get("id"), attributes(node)))
        directed = str(graph.get("edgedefault", "").strip() == "directed")
        for edge in _children(graph, "edge"):
            two_way = edge.get("directed", directed).strip().lower() in ("false", "0")
            ends = edge.get("source"), edge.get("target")
            edges.append(Edge(f"edge {len(edges) + 1}", *ends, two_way, attributes(edge)))
    return attributed_graph("GraphML", nodes, edges, options)


def _children(graph: Element, tag: str) -> list[Element]:
    children = graph.findall(tag)
    declared = graph.get(f"parse.{tag}s", str(len(children)))
    if declared.strip() != str(len(children)):
        raise ValueError(f"parse.{tag}s declares {declared}, but the graph holds {len(children)}")
    return children

"""Say which random-graph model fits a network, or how near each one comes."""

import json
from argparse import ArgumentParser, Namespace

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a graph file")
    parser.add_argument("--families", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument("--simulations", type=int, default=100, help="per family (default: 100)")
    parser.add_argument(
        "--alpha", type=float, default=0.01, help="the tests' level (default: 0.01)"
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the ranking")
    parser.add_argument(
        "--memberships", metavar="FILE", help="write each node's block (.csv, .npy)"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: Namespace) -> None:
    from ..io.tables import check_table_path, open_table
    from ..selection import FAMILIES, select_model

    families = arguments.families or tuple(FAMILIES)
    options.check_plot(arguments)
    if arguments.memberships:
        if not any("block" in name for name in families):
            raise ValueError("--memberships needs a block family among --families")
        options.check_distinct(arguments, arguments.plot, arguments.memberships)
        check_table_path(arguments.memberships)
    graphs = options.read_input(arguments)
    selection = select_model(
        graphs,
        arguments.seed,
        families=families,
        simulations=arguments.simulations,
        alpha=arguments.alpha,
        verbose=not arguments.quiet,
        device=options.device(arguments),
    )
    nodes = list(graphs[0].get("node_names") or range(graphs[0].num_nodes))
    if arguments.plot:
        from ..plots import save_figure

        save_figure(selection.plot(graphs.names[0]), arguments.plot)
    if arguments.memberships:
        blocks = selection.memberships
        assert blocks is not None
        with open_table(arguments.memberships, ["block"], "node") as write:
            write(blocks[:, None], nodes, {}, ())
    print(json.dumps(selection.to_dict() | {"nodes": nodes}) if arguments.json else selection)

"""Say which random-graph model fits a network, or that none does."""

import json
from argparse import ArgumentParser, Namespace

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a graph file")
    parser.add_argument("--families", nargs="+", metavar="NAME", help="default: all eight")
    parser.add_argument("--simulations", type=int, default=100, help="per family (default: 100)")
    parser.add_argument(
        "--alpha", type=float, default=0.01, help="the tests' level (default: 0.01)"
    )
    parser.add_argument("--plot", metavar="FILE", help="place the network among the simulations")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: Namespace) -> None:
    from ..selection import FAMILIES, select_model

    options.check_plot(arguments)
    graphs = options.read_input(arguments)
    selection = select_model(
        graphs,
        arguments.seed,
        families=arguments.families or tuple(FAMILIES),
        simulations=arguments.simulations,
        alpha=arguments.alpha,
        verbose=not arguments.quiet,
        device=options.device(arguments),
    )
    if arguments.plot:
        from ..plots import save_figure
        from ..selection.plot import plot_selection

        save_figure(plot_selection(selection, graphs.names[0]), arguments.plot)
    print(json.dumps(selection.to_dict()) if arguments.json else selection)

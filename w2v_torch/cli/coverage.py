"""Predict how many distinct nodes a random walker sees."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from . import options

MAX_CHECKED_STEPS = 300_000


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a graph file")
    parser.add_argument("--steps", type=int, nargs="+", metavar="N", help="the table's rows")
    parser.add_argument(
        "--simulate",
        type=int,
        nargs="?",
        const=500,
        metavar="WALKERS",
        help=f"check the rows (by default, those up to {MAX_CHECKED_STEPS:,} steps)",
    )
    parser.add_argument(
        "--max-simulated",
        type=int,
        default=20_000_000,
        metavar="N",
        help="the longest walk, where the answer comes from simulation",
    )
    parser.add_argument("--plot", metavar="FILE", help="save a picture of the curve")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: Namespace) -> None:
    from ..coverage import FRACTIONS, coverage_curve
    from ..functional import simulate_distinct_sites

    options.check_plot(arguments)
    graphs = options.read_input(arguments)
    curve = coverage_curve(
        graphs,
        arguments.steps,
        max_simulated=arguments.max_simulated,
        seed=arguments.seed,
        verbose=not arguments.quiet,
        device=options.device(arguments),
    )
    end = curve.steps_to_cover(FRACTIONS[-1]) or curve.steps[-1]
    wanted = arguments.steps or [10**k for k in range(13) if 10**k <= max(end, 10)]
    points = zip(curve.steps.tolist(), curve.sites.tolist(), curve.error.tolist(), strict=True)
    rows = [{"steps": n, "sites": s, "error": e} for n, s, e in points if n in wanted]
    checked = [row for row in rows if arguments.steps or row["steps"] <= MAX_CHECKED_STEPS]
    if arguments.simulate is not None:
        steps = [row["steps"] for row in checked]
        # Another seed, so that a simulated answer is not checked against itself.
        mean, error = simulate_distinct_sites(
            graphs, steps, walkers=arguments.simulate, seed=arguments.seed + 1
        )
        for row, *values in zip(checked, mean[0].tolist(), error[0].tolist(), strict=True):
            row["simulated"], row["simulated_error"] = values

    report = {name: getattr(curve, name) for name in ("prefactor", "reachable", "method", "reason")}
    report["steps_to_cover"] = {f"{f:.0%}": curve.steps_to_cover(f) for f in FRACTIONS}
    report["table"] = rows
    if arguments.plot:
        from ..plots import plot_coverage, save_figure

        simulated = {row["steps"]: row["simulated"] for row in rows if "simulated" in row}
        save_figure(plot_coverage(curve, simulated, graphs.names[0]), arguments.plot)
    print(json.dumps(report) if arguments.json else _as_text(report, curve.steps[-1]))


def _as_text(report: dict[str, Any], longest: int) -> str:
    lines = [
        f"B = {report['prefactor']:.4f} new nodes per step, by the cavity method",
        f"Method: {report['method']}, because {report['reason']}",
        f"A walker can reach {report['reachable']:,.0f} nodes, on average over its start",
        "",
        f"{'steps':>15} {'S(n)':>12} {'+-':>8}"
        + f" {'simulated':>12} {'+-':>8}" * ("simulated" in report["table"][0]),
    ]
    for row in report["table"]:
        line = f"{row['steps']:15,} {row['sites']:12,.2f} {row['error']:8,.2f}"
        if "simulated" in row:
            line += f" {row['simulated']:12,.2f} {row['simulated_error']:8,.2f}"
        lines.append(line)
    lines.append("")
    for share, steps in report["steps_to_cover"].items():
        count = f"more than {longest:,}" if steps is None else f"{int(float(f'{steps:.3g}')):,}"
        lines.append(f"To cover {share} of them: {count} steps")
    return "\n".join(lines)

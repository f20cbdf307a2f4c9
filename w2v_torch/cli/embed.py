"""Turn each graph into a vector."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a TU folder, zip or name, graph files, or a folder of them")
    parser.add_argument("-o", "--output", metavar="FILE", help=".npy or .csv (default: print CSV)")
    parser.add_argument("--save-model", metavar="FILE", help="save the fitted encoder")
    options.add_encoder(parser)


def run(arguments: Namespace) -> None:
    from ..io.atomic import check_writable
    from ..io.models import save_encoder
    from ..io.record import DataRecord
    from ..io.tables import as_frame, check_table_path, write_table

    options.check_distinct(arguments, arguments.output, arguments.save_model)
    if arguments.output:
        check_table_path(arguments.output)
    if arguments.save_model:
        check_writable(arguments.save_model)
    embedder, graphs, _ = options.embedder_and_input(arguments)
    values = embedder.fit_transform(graphs)
    columns = list(embedder.get_feature_names_out())
    if arguments.save_model:
        record = DataRecord(reading=asdict(graphs.options), labels=arguments.labels)
        save_encoder(embedder.encoder_, arguments.save_model, record)
    if arguments.output:
        write_table(arguments.output, values, columns, graphs.names)
        options.say(arguments, f"Wrote {len(values):,} x {len(columns)} to {arguments.output}")
    else:
        as_frame(values, columns, graphs.names).to_csv(sys.stdout)

"""Turn each graph into a vector."""

import sys
from argparse import ArgumentParser, Namespace

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input(parser, "a table of SMILES, graph files or their folder, or a TU collection")
    parser.add_argument("-o", "--output", metavar="FILE", help=".npy or .csv (default: print CSV)")
    parser.add_argument("--save-model", metavar="FILE", help="save the fitted encoder")
    options.add_encoder(parser)


def run(arguments: Namespace) -> None:
    from ..io.atomic import check_writable
    from ..io.models import save_encoder
    from ..io.record import DataRecord
    from ..io.tables import check_table_path, open_table
    from ..prediction.model import Model

    options.check_distinct(arguments, arguments.output, arguments.save_model)
    if arguments.output:
        check_table_path(arguments.output)
    if arguments.save_model:
        check_writable(arguments.save_model)
    encoder, record, _ = options.chosen_encoder(arguments)
    output = arguments.output or sys.stdout
    if arguments.model:
        model = Model(encoder.to(options.device(arguments)), {})
        model.record = record
        options.stream_input(arguments, model, output)
        if arguments.save_model:
            save_encoder(encoder, arguments.save_model, record)
        return

    embedder = options.embedder(arguments, encoder)
    graphs = options.read_input(arguments, encoder.directed)
    values = embedder.fit_transform(graphs)
    if arguments.save_model:
        record = DataRecord(reading=graphs.options.given(), labels=arguments.labels)
        save_encoder(embedder.encoder_, arguments.save_model, record)
    with open_table(output, list(embedder.get_feature_names_out())) as write:
        write(values, graphs.names, {}, graphs.skipped)
    options.say_written(arguments, *values.shape)

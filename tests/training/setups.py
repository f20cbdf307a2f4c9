import lightning
import torch

from tests.files import rings_and_random
from tests.graphs import as_data
from w2v_torch.nn import Walk2VecSC


def labelled(count=40):
    graphs = []
    for graph, label in zip(*rings_and_random(count), strict=True):
        data = as_data(graph)
        data.x, data.y = torch.ones(20, 2), torch.tensor([int(label > 0)])
        data.edge_attr = torch.ones(data.num_edges, 1)
        graphs.append(data)
    return graphs


def small_coder():
    return Walk2VecSC(4, num_atoms=6, num_layers=2)


def trainer(folder, epochs=2, **settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    settings = {"accelerator": "cpu", **quiet, **settings}
    return lightning.Trainer(default_root_dir=folder, max_epochs=epochs, **settings)

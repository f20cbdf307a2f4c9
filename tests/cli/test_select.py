import json

import networkx as nx


def test_table_json_and_picture(w2v, tmp_path):
    nx.write_gml(nx.random_regular_graph(4, 80, seed=0), "g.gml")
    command = "select g.gml --families erdos_renyi regular --simulations 40 --alpha 0.025"
    report = json.loads(w2v(f"{command} --json --plot p.png"))
    assert report["best"] == "regular"
    assert not report["families"]["erdos_renyi"]["fits"]
    assert (tmp_path / "p.png").stat().st_size > 1000
    assert (
        "Best: regular\nJudged as 80 nodes and 160 edges: no weights; taken as undirected"
        in w2v(command)
    )


def test_memberships_are_written_under_the_nodes_names(w2v, tmp_path):
    graph = nx.stochastic_block_model([20, 40], [[0.5, 0.01], [0.01, 0.3]], seed=0)
    nx.write_edgelist(nx.relabel_nodes(graph, "n{}".format), "g.txt", data=False)
    flags = "--families unequal_block_model --simulations 20 --alpha 0.05"
    report = json.loads(w2v(f"select g.txt {flags} --memberships blocks.csv --json"))
    header, *rows = (tmp_path / "blocks.csv").read_text().split()
    assert header == "node,block"
    assert set(rows) == {f"n{node},{int(node < 20)}" for node in graph}
    assert list(map("{},{}".format, report["nodes"], report["memberships"])) == rows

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

import gc
import gzip
from collections import Counter

import numpy as np
import pytest
import torch
from rdkit import Chem
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric import utils

from tests.files import MOLECULES, write_molecules
from w2v_torch import from_smiles, read_graphs
from w2v_torch.io import molecules
from w2v_torch.io.folds import as_fold
from w2v_torch.splits import group_split, molecule_groups, scaffold_folds

HARD = [
    "C[C@H](N)C(=O)O",
    "C/C=C\\C(=O)/C=C/Cl",
    "C[C@H]1CC[C@@H](C)CC1",
    "O[C@H]1[C@H](O)[C@@H](O)[C@H](O)[C@@H](O)[C@@H]1O",
    "c1ccccc1C(=O)[O-].[Na+]",
    "C12C3C4C1C5C2C3C45",
    "[2H]C([2H])O",
    "[CH2]c1cc[nH]c1",
    "[He]",
    "O=[N+]([O-])c1ccc(C#N)cc1",
]
NAN = float("nan")


def tensors(graph):
    return [graph.x.tolist(), graph.edge_index.tolist(), graph.edge_attr.tolist()]


@pytest.fixture
def read(tmp_path):
    def run(text, name="t.csv", **options):
        data = text.encode(options.get("encoding", "utf-8"))
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_graphs(tmp_path / name, **options)

    return run


def test_atoms_and_bonds_are_pygs(monkeypatch):
    monkeypatch.setattr(molecules, "MOLECULES_PER_PASS", 4)
    for ours, theirs in zip(from_smiles(HARD), map(utils.from_smiles, HARD), strict=True):
        x = theirs.x[ours.smiles_atom]
        x[:, 3] -= 5  # PyG counts charges from -5
        assert torch.equal(ours.x[:, [0, *range(2, 9)]], x[:, [0, *range(2, 9)]])
        assert torch.equal(ours.x[:, 1] > 0, x[:, 1] > 0)
        edges = utils.sort_edge_index(ours.smiles_atom[ours.edge_index], ours.edge_attr)
        assert torch.equal(edges[0], theirs.edge_index) and torch.equal(edges[1], theirs.edge_attr)


@pytest.mark.parametrize("smiles", HARD)
def test_every_spelling_gives_one_graph(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    spellings = Chem.MolToRandomSmilesVect(molecule, 20, randomSeed=1)
    spellings.append(Chem.MolToSmiles(Chem.AddHs(molecule), kekuleSmiles=True))
    for atom in molecule.GetAtoms():
        atom.SetAtomMapNum(99 - atom.GetIdx())
    first, *others = from_smiles([smiles, *spellings, Chem.MolToSmiles(molecule)])
    assert all(tensors(graph) == tensors(first) for graph in others)


def test_parsing_leaves_nothing_for_the_garbage_collector():
    """A stream makes few objects, so a cycle would hold its lists for many batches."""
    gc.disable()
    try:
        from_smiles(HARD)
        assert not any(type(item) is molecules._Columns for item in gc.get_objects(0))
    finally:
        gc.enable()


def test_stereoisomers_and_isotopes_differ():
    trans, cis, unknown = from_smiles(["C/C=C/C", "C/C=C\\C", "CC=CC"])
    assert [int(graph.edge_attr[:, 1].max()) for graph in (trans, cis, unknown)] == [3, 2, 0]
    alanines = from_smiles(["C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O", "C[C@H](C)O"])
    assert [int(graph.x[:, 1].max()) for graph in alanines] == [2, 1, 0]  # S, R, no centre
    rings = from_smiles(["C[C@H]1CC[C@@H](C)CC1", "C[C@H]1CC[C@H](C)CC1"])
    assert tensors(rings[0]) != tensors(rings[1])
    assert from_smiles(["[13CH4]"])[0].x[0, -1] == 13


@pytest.mark.parametrize("bad", ["C1CC", "C(C)(C)(C)(C)C", "CC O", "CCé", "", "C" * 10_001])
def test_a_bad_smiles_names_its_line_or_is_skipped(read, bad):
    text = f"smiles,y\nCCO,0.5\n\n{bad},1.5\nCCN,2.5\n"
    with pytest.raises(ValueError, match=r"t\.csv: line 4: .*SMILES.*--skip-invalid"):
        read(text)
    with pytest.warns(UserWarning, match="skipped line 4,"):
        graphs = read(text, skip_invalid=True)
    assert [(graph.name, graph.y.item()) for graph in graphs] == [("CCO", 0.5), ("CCN", 2.5)]
    assert graphs.skipped == [1]
    with pytest.raises(ValueError, match="item 1"):
        from_smiles(["C", bad])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("smiles,y\nCC#N,0.5\nC%10CC%10,-2\n", {"name": "t.csv.gz"}),
        (
            '\ufeffsep=;\r\nSMILES table\r\n"y" ;Canonical SMILES;\r\n0,5;CC#N ;\r\n-2;C%10CC%10;',
            {},
        ),
        ("\tsmiles\ty\n0\tCC#N\t0.5\n# a note\n1\tC%10CC%10\t\u22122\n", {"encoding": "utf-16"}),
        ("# by hand\nsmiles  y\nCC#N\t0.5\n\nC%10CC%10 -2 \n", {"name": "t.smi"}),
        ("mol,y\nCC#N,0.5\nC%10CC%10,-2\n", {"smiles_column": "MOL"}),
        ("0.5,CC#N\n-2,C%10CC%10\n", {"smiles_column": 2}),
        ("a,b\n0.5,CC#N\n-2,C%10CC%10\n", {"smiles_column": 2, "header": True}),
        ("weight,smiles,target\n41,CC#N,0.5\n42,C%10CC%10,-2\n", {}),
        ("a,smiles,b\n41,CC#N,0.5\n42,C%10CC%10,-2\n", {"targets": "b"}),
    ],
)
def test_tables_as_people_save_them(read, text, options):
    found = [(graph.name, graph.y.item()) for graph in read(text, **options)]
    assert found == [("CC#N", 0.5), ("C%10CC%10", -2)]


def test_names(read):
    text = "name,Compound ID,smiles,acid\nx,#1,CCO,0\ny,,CCN,1\n"
    graphs = read(text)
    assert (graphs.names, graphs.targets) == (["#1", "CCN"], ["acid"])
    assert read(text, id_column="name").names == ["x", "y"]
    assert read(text, id_column="none").names == ["CCO", "CCN"]
    assert read("CCO ethyl alcohol\nCCN\n", "t.smi").names == ["ethyl alcohol", "CCN"]
    assert read("joy smiles\nsmiles laughs\nlaughs joy\n", "t.txt")[0].num_nodes == 3


@pytest.mark.parametrize(
    ("columns", "classes", "y"),
    [
        ({"a": ["1.0", 0, 1]}, ["0", "1"], [[1], [0], [1]]),
        ({"a": ["weak", "NA", "none"]}, ["none", "weak"], [[1], [NAN], [0]]),
        ({"a": [0, None, 1], "b": ["yes", "No", "-"]}, None, [[0, 1], [NAN, 0], [1, NAN]]),
        ({"a": [0, 1, 1], "note": ["x", "y", "z"], "gap": [None] * 3}, ["0", "1"], [[0], [1], [1]]),
        ({"a": [0.5, "nan", 3]}, None, [[0.5], [NAN], [3]]),
    ],
)
def test_targets(tmp_path, columns, classes, y):
    graphs = read_graphs(write_molecules(tmp_path / "t.csv", MOLECULES[:3], **columns))
    np.testing.assert_array_equal([graph.y.flatten().tolist() for graph in graphs], y)
    assert graphs.classes == classes


def test_many_whole_numbers_are_measured_and_descriptors_are_not_guessed(tmp_path):
    path = write_molecules(tmp_path / "t.csv", a=[k % 11 for k in range(48)])
    assert read_graphs(path).classes is None and read_graphs(path)[10].y.tolist() == [[10]]
    graphs = read_graphs(write_molecules(path, a=[0, 1] * 24, mass=range(48)))
    assert graphs[0].y is None and "unused columns: a, mass" in graphs.summary


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("smiles,y\nCCO,0,5\n", {}, "line 2 has 3 fields, not 2"),
        ("smiles,y\nCCO,1\nCC", {}, "line 3 has 1 fields, not 2; is the file cut short"),
        ('smiles,y\nCCO,"1\nCC,0\n', {}, "line 2 has a stray quote"),
        ("smiles,y\nCCO,1\nCC,>10\nC,0\n", {}, "line 3: '>10' is not a number"),
        ("smiles,y\nCCO,toxic\nCC,Toxic\n", {}, "line 3: 'Toxic' is spelt 'toxic'"),
        ("smiles,y,z\nCCO,1,a\n", {"targets": ["y", "z"]}, "line 2: column 'z' must hold numbers"),
        ("smiles,y\nCCO,1\n", {"targets": "z"}, "is 'z'; with --targets, choose from smiles, y"),
        ("smiles,y,y\nCCO,1,0\n", {}, "several columns"),
        ("smiles,split\nCCO,train\nCC,\n", {}, "line 3: the split ''"),
        ("smiles_a,smiles_b\nCCO,CC\n", {}, "may each be the molecules"),
        ("CC,1\nsmiles,y\nCCO,1\n", {}, "line 1 holds a molecule"),
        ("smiles,y\n", {}, "no molecules"),
        ("mol,y\nCCO,1\nCC(C)O,0\n", {}, "--smiles-column"),
        ("mol,y\nCCO,1\n", {"smiles_column": 1}, "pass --header or --no-header"),
        ("1 2\n2 3\n", {"targets": "y"}, "--targets does not apply"),
    ],
)
def test_a_doubtful_table_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_several_tables_are_joined_by_heading(tmp_path):
    first = write_molecules(tmp_path / "1.csv", ["C"], a=[0], b=[1], split=["Train"])
    second = write_molecules(tmp_path / "2.csv", ["N"], split=["val"], b=[0], a=[1])
    found = [(graph.y.tolist(), graph.split) for graph in read_graphs([first, second])]
    assert found == [([[0, 1]], "train"), ([[1, 0]], "validation")]


def test_scaffolds_never_cross_a_split():
    graphs = from_smiles([*MOLECULES[3:], "C[C@H]1CCC[C@H]2CCCC[C@@H]12", "C1CCC2CCCCC2C1", "CCO"])
    scaffolds = np.array([MurckoScaffoldSmiles(graph.smiles) for graph in graphs])
    groups = molecule_groups(graphs, by_scaffold=True)
    assert np.array_equal(groups[:, None] == groups, scaffolds[:, None] == scaffolds)
    folds = scaffold_folds(graphs, 4, seed=1)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(48))
    assert [len(test) for _, test in folds] == [12] * 4
    assert all(set(scaffolds[train]).isdisjoint(scaffolds[test]) for train, test in folds)
    assert not np.array_equal(folds[0][1], scaffold_folds(graphs, 4, seed=2)[0][1])
    split = group_split(groups, 0.125, 0.125, seed=0)
    assert [sorted(Counter(scaffolds[part]).values()) for part in split] == [
        [6] * 6,
        [6],
        [1, 2, 3],
    ]


def test_indices_count_rows_whatever_was_skipped():
    fold = as_fold({"test": [0, 1, 4], "valid": [5]}, 4, skipped=[1, 3])
    assert [part.tolist() for part in fold] == [[1], [3], [0, 2]]


def test_the_public_tables(data):
    graphs = read_graphs(data / "molecules/bace.csv.gz")
    assert Counter(graph.split for graph in graphs) == {
        "train": 1210,
        "validation": 151,
        "test": 152,
    }
    assert graphs.classes == ["0", "1"]

"""From SMILES to graphs of atoms and bonds, through RDKit."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from .collection import as_data
from .parsed import Fields

if TYPE_CHECKING:
    from torch_geometric.data import Data

ATOM_COLUMNS = {
    "element": "GetAtomicNum",
    "chirality": None,
    "degree": "GetTotalDegree",
    "charge": "GetFormalCharge",
    "hydrogens": "GetTotalNumHs",
    "radicals": "GetNumRadicalElectrons",
    "hybridization": "GetHybridization",
    "aromatic": "GetIsAromatic",
    "in_ring": "IsInRing",
    "isotope": "GetIsotope",
}
BOND_COLUMNS = {"bond": "GetBondType", "stereo": None, "conjugated": "GetIsConjugated"}
ENDS = {"begin": "GetBeginAtomIdx", "end": "GetEndAtomIdx"}
# Asking RDKit takes a third of the time, and these columns are zero unless the SMILES has a sign.
SIGNS = {"chirality": "@", "stereo": r"[/\\]", "radicals": r"\[", "isotope": r"\[\d"}
NAMES = {"x_names": ",".join(ATOM_COLUMNS), "edge_attr_names": ",".join(BOND_COLUMNS)}
# RDKit's own tags turn with the order in which a SMILES lists the neighbours; CIP labels do not.
CHIRALITY = {"R": 1, "S": 2, "r": 3, "s": 4}
BOND_STEREO = {"Z": 2, "E": 3, "z": 4, "e": 5}  # Z and E as RDKit and PyG number them
MAX_CIP_STEPS = 1_250_000  # RDKit's advice for about a second; symmetric cages never finish
MAX_SMILES = 10_000  # characters: past this, RDKit takes minutes
MOLECULES_PER_PASS = 256  # few enough for Python's lists of numbers to stay small


def from_smiles(smiles: Iterable[str]) -> list["Data"]:
    """A graph for each SMILES, just as ``read_graphs`` gives for a table of them.

    ``x [N, 10]`` and ``edge_attr [E, 3]`` hold integer categories, which ``x_names`` and
    ``edge_attr_names`` name. Atoms come in canonical order, so every spelling of a molecule gives
    the same graph; ``smiles_atom [N]`` is each one's index in RDKit's reading of the string.
    """
    if isinstance(smiles, str):
        raise TypeError("from_smiles takes a list of SMILES, not one string")

    def molecules() -> Iterator[tuple[str, Any]]:
        for position, text in enumerate(smiles):
            try:
                yield text, parse_smiles(text)
            except ValueError as error:
                raise ValueError(f"item {position}: {error}") from None

    return as_data(molecule_graphs(molecules()))


def parse_smiles(smiles: str) -> Any:
    """RDKit's molecule, or a ``ValueError`` that says what is wrong."""
    chem = _rdkit()
    text = smiles.strip() if isinstance(smiles, str) else ""
    if not text:
        raise ValueError("there is no SMILES")
    if len(text) > MAX_SMILES:
        raise ValueError(f"the SMILES is longer than the limit of {MAX_SMILES:,} characters")
    with chem.rdBase.BlockLogs():
        # RDKit would stop at a character outside ASCII or at a line end, and keep the first part.
        is_whole = text.isascii() and text.isprintable()
        # Atom map numbers would change the canonical order.
        plain = re.sub(r":\d+\]", "]", text) if ":" in text else text
        molecule = chem.MolFromSmiles(plain, _parser_settings()) if is_whole else None
        if molecule is None:
            draft = chem.MolFromSmiles(plain, sanitize=False) if is_whole else None
            problems = [] if draft is None else chem.DetectChemistryProblems(draft)
            cause = f" ({problems[0].Message().strip()})" if problems else ""
            raise ValueError(f"RDKit cannot parse the SMILES {text[:80]!r}{cause}")
    if re.search(f"{SIGNS['chirality']}|{SIGNS['stereo']}", text):
        try:
            chem.AssignCIPLabels(molecule, maxRecursiveIterations=MAX_CIP_STEPS)
        except RuntimeError:
            raise ValueError(f"RDKit cannot label the stereocentres of {text[:80]!r}") from None
    return molecule


def molecule_graphs(molecules: Iterable[tuple[str, Any]]) -> Iterator[Fields]:
    """The graph of each pair of a SMILES and its molecule."""
    molecules = iter(molecules)
    while graphs := _graphs(islice(molecules, MOLECULES_PER_PASS)):
        yield from graphs


def scaffold(smiles: str) -> str:
    """The rings and the chains between them (Bemis and Murcko 1996); empty without rings."""
    core = _rdkit().MurckoDecompose(parse_smiles(smiles))
    return _rdkit().MolToSmiles(core, isomericSmiles=False)


def canonical_smiles(smiles: str) -> str:
    return _rdkit().MolToSmiles(parse_smiles(smiles))


def _graphs(molecules: Iterable[tuple[str, Any]]) -> list[Fields]:
    """RDKit is asked for one column at a time, and NumPy orders all the molecules at once."""
    chem = _rdkit()
    atoms = _Columns(chem.Atom, ATOM_COLUMNS, CHIRALITY)
    bonds = _Columns(chem.Bond, BOND_COLUMNS | ENDS, BOND_STEREO)
    texts: list[str] = []
    ranks: list[int] = []
    for text, molecule in molecules:
        texts.append(text)
        indices = range(molecule.GetNumAtoms())
        ranks += map(chem.CanonicalRankAtoms(molecule).__getitem__, indices)  # its iterator is slow
        atoms.add(map(molecule.GetAtomWithIdx, indices), text)
        bonds.add(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())), text)
    if not texts:
        return []

    atom_ptr, bond_ptr = np.array(atoms.ptr), np.array(bonds.ptr)
    rank, first_atom = np.array(ranks), atom_ptr[:-1].repeat(np.diff(atom_ptr))
    atom_order = np.argsort(first_atom + rank)
    x, smiles_atom = atoms.table()[atom_order], atom_order - first_atom

    attributes, ends = np.hsplit(bonds.table(), [len(BOND_COLUMNS)])
    offset = atom_ptr[:-1].repeat(np.diff(bond_ptr))
    ends = rank[ends.T + offset]
    edges = np.hstack([ends, ends[::-1]])
    edge_order = np.argsort((edges[0] + np.tile(offset, 2)) * len(x) + edges[1])
    edges, edge_attr = edges[:, edge_order], np.tile(attributes, (2, 1))[edge_order]

    spans = zip(texts, pairwise(atoms.ptr), pairwise((2 * bond_ptr).tolist()), strict=True)
    return [
        {
            "x": torch.from_numpy(x[a:b]),
            "edge_index": torch.from_numpy(edges[:, c:d].copy()),
            "edge_attr": torch.from_numpy(edge_attr[c:d]),
            "smiles_atom": torch.from_numpy(smiles_atom[a:b]),
            "num_nodes": b - a,
            "smiles": text,
            **NAMES,
        }
        for text, (a, b), (c, d) in spans
    ]


class _Columns:
    """Collects what ``methods`` say of atoms or of bonds; None stands for the CIP label."""

    def __init__(self, kind: type, methods: Mapping[str, Any], labels: dict[str, int]) -> None:
        label = partial(_cip_label, labels)
        self.getters = [getattr(kind, name) if name else label for name in methods.values()]
        self.signs = [name in SIGNS and re.compile(SIGNS[name]) for name in methods]
        self.columns: list[list[int]] = [[] for _ in methods]
        self.ptr = [0]

    def add(self, items: Iterable[Any], smiles: str) -> None:
        items = list(items)
        self.ptr.append(self.ptr[-1] + len(items))
        for column, getter, sign in zip(self.columns, self.getters, self.signs, strict=True):
            column += [0] * len(items) if sign and not sign.search(smiles) else map(getter, items)

    def table(self) -> np.ndarray:
        return np.stack([np.fromiter(column, np.int64) for column in self.columns], 1)


def _cip_label(codes: dict[str, int], item: Any) -> int:
    return codes.get(item.GetProp("_CIPCode"), 0) if item.HasProp("_CIPCode") else 0


@cache
def _parser_settings() -> Any:
    settings = _rdkit().SmilesParserParams()
    settings.parseName = False  # or "CC O" would be ethane, named "O"
    return settings


@cache
def _rdkit() -> Any:
    try:
        from rdkit import Chem
    except ModuleNotFoundError:
        raise ModuleNotFoundError("SMILES need RDKit: pip install 'w2v-torch[molecules]'") from None
    return Chem

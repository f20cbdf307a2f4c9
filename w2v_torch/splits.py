"""Splits of molecules that keep look-alikes on one side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._checks import check_count
from .io.folds import Fold
from .io.molecules import canonical_smiles, scaffold

METHODS = ("column", "scaffold", "random")


def scaffold_folds(
    graphs: Sequence[Any], folds: int = 10, seed: int = 0
) -> list[tuple[np.ndarray, np.ndarray]]:
    """``(train, test)`` indices for cross-validation, in which no scaffold is in both.

    A scaffold is a molecule's rings and the chains between them, without stereochemistry.
    Molecules without rings share one. The folds are as equal in size as the scaffolds allow.

    Args:
        graphs: Graphs that have a ``smiles``, as from ``read_graphs`` or PyG's ``MoleculeNet``.
    """
    return group_folds(molecule_groups(graphs, by_scaffold=True), folds, seed)


def is_table(graphs: Sequence[Any]) -> bool:
    """Whether these are molecules as this package reads them."""
    return len(graphs) > 0 and "smiles_atom" in graphs[0]


def default_method(graphs: Sequence[Any], has_sizes: bool) -> str:
    """One of ``METHODS``. A split column cannot give parts of the sizes that were asked for."""
    if not is_table(graphs):
        return "random"
    return "column" if "split" in graphs[0] and not has_sizes else "scaffold"


def molecule_groups(graphs: Sequence[Any], by_scaffold: bool) -> np.ndarray:
    """``[G]`` a number for each graph's scaffold, or else for its molecule, however spelt."""
    smiles: list[Any] = [getattr(graph, "smiles", None) for graph in graphs]
    if None in smiles:
        raise ValueError("a scaffold split needs molecules: these graphs have no SMILES")
    keys = list(map(scaffold if by_scaffold else canonical_smiles, smiles))
    number = {key: k for k, key in enumerate(sorted(set(keys)))}
    return np.array([number[key] for key in keys], int)


def group_folds(groups: np.ndarray, folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """From the largest down, each group joins the fold that is smallest so far."""
    check_count("folds", folds, 2)
    order, sizes = _largest_first(groups, seed)
    if len(sizes) < folds:
        raise ValueError(
            f"{len(sizes)} distinct scaffolds or molecules cannot fill {folds} folds; use fewer "
            "folds, or to let a scaffold lie in several, --split random"
        )
    fold_of, filled = np.empty_like(sizes), np.zeros(folds)
    for group in order:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    tested = [fold_of[groups] == k for k in range(folds)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


def group_split(groups: np.ndarray, val_fraction: float, test_fraction: float, seed: int) -> Fold:
    """From the largest down, each group joins the first of the three parts that has room.

    So the rarest scaffolds are tested, as in MoleculeNet and OGB.
    """
    order, sizes = _largest_first(groups, seed)
    held = np.round(np.array([val_fraction, test_fraction]) * len(groups))
    room, part_of = np.array([len(groups) - held.sum(), *held]), np.empty_like(sizes)
    for group in order:
        fits = room >= sizes[group]
        part_of[group] = fits.argmax() if fits.any() else room.argmax()
        room[part_of[group]] -= sizes[group]
    return Fold(*(np.flatnonzero(part_of[groups] == k) for k in range(3)))


def column_split(graphs: Sequence[Any]) -> Fold:
    """The parts that a table's split column gave."""
    parts = [getattr(graph, "split", None) for graph in graphs]
    if None in parts:
        raise ValueError("these graphs have no split column; name it with --split-column")
    return Fold(*(np.flatnonzero(np.array(parts) == name) for name in Fold._fields))


def _largest_first(groups: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups in order, with ties broken at random; and each one's size."""
    sizes = np.bincount(groups)
    return np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes]), sizes

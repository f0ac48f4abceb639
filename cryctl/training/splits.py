"""Stratified group splits of a training set."""

import numpy as np

from cryctl.plugin.contracts import Indices, Split

INNER_SPLIT_COUNT = 4


def make_inner_splits(
    labels: Indices, speakers: Indices, recordings: Indices, seed: int
) -> list[Split]:
    """Split a training set by speaker, with every class on every training side.

    The only speaker of a class is split by recording, and its only recording by clip.
    """
    groups = speakers
    for subgroups in (recordings, np.arange(len(labels))):
        pair_labels, pair_groups = np.unique(np.stack([labels, groups]), axis=1)
        sole_groups = pair_groups[np.bincount(pair_labels)[pair_labels] == 1]
        groups = np.where(np.isin(groups, sole_groups), groups.max() + 1 + subgroups, groups)
    folds = assign_stratified_folds(labels, groups, INNER_SPLIT_COUNT, seed)
    splits = []
    for fold in np.unique(folds):
        held_out = (folds == fold) & np.isin(labels, labels[folds != fold])
        if held_out.any():
            splits.append((np.flatnonzero(~held_out), np.flatnonzero(held_out)))
    return splits


def assign_stratified_folds(
    labels: Indices, groups: Indices, fold_count: int, seed: int
) -> Indices:
    """Return each clip's fold, keeping groups whole and class proportions similar.

    This is the greedy rule of scikit-learn's ``StratifiedGroupKFold``, whose import takes 1 s.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    group_fractions = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(group_fractions, (groups, labels), 1 / np.bincount(labels)[labels])
    shuffled = np.random.default_rng(seed).permutation(len(group_fractions))
    fold_fractions = np.zeros((fold_count, group_fractions.shape[1]))
    group_folds = np.empty(len(group_fractions), np.intp)
    for group in shuffled[np.argsort(-group_fractions[shuffled].max(axis=1), kind="stable")]:
        overlaps = fold_fractions @ group_fractions[group]
        group_folds[group] = np.lexsort((fold_fractions.sum(axis=1), overlaps))[0]
        fold_fractions[group_folds[group]] += group_fractions[group]
    return group_folds[groups]

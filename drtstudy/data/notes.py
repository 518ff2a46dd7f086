"""What a user should know about a data set and its pools before trusting a result."""

from collections.abc import Iterable

import numpy as np

from drtstudy.data import checks
from drtstudy.data.copies import row_digests
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.data.splits import count_duplicates
from drtstudy.messages import listed, lookalikes, quoted


def data_notes(split_data: SplitDataset, sizes: Iterable[int]) -> list[str]:
    """`sizes` are the study's values of train_per_class. Counts are those of the first split."""
    data = split_data.data
    split = split_data.splits[0]

    def named(mask: np.ndarray) -> str:
        return listed(data.classes[label] for label in np.flatnonzero(mask))

    train, validation, test = (
        np.bincount(data.labels[rows], minlength=len(data.classes))
        for rows in split.pools().values()
    )
    notes = [*data.notes, *lookalike_notes(data.classes)]
    notes += [*checks.idle_feature_notes(data), *checks.giveaway_notes(data)]
    if not split_data.unseen_classes:
        small = (train > 0) & (validation + test == 0)
        if small.any() and not data.drawn:
            notes.append(
                f"Classes too small to hold out are used for training only: {named(small)}."
            )
        unseen = (test > 0) & (train == 0)
        if unseen.any():
            notes.append(
                f"Test classes with no training row always count as errors: {named(unseen)}."
            )
    queries = split_data.queries(data, split.test)
    if queries is not None:
        notes.append(
            f"Each of the {queries.sum():,} queries is sought among the {(~queries).sum():,} "
            "images of the gallery."
        )
    elif data.queries is not None and split_data.predefined and not split_data.unseen_classes:
        notes.append("Queries and gallery are both test rows, classified by the training rows.")
    for size in sorted(sizes):
        short = (train > 0) & (train < size)
        if short.any():
            notes.append(
                f"At train_per_class {size}, smaller classes give all the training rows they "
                f"have (as few as {train[short].min()}): {named(short)}."
            )
    if data.test_rows and not split_data.predefined:
        notes.append("Its own test set is mixed with the other rows, since splits is a number.")
    if data.x.dtype.kind == "f":
        by_column = np.isnan(data.x).sum(axis=0)
        categorical = data.intake.categorical
        if gaps := int(np.delete(by_column, categorical).sum()):
            notes.append(
                f"Missing values, filled with the training mean of their column: {gaps:,}."
            )
        if gaps := int(by_column[categorical].sum()):
            notes.append(f"Missing categories, which count as a category of their own: {gaps:,}.")
    return notes + _copy_notes(split_data) + _unlabelled_notes(split_data)


def lookalike_notes(labels: Iterable[str]) -> list[str]:
    """They are not merged: Aa and AA, or C and C++, are rightly different."""
    alike = [" and ".join(map(quoted, spellings)) for spellings in lookalikes(labels)]
    if not alike:
        return []
    return [
        "Labels that differ only in case, spaces or punctuation, and count as different classes: "
        f"{listed(alike, quote=False)}."
    ]


def _unlabelled_notes(split_data: SplitDataset) -> list[str]:
    data = split_data.data
    if not data.unlabelled:
        largest = data.classes[np.bincount(data.labels).argmax()]
        if largest != "-1" or len(data.classes) < 3:
            return []
        return [
            "The label -1 counts as a class. If it marks unlabelled rows, make it empty or NaN."
        ]
    notes = [f"Unlabelled rows, which some methods can learn from: {data.unlabelled_count:,}."]
    withheld = data.unlabelled_count - len(split_data.unlabelled_rows(split_data.splits[0].train))
    if withheld:
        notes.append(
            "Unlabelled rows that are kept from training, since a held-out row is their copy or "
            f"shares their group: {withheld:,}."
        )
    return notes


def _copy_notes(split_data: SplitDataset) -> list[str]:
    data = split_data.data
    split = split_data.splits[0]
    notes = []
    _, first, copy_of = np.unique(
        row_digests(data.compared), return_index=True, return_inverse=True
    )
    if repeats := len(data.x) - len(first):
        clashes = int((data.labels != data.labels[first][copy_of]).sum())
        other = f", {clashes:,} of them with another label" if clashes else ""
        notes.append(f"Duplicates of an earlier row: {repeats:,}{other}.")
    if crossing := count_duplicates(data.compared, split):
        why = "Such rows are so common that new data will hold them too."
        if data.own_groups is None:
            why = "They can make every method look better, since data.duplicates is independent."
        if data.own_groups is None or not split_data.unseen_classes:
            notes.append(f"Held-out rows that repeat a row of another pool: {crossing:,}. {why}")
    if data.own_groups is None:
        return notes
    group_sizes, own_sizes = (np.bincount(each)[each] for each in (data.groups, data.own_groups))
    if joined := int((group_sizes > own_sizes).sum()):
        notes.append(
            f"Rows that stay in one pool and fold with their copies or near-copies: {joined:,}."
        )
    if len(split.copies):
        notes.append(
            f"Test rows that repeat or nearly repeat a training row: {len(split.copies):,}. They "
            f"are scored apart, as copies_accuracy. All other scores are of the other "
            f"{len(split.test):,}."
        )
    return notes

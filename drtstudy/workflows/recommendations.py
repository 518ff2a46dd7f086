"""The defaults that suit a data set. No score enters, and no value of a given test set's rows.

A default gives way only where it could not go with a key that the study file sets.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drtstudy.analysis.power import ENOUGH_SEARCHES
from drtstudy.data.class_names import are_words
from drtstudy.data.dataset import Dataset
from drtstudy.data.widths import encoded_width
from drtstudy.errors import InputError
from drtstudy.models.description import USUAL_FAR
from drtstudy.models.thresholds import FEWEST_CLASSES
from drtstudy.settings.data import ProtocolOptions
from drtstudy.settings.declare import is_reference
from drtstudy.settings.forms import Choices, Form, Range, Value, listed_values
from drtstudy.settings.shared import IMAGE_NETWORKS, RULE, SAMPLING, SHARED
from drtstudy.study.defaults import ATTACK, CLASSIFIERS, METHODS, NOISE, WITH_UNLABELLED
from drtstudy.study.plan import DatasetPlan, SearchOptions, Study
from drtstudy.study.targets import is_stress
from drtstudy.workflows.template import Entry, as_dict

FEW_ROWS = 1000  # below this, a validation pool would be too small to choose on
TINY_CLASS, TINY_ROWS = 10, 100  # below both, a search does no better than the default settings
SOME_ROWS = 3000  # below this, one test pool says more about the draw than about the methods
SPLITS = 5
USUAL_SHARE = 0.2  # of each held-out pool
TRAINING_ROWS, HELD_OUT_ROWS = 10_000, 5000  # beyond these, trials cost more than they tell
MANY_CLASSES = 20
FEW_UNLABELLED = 50
NAMES_HELP = 20  # rows of a class. Among more, its name is lost
SELF_TRAINING_STEPS = 300
SOME_CLASSES = 100  # below this, one pool of new classes says more about the draw
SMALLEST_POOL = FEWEST_CLASSES // 2  # in classes. Two pools set the threshold of identify together
MOST_WAYS = 20
MOST_SHOTS = 5
UNBALANCED = 1.5  # the largest class over the smallest
UNBALANCED_IF_CHOSEN, SOME_CHOSEN_CLASSES = 4, 5
WIDE, COMPONENTS, COMPONENTS_OF_TEXTS = 512, 128, 256
NEIGHBOURS = (1, 3, 5, 9, 15)
SCALES = ["columns", "quantile", "bins"]
OF_DECISIONS = ("accuracy", "balanced_accuracy", "brier", "balanced_brier", "calibration_error")
# The keys whose defaults are decided here.
BY_THE_DATA = (
    *("data.group", "data.text", "data.validation_fraction", "data.test_fraction"),
    *("splits", "partition", "validation", "train_per_class"),
    *("replicates", "first_replicates", "portfolio"),
    *("search.metric", "search.trials", "search.repeats"),
    *("preprocess.scale", "preprocess.pca", "network.kind", "network.hidden", "training.steps"),
    "training.class_names",
    *("evaluate.rule", "evaluate.k", "evaluate.distance"),
)
_ON_PLAIN_COLUMNS = {
    "extra_trees": "trees find their own bins",
    "robust-drt": "its steps are lengths in the columns themselves",
}
_NEED_PIXELS = ("training.augment", "training.extra_classes", "network.filters")


@dataclass(frozen=True)
class Situation:
    """A data set, and what its study file says."""

    data: Dataset
    plan: DatasetPlan
    study: Study
    roles: dict[str, Any]  # the options of `data` that its reader worked out

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of its classes."""
        sizes = np.bincount(self.data.labels[: len(self.data.labels) - self.data.test_rows])
        return sizes[sizes > 0]

    @property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @property
    def is_unbalanced(self) -> bool:
        """Chosen rows are uneven by chance, and a few random ones cannot test many classes."""
        ratio = self.sizes.max() / self.sizes.min()
        if self.data.drawn:
            return ratio >= UNBALANCED_IF_CHOSEN and len(self.sizes) < SOME_CHOSEN_CLASSES
        return ratio >= UNBALANCED

    @property
    def by_class(self) -> bool:
        options = self.plan.data
        return options.by_class or (options.split_by == "auto" and self.data.seeks_new_classes)

    @property
    def splits(self) -> int | str:
        if "splits" in self.plan.given and not self.data.drawn:
            return self.plan.protocol.splits
        if self.data.test_rows or self.plan.data.pairs:
            return "predefined"
        return SPLITS if self.little else "auto"

    @property
    def little(self) -> str:
        """What it has too little of for one split, if anything."""
        if self.study.identifies and len(self.sizes) < SOME_CLASSES:
            return f"{len(self.sizes)} classes"
        return f"{self.rows:,} rows" if self.rows < SOME_ROWS else ""

    @cached_property
    def independent_rows(self) -> np.ndarray:
        """Of each class. The rows of a group count as one."""
        labels = np.unique(np.stack([self.data.labels, self.data.groups]), axis=1)[0]
        return np.bincount(labels)

    def classes_among(self, rows: slice) -> int:
        """Those that can give both an example and a query."""
        return int((self.independent_rows[np.unique(self.data.labels[rows])] > 1).sum())

    @property
    def held_out_share(self) -> float:
        """For each pool that neither the data nor the file prescribes."""
        share = min(float(f"{HELD_OUT_ROWS / self.rows:.1g}"), USUAL_SHARE)
        if not self.study.identifies:
            return share
        classes = max(1, self.classes_among(slice(self.rows)))
        least = np.clip(classes // 3, SMALLEST_POOL, FEWEST_CLASSES)
        return max(share, float(f"{least / classes:.2g}"))

    @property
    def cross_validates(self) -> bool:
        """By the file's own wish."""
        return self.plan.protocol.validation == "cv" or "folds" in self.plan.given

    def held_out_classes(self) -> dict[str, int]:
        """In each pool. Under cv, that of validation is one fold."""
        data = self.data
        classes = self.classes_among(slice(self.rows))
        found = {}
        for pool in ("validation", "test"):
            given = f"data.{pool}_fraction" in self.plan.given
            share = getattr(self.plan.data, f"{pool}_fraction") if given else self.held_out_share
            found[pool] = round(share * classes)
        if self.splits == "predefined" and data.test_rows:
            found["test"] = self.classes_among(slice(self.rows, None))
        if self.splits == "predefined" and data.validation_rows:
            own = slice(self.rows - data.validation_rows, self.rows)
            found["validation"] = self.classes_among(own)
        if self.cross_validates:
            trained = self.classes_among(slice(None)) - found["test"]
            found["validation"] = trained // self.plan.protocol.folds
        return found

    @property
    def several_splits(self) -> bool:
        splits = self.splits
        return splits > 1 if isinstance(splits, int) else bool(self.plan.data.pairs)

    @property
    def splits_partition(self) -> bool:
        """Where its few rows are just enough for each to be tested once."""
        if not isinstance(self.splits, int) or self.by_class or self.rows >= SOME_ROWS:
            return False
        return math.isclose(self.splits * self.plan.data.test_fraction, 1, abs_tol=0.02)

    @cached_property
    def stated(self) -> list[tuple[str, Form]]:
        """Each setting that the file gives, for all methods, for one, or in a sweep."""
        of_methods = [(name, m.space[name]) for m in self.plan.methods for name in m.given]
        return of_methods + [entry for sweep in self.plan.sweeps for entry in sweep.space.items()]

    def values(self, setting: str) -> list[Value]:
        return [v for name, form in self.stated if name == setting for v in listed_values(form)]

    def changes(self, *settings: str) -> bool:
        """Whether the file gives any of them another value than the one that does nothing."""
        return any(v != SHARED[name].default for name in settings for v in self.values(name))

    def shares(self, setting: str) -> list[Value]:
        """The values that the file gives for all methods."""
        sharing = (m for m in self.plan.methods if setting in m.given)
        forms = (m.space[setting] for m in sharing if setting not in m.overrides)
        return [value for form in forms for value in listed_values(form)]

    @property
    def least_per_class(self) -> int:
        counts = (size for size in self.values("train_per_class") if isinstance(size, int))
        return min(counts, default=self.rows)

    @property
    def has_unlabelled(self) -> bool:
        """Enough to be worth a try: its own, or those that the file's training size hides."""
        own_test = self.data.test_rows > 0
        pool = self.sizes * (1 - self.held_out_share * (1 if own_test else 2))
        labelled = pool.clip(max=self.least_per_class).sum()
        unlabelled = self.data.unlabelled_count + pool.sum() - labelled
        return not self.by_class and bool(unlabelled >= max(FEW_UNLABELLED, labelled))


def recommended(own: Situation, together: Sequence[Situation]) -> list[list[Entry]]:
    """In paragraphs. `together` are all the study's data sets, which share a search and methods."""
    if own.study.identifies:
        for each in together:
            _check_strangers(each)
    metric = _metric(together)
    targets = own.study.search.metric if "search.metric" in own.study.given else [metric.value]
    several = all(each.several_splits for each in together)
    model = _model(own, targets)
    stresses = _stresses(own.data)
    episodes = []
    if own.study.identifies:
        stresses = _of_members(stresses)
        episodes = [Entry("measures", _episodes(together))]
    return [
        [Entry("data", _data(own))],
        [*_protocol(own, targets), *_replicates(own, several)],
        [*model, *_portfolio(own, targets)],
        [Entry("methods", _methods(together, model)), *_evaluation(own, targets)],
        [Entry("stress", stresses or {})],
        [*episodes, Entry("search", [metric, *_search(together, several)])],
    ]


def _replicates(own: Situation, several_splits: bool) -> list[Entry]:
    why = "trainings of the chosen settings" + (" in each split" if several_splits else "")
    entries = [Entry("replicates", 2 if several_splits else 2 * ENOUGH_SEARCHES, why)]
    if "replicates" not in own.study.given:
        why = "the others go only to methods that are not clearly behind"
        entries.append(Entry("first_replicates", 1 if several_splits else ENOUGH_SEARCHES, why))
    return entries


def _portfolio(own: Situation, targets: list[str]) -> list[Entry]:
    """They were learned with few labels, for the decisions among known classes."""
    few = min(own.rows, own.least_per_class * len(own.sizes)) < FEW_ROWS
    if own.by_class or not few or targets[0] not in OF_DECISIONS:
        return []
    kind = "pixels" if len(own.data.shape) > 1 else "table"
    kind = "features" if own.data.intake.backbone or own.data.intake.text else kind
    return [Entry("portfolio", kind, "each search begins with what did well on other such data")]


def fine_tuning(by_class: bool) -> str:
    """A method that overrides all that `recommended` would have it search."""
    evaluate = "{distance: auto}" if by_class else "{rule: mean, k: 1}"
    return (
        "tuned: {objective: supcon, temperature: 0.1, network: backbone, "
        f"training: {{lr: 2e-4, steps: 150}}, evaluate: {evaluate}}}"
    )


def _check_strangers(own: Situation) -> None:
    """The goal identify sets its threshold on classes that the model is never trained on."""
    source = own.plan.data.source
    classes = own.classes_among(slice(None))
    if classes < FEWEST_CLASSES + 2:
        raise InputError(
            f"{source}: the goal identify needs {FEWEST_CLASSES + 2} classes of two or more "
            f"independent rows, 2 to train on and {FEWEST_CLASSES} to serve as strangers, but "
            f"there are {classes}. Add classes, or use the goal classify and give its model "
            "strangers with `drtstudy enrol --strangers`."
        )
    pools = own.held_out_classes()
    unseen = pools["test"] if own.cross_validates else sum(pools.values())
    if unseen < FEWEST_CLASSES:
        raise InputError(
            f"{source}: the goal identify needs {FEWEST_CLASSES} classes that are never trained "
            f"on, to serve as strangers, but this study would hold out {unseen}. Hold out more, "
            "as with a larger data.test_fraction."
        )


def _episodes(together: Sequence[Situation]) -> list[Entry]:
    """About half of a pool's classes are enrolled, with a third of the smallest one's rows.

    That leaves queries even where some of its rows turn out to be near-copies.
    """
    classes = min(min(each.held_out_classes().values()) for each in together)
    sizes = np.concatenate([each.independent_rows for each in together])
    ways = int(np.clip(classes // 2 + 1, 2, MOST_WAYS))
    shots = int(np.clip(sizes[sizes > 1].min() // 3, 1, MOST_SHOTS))
    return [
        Entry("ways", ways, "held-out classes that are enrolled at a time; the rest are strangers"),
        Entry("shots", shots, "examples of each"),
        Entry("far", USUAL_FAR, "the share of strangers that may get in"),
    ]


def _of_members(stresses: list[Entry]) -> list[Entry]:
    """An attack counts no admitted members. The first stress leads, so noise comes last."""
    kept = [entry for entry in stresses if entry.key != "attack"]
    return sorted(kept, key=lambda entry: entry.key == "noise")


def _data(own: Situation) -> list[Entry]:
    data, options, entries = own.data, own.plan.data, []
    if options.text:
        entries.append(Entry("text", options.text))
    if options.group:
        entries.append(Entry("group", options.group, "its rows stay in one pool and fold"))
    if not options.pairs:
        why = "row: new samples of these classes. class: classes never seen"
        if own.study.identifies:
            why = "the held-out classes serve as new members and as strangers"
        entries.append(Entry("split_by", "class" if own.by_class else "row", why))
    entries.append(Entry("duplicates", "together", "copies and near-copies stay in one pool"))
    share = own.held_out_share
    if share != USUAL_SHARE:
        why = f"about {HELD_OUT_ROWS:,} rows are enough to score on"
        if own.study.identifies:
            why = f"{round(share * own.classes_among(slice(own.rows))):,} classes"
        pools = ["validation"] * (not data.validation_rows) + ["test"] * (not data.test_rows)
        entries += [Entry(f"{pool}_fraction", share, why) for pool in pools]
    return entries


def _protocol(own: Situation, targets: list[str]) -> list[Entry]:
    entries = []
    if own.data.drawn:
        entries.append(Entry("splits", "auto", "one, which tests the rows drawn at random"))
    elif own.data.test_rows or own.plan.data.pairs:
        entries.append(Entry("splits", "predefined", "the data's own test set"))
    elif own.little:
        entries.append(Entry("splits", SPLITS, f"one split of {own.little} would be luck"))
    if own.splits_partition:
        entries.append(Entry("partition", True, "so that each row is tested once"))
    if "folds" in own.plan.given or _needs_folds(own, targets):
        entries.append(Entry("validation", "cv", "too few rows to spare a pool"))
        entries.append(Entry("folds", ProtocolOptions().folds))
    else:
        entries.append(Entry("validation", "holdout", "settings are chosen on rows set aside"))
    if own.rows > 2 * TRAINING_ROWS:
        each = max(10, TRAINING_ROWS // len(own.sizes))
        entries.append(Entry("train_per_class", each, "drawn afresh for each replicate"))
    return entries


def _needs_folds(own: Situation, targets: list[str]) -> bool:
    if own.study.identifies:  # whose threshold needs the validation classes to stay unseen
        return False
    if own.changes(SAMPLING):  # whose samples would each validate on rows of their own kind
        return False
    has_pool = own.data.validation_rows or "data.validation_fraction" in own.plan.given
    spares_classes = own.by_class and len(own.sizes) >= MANY_CLASSES  # to serve as strangers
    on_pairs = any(own.study.scored_by[name].on_pairs for name in targets)
    fills_folds = own.least_per_class >= ProtocolOptions().folds * (2 if on_pairs else 1)
    return own.rows < FEW_ROWS and fills_folds and not (has_pool or spares_classes)


def _model(own: Situation, targets: list[str]) -> list[Entry]:
    data, kinds = own.data, own.values("network.kind")
    flattened = own.changes("preprocess.pca", "preprocess.whiten", "preprocess.features")
    layered = own.values("network.hidden") or own.values("network.activation")
    large_images = len(data.shape) == 3 and min(data.shape[1:]) >= IMAGE_NETWORKS["lenet"]
    if large_images and own.rows >= FEW_ROWS and not (flattened or layered):
        return [Entry("network", {"kind": "lenet"}, "enough images for convolutions")]
    entries = []
    takes_items = any(kind in (*IMAGE_NETWORKS, "backbone") for kind in kinds)
    width = encoded_width(data, slice(own.rows))
    if width > WIDE and not (takes_items or own.changes(*_NEED_PIXELS)):
        components = COMPONENTS if data.numeric else COMPONENTS_OF_TEXTS
        why = f"of {width:,} features, fitted on training rows"
        entries.append(Entry("preprocess", {"pca": components}, why))
    elif _may_bend_columns(own, targets):
        entries.append(Entry("preprocess", {"scale": {"choices": SCALES}}, "of each column"))
    if data.intake.backbone and not own.values("network.activation"):
        why = "it starts as the pretrained features"
        entries.append(Entry("network", {"kind": "residual"}, why))
    elif not any(is_reference(str(kind)) for kind in kinds):  # which has settings of its own
        entries.append(Entry("network", {"kind": "mlp", "hidden": [128]}))
    training = [Entry("steps", 100 if own.rows < FEW_ROWS else 300)]
    few = min(np.median(own.sizes), own.least_per_class) <= NAMES_HELP
    if data.intake.text and few and not own.by_class and are_words(data.classes):
        training.append(Entry("class_names", True, "each class's name is one more example"))
    return [*entries, Entry("training", training)]


def _may_bend_columns(own: Situation, targets: list[str]) -> bool:
    """Those of a table, unless that would spoil a certificate or mislead a plug-in network."""
    data = own.data
    numbers = data.numeric or data.x.shape[1] > len(data.intake.categorical)
    plain = not (data.one_unit or data.intake.backbone or data.intake.text or _proves(own, targets))
    plugged = any(is_reference(str(kind)) for kind in own.values("network.kind"))
    return numbers and plain and not plugged and targets[0] in OF_DECISIONS


def _proves(own: Situation, targets: list[str]) -> bool:
    named = (*targets, own.study.compare.stress or "")
    asked = any(name.endswith("/certified") for name in named)
    return asked or "lipschitz" in own.values("network.kind")


def _methods(together: Sequence[Situation], model: list[Entry]) -> list[Entry]:
    entries = {label: Entry(label, settings) for label, settings in METHODS.items()}
    entries["raw"] = Entry("raw", {}, "no learned embedding, the one to beat")
    entries["ensemble"] = Entry("ensemble", {}, "a weighted mean of the best of the others")
    first = together[0]
    preprocess = as_dict(model).get("preprocess", {}) if len(together) == 1 else {}

    def may_differ(label: str, setting: str) -> bool:
        its_own = any(m.label == label and m.overrides for m in first.plan.methods)
        return setting in preprocess and (its_own or not first.shares(f"preprocess.{setting}"))

    if may_differ("logistic", "pca"):
        own = {"preprocess": {"pca": {"choices": ["none", preprocess["pca"]]}}}
        entries["logistic"] = Entry("logistic", own, "it copes with all the features")
    for label, why in _ON_PLAIN_COLUMNS.items():
        if may_differ(label, "scale"):
            entries[label] = Entry(
                label, METHODS[label] | {"preprocess": {"scale": "columns"}}, why
            )
    left_out = {*CLASSIFIERS, "ensemble"} if all(each.by_class for each in together) else set()
    if any(each.has_unlabelled for each in together):
        entries |= _with_unlabelled(first, may_differ("spread", "pca"))
    else:
        left_out |= {*WITH_UNLABELLED}
    if any(name.endswith("/certified") for name in first.study.search.metric):
        left_out |= {"svm", "extra_trees", "spread", "ensemble"}
    if not first.study.options.replicates or any(
        "backbone" in e.shares("network.kind") for e in together
    ):
        left_out.add("ensemble")
    if any("backbone" in each.shares("network.kind") for each in together):
        left_out |= {"robust-drt", "drt-self", "softmax-self"}  # which take numbers, not items
    return [entry for label, entry in entries.items() if label not in left_out]


def _with_unlabelled(own: Situation, reduced: bool) -> dict[str, Entry]:
    """`reduced` says that the other methods get principal components of the labelled rows."""
    whole = {"preprocess": {"pca": "none"}} if reduced and own.data.numeric else {}
    longer = {} if own.shares("training.steps") else {"training": {"steps": SELF_TRAINING_STEPS}}
    guesses = "also trained on the surest guesses for the unlabelled rows"
    entries = [
        Entry("spread", whole, "spreads the labels to the unlabelled rows"),
        Entry("prototypes", {"self_training": 1}, "for a certified margin, " + guesses),
        Entry("drt-self", METHODS["drt-self"] | longer, guesses),
        Entry("softmax-self", METHODS["softmax-self"] | longer),
    ]
    return {entry.key: entry for entry in entries}


def _evaluation(own: Situation, targets: list[str]) -> list[Entry]:
    """Only what the searched measure can tell apart is searched."""
    if _proves(own, targets):  # a certificate needs the nearest row
        return []
    if own.by_class:
        distance = {"distance": {"choices": ["euclidean", "cosine"]}}
        return [Entry("evaluate", distance, "tuned for every method, raw too")]
    decides = targets[0] in OF_DECISIONS or is_stress(own.study, targets[0])
    entries = []
    if decides and (own.shares(RULE) or not own.values("evaluate.k")):
        entries.append(Entry("rule", {"choices": ["knn", "mean", "logistic"]}))
    if (decides or targets[0] == "knn_accuracy") and "knn" in (own.shares(RULE) or ["knn"]):
        most = max(3, math.floor(np.median(own.sizes) / 2)) if own.rows >= 20 else 1
        most = min(most, max(1, own.least_per_class * len(own.sizes) // 2))
        entries.append(Entry("k", {"choices": [k for k in NEIGHBOURS if k <= most]}))
    return [Entry("evaluate", entries, "tuned for every embedding, raw too")] if entries else []


def _stresses(data: Dataset) -> list[Entry]:
    if data.intake.text:
        return [
            Entry("typos", {"size": 0.05}, "the share of the letters"),
            Entry("dropped_words", {"size": 0.2}, "the share of the words"),
        ]
    entries = []
    if data.x.shape[1] > len(data.intake.categorical):
        why = "to search for robustness too, add attack/0.25 to a list under search.metric"
        entries += [
            Entry("attack", ATTACK, why),
            Entry("noise", NOISE, "1 is the usual distance between nearest rows"),
        ]
    if data.intake.backbone:
        pixels = max(1, round(min(data.intake.backbone.image_size or [224]) / 28))
        return [*entries, Entry("blur", {"size": pixels}, "in the pixels that the backbone sees")]
    if len(data.shape) > 1:
        pixels = max(1, round(min(data.shape[1:]) / 28))
        return [
            *entries,
            Entry("blur", {"size": [pixels / 2, pixels]}, "in pixels"),
            Entry("shift", {"size": [pixels, 2 * pixels]}, "in pixels"),
            Entry("occlusion", {"size": [0.1, 0.25]}, "the share of the image that is covered"),
        ]
    if data.intake.table and not data.images:
        entries.append(Entry("missing", {"size": [0.1, 0.3]}, "the share of cells that is emptied"))
    return entries


def _metric(together: Sequence[Situation]) -> Entry:
    if together[0].study.identifies:
        return Entry("metric", "open_set_rate", "new members who are admitted and rightly named")
    if all(each.by_class for each in together):
        return Entry("metric", "map_at_r", "how well rows of unseen classes find each other")
    for sizes in (each.sizes for each in together if each.is_unbalanced):
        why = f"classes have from {sizes.min():,} to {sizes.max():,} rows"
        return Entry("metric", "balanced_brier", f"{why}; results show the balanced accuracy")
    return Entry("metric", "brier", "a finer guide than the accuracy, which the results show")


def _search(together: Sequence[Situation], several_splits: bool) -> list[Entry]:
    usual = SearchOptions()
    why = "for each method; raise it and run again to search further"
    trials = Entry("trials", usual.trials, why)
    if not any(map(_worth_searching, together)):
        trials = Entry("trials", 0, "with so few labels, a search does no better than the defaults")
    repeats = Entry("repeats", ENOUGH_SEARCHES, "to cover the luck of the search")
    if several_splits:
        repeats = Entry("repeats", 1, "each split already has a search of its own")
    return [trials, repeats, Entry("startup", usual.startup), Entry("batch", usual.batch)]


def _worth_searching(own: Situation) -> bool:
    asked = any(isinstance(form, Range | Choices) for _, form in own.stated)
    return asked or np.median(own.sizes) >= TINY_CLASS or own.rows >= TINY_ROWS

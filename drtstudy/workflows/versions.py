"""What a study's new version takes over from the one before, once the labels have changed."""

import dataclasses
from functools import cached_property

import numpy as np

from drtstudy.analysis.picks import pick_row
from drtstudy.analysis.view import StudyView
from drtstudy.data.dataset import Dataset
from drtstudy.data.inventory import NEW, WAS_TESTED, WAS_TRAINED, Inventory
from drtstudy.data.keys import places_among
from drtstudy.data.schema import InputSchema
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.ledger.folder import Ledger
from drtstudy.ledger.header import Succession
from drtstudy.ledger.records import Record
from drtstudy.settings.forms import Values
from drtstudy.study.plan import DatasetPlan, MethodPlan
from drtstudy.study.portfolios import searched_part
from drtstudy.workflows.stored_data import is_read_alike

LEAST_KEPT = 0.5  # of the labelled rows. With fewer, it is other data
LEAST_AGREEMENT = 0.15  # of their labels, beyond chance. With less, it is another question
MOST_REPLICATES = 3  # of the earlier pick in one split, which answer the test rows


class Earlier:
    """The version that a folder holds, of a study with one data set."""

    def __init__(self, ledger: Ledger, inventory: Inventory) -> None:
        self.ledger = ledger
        self.inventory = inventory
        self.name = ledger.header.study.datasets[0].name
        self.facts = ledger.header.data[self.name]

    @classmethod
    def of(cls, ledger: Ledger) -> "Earlier | None":
        first, *others = ledger.header.study.datasets
        inventory = None if others else ledger.inventory(first.name)
        return cls(ledger, inventory) if inventory else None

    @cached_property
    def view(self) -> StudyView:
        return StudyView(self.ledger)

    def leads_to(self, data: Dataset) -> bool:
        """Whether the data has grown or been corrected. To read it otherwise is neither."""
        from sklearn.metrics import adjusted_rand_score

        now = Inventory.of(data)
        then = self.inventory
        tables = InputSchema.from_json(self.facts.intake).table, data.intake.table
        if now is None or len({table and table.label_name for table in tables}) > 1:
            return False
        places = places_among(then.keys, now.keys)
        there = places >= 0
        kept = then.kept_in(now)
        if kept.all() and len(now.keys) == len(kept):
            return is_read_alike(self.facts, data)
        labels = np.where(kept, then.labels, now.labels[places])
        agreement = adjusted_rand_score(then.labels[there], labels[there])
        return bool(there.mean() >= LEAST_KEPT and agreement >= LEAST_AGREEMENT)

    def trained_keys(self, split: int | None = None) -> np.ndarray:
        """Of the rows that have had a say in the models of that split, or of any."""
        splits = range(len(self.facts.pools)) if split is None else [split]
        pools = [self.ledger.pools(self.name, number) for number in splits]
        rows = [own[f"{pool}_rows"] for own in pools for pool in ("train", "validation")]
        return self.inventory.keys[np.concatenate(rows)]

    def placed(self, now: Inventory) -> Inventory:
        """With the place that each row had in each split, if the study drew those itself."""
        if self.facts.predefined:
            return now
        known = np.where(np.isin(now.keys, self.inventory.keys), WAS_TESTED, NEW)
        trained = [np.isin(now.keys, self.trained_keys(n)) for n in range(len(self.facts.pools))]
        places = np.where(trained, WAS_TRAINED, known).astype(np.int8)
        return dataclasses.replace(now, earlier_places=places)

    def succession(self, now: Inventory) -> Succession:
        known = np.isin(now.keys, self.inventory.keys)
        return Succession(
            added=int((~known).sum()),
            corrected=int((known & ~now.kept_in(self.inventory)).sum()),
            removed=int((~np.isin(self.inventory.keys, now.keys)).sum()),
        )

    def with_its_choices(self, plan: DatasetPlan, split_data: SplitDataset) -> DatasetPlan:
        """Each method starts from them, in the splits whose test rows had no say in them."""
        unseen = [self._unseen(split_data, number) for number in range(len(split_data.splits))]
        leaders = {found.cell.method.label: found for found in self.view.leaders_at(None)}

        def choice(method: MethodPlan, split: int) -> Values:
            leader = leaders.get(method.label)
            if (
                not (leader and unseen[split].all())
                or leader.cell.method.objective != method.objective
            ):
                return {}
            return searched_part(method, leader.splits[self._counterpart(split)].chosen or {})

        methods = [
            dataclasses.replace(method, earlier=[choice(method, n) for n in range(len(unseen))])
            for method in plan.methods
        ]
        return dataclasses.replace(plan, methods=methods)

    def predictions(
        self, plan: DatasetPlan, split_data: SplitDataset, succession: Succession
    ) -> tuple[dict[int, np.ndarray], Succession]:
        """Its pick's classes for each split's test rows, with −1 for a row that it has seen."""
        pick = None if split_data.unseen_classes else pick_row(self.view, None)
        if pick is None:
            return {}, succession
        found = {}
        for number in range(len(split_data.splits)):
            status = pick.splits[self._counterpart(number)]
            records = status.complete_replicates[:MOST_REPLICATES]
            rows = split_data.splits[number].test
            each = [self._predicted(record, plan, split_data.data, rows) for record in records]
            if not each or any(classes is None for classes in each):
                return {}, succession
            found[number] = np.where(self._unseen(split_data, number), np.array(each), -1)
            if number == 0:
                trained = int(records[0].facts["train_rows"])
                succession = dataclasses.replace(succession, earlier_rows=trained)
        return found, succession

    def _counterpart(self, split: int) -> int:
        return split if split < len(self.facts.pools) else 0

    def _unseen(self, split_data: SplitDataset, split: int) -> np.ndarray:
        """Marks the test rows that are not, and are no copies of, rows that it has trained on."""
        keys = split_data.data.keys
        assert keys is not None
        units = split_data.units.of_row
        seen = units[np.isin(keys, self.trained_keys(self._counterpart(split)))]
        return ~np.isin(units[split_data.splits[split].test], seen)

    def _predicted(
        self, record: Record, plan: DatasetPlan, data: Dataset, rows: np.ndarray
    ) -> np.ndarray | None:
        """A class that is gone gets the number after the last. None if it cannot read the rows."""
        from drtstudy.models.labels import label_names
        from drtstudy.saved_models import load_model

        spec = record.spec
        labels = {spec.method, *(member["method"] for member in spec.members)}
        then, now = (
            {method.label: method.code for method in own.methods if method.label in labels}
            for own in (self.view.plan(None), plan)
        )
        is_trusted = all(code == now.get(label, {}) for label, code in then.items())
        x = self._as_it_was_read(data, rows, spec.config.fine_tunes)
        if x is None or not (is_trusted and self.ledger.has_model(spec.key)):
            return None
        model = load_model(self.ledger.model_folder(spec.key), trust_code=True)
        if model.description.lacks:
            return None
        number_of = {name: number for number, name in enumerate(data.classes)}
        names = label_names(model.classes_of(x))[0]
        return np.array([number_of.get(name, len(number_of)) for name in names])

    def _as_it_was_read(self, data: Dataset, rows: np.ndarray, items: bool) -> np.ndarray | None:
        """More labels may show a column to be of use that seemed constant before."""
        then = InputSchema.from_json(self.facts.intake)
        if then.kind == data.intake.kind == "table" and then.table and data.intake.table:
            now = [(column.name, column.categorical) for column in data.intake.table.columns]
            wanted = [(column.name, column.categorical) for column in then.table.columns]
            return data.x[rows][:, list(map(now.index, wanted))] if {*wanted} <= {*now} else None
        if not is_read_alike(self.facts, data):
            return None
        return data.items[rows][:, None] if items else data.x[rows]

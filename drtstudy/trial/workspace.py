"""What is sent to each worker, once."""

import dataclasses
import logging
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from drtstudy.data import features as descriptors
from drtstudy.data.cache import derived_array, files_digest
from drtstudy.data.features import DESCRIPTORS
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.files import Shipment
from drtstudy.measures import MEASURES
from drtstudy.measures.base import Measure
from drtstudy.methods import is_plugin
from drtstudy.seeds import digest
from drtstudy.settings.forms import listed_values
from drtstudy.study.cells import ScoringSpec, TrialSpec, cells_of
from drtstudy.study.extras import Extra, extra_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.trial.items import attacks_pixels, for_workers, with_class_names
from drtstudy.user_code import Sources, merged

log = logging.getLogger("drtstudy")


@dataclass(frozen=True)
class Workspace:
    split_datasets: dict[str, SplitDataset]  # by data set
    code: dict[str, Sources]  # of each plug-in
    targets: list[str]  # the measures that a search trial must have
    reported: list[str]  # those, and the one that is compared
    extras: dict[str, dict[str, Extra]]  # each data set's stresses and own measures
    backbones: dict[str, Shipment] = field(default_factory=dict)  # that workers must run
    packs: bool = True  # False keeps to the plain training loop
    identifies: bool = False  # the study's goal

    def model_code(self, spec: TrialSpec) -> Sources:
        """What its model needs, which a plug-in objective is no part of."""
        if spec.members:
            return merged(map(self.model_code, spec.member_specs))
        kind = str(spec.settings.get("network.kind"))
        for name in (kind, spec.objective):
            if is_plugin(name) and name not in self.code:  # so nobody was asked to trust it
                raise InputError(f"The study names {name}, whose code is not stored with it.")
        return merged(self.code.get(name, {}) for name in (kind, *spec.config.method.references))

    @property
    def balanced(self) -> bool:
        """Whether each class weighs the same in the measure that picks."""
        return self.targets[0] in MEASURES and MEASURES[self.targets[0]].per_class

    def extras_of(self, spec: TrialSpec) -> dict[str, Extra]:
        """The stresses and own measures that it meets as a replicate."""
        extras = self.extras[spec.dataset]
        aimed_at = {*map(extra_of, self.reported)}
        return {
            name: own for name, own in extras.items() if name in aimed_at or not spec.provisional
        }

    def measures(self, spec: TrialSpec) -> dict[str, Measure]:
        """Those that a trial computes. A search pays only for the slow ones that it aims at."""
        extras, searching = self.extras_of(spec), spec.phase == "search"
        asked = self.targets if searching else self.reported
        found = {
            name: own
            for name, own in MEASURES.items()
            if name in asked or (own.always and (own.in_every_search or not searching))
        }
        if isinstance(spec, ScoringSpec):
            found, extras = {}, {name: extras[name] for name in spec.extras}
        for extra in extras.values():
            found |= extra.measures(asked if searching else None)
        return found


def make_workspace(study: Study, split_datasets: dict[str, SplitDataset]) -> Workspace:
    """Adds the image features that the cells need. Nothing is fitted, so splits share them."""
    split_datasets, cells = dict(split_datasets), cells_of(study)
    wanted = {
        (cell.dataset, str(kind))
        for cell in cells
        if not cell.mixes
        for kind in listed_values(cell.space["preprocess.features"])
        if kind != "none"
    }
    for name, kind in sorted(wanted):
        data, descriptor = split_datasets[name].data, DESCRIPTORS[kind]
        log.info("Preparing the %s features of %s.", kind, name)
        code = files_digest(sorted(Path(descriptors.__file__).parent.glob("*.py")))
        key = digest(data.fingerprint(), code, version(descriptor.library), version("numpy"))
        x = data.x
        if data.unlabelled:  # which are numbered on
            x = np.concatenate([x, data.unlabelled.x])
            key = digest(key, data.unlabelled_fingerprint)
        array = derived_array(f"{kind}-{key}", partial(descriptor.compute, x, data.shape))
        features = split_datasets[name].features | {kind: array}
        split_datasets[name] = dataclasses.replace(split_datasets[name], features=features)
    tuned = {cell.dataset for cell in cells if cell.fine_tunes}
    named = {cell.dataset for cell in cells if cell.takes_class_names}
    for plan in study.datasets:
        split_data = split_datasets[plan.name]
        split_data = with_class_names(split_data) if plan.name in named else split_data
        split_datasets[plan.name] = for_workers(split_data, plan, plan.name in tuned)
    attacked = {plan.name for plan in study.datasets if attacks_pixels(plan)}
    backbones = {name: split_datasets[name].data.intake.backbone for name in tuned | attacked}
    return Workspace(
        split_datasets,
        {ref: s for cell in cells for ref, s in cell.method.code.items()},
        list(study.search.metric),
        [*study.search.metric, family_of(study).metric],
        {plan.name: plan.extras for plan in study.datasets},
        {name: Shipment.of(backbone) for name, backbone in backbones.items() if backbone},
        study.resources.pack != 0,
        study.identifies,
    )

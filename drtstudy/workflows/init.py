"""Writes down the defaults for a user's data, as a study file that is certain to start."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drtstudy.data import checks
from drtstudy.data.dataset import Dataset
from drtstudy.data.notes import data_notes
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.datasets import LOADERS
from drtstudy.inputs import input_type
from drtstudy.inputs.backbones.languages import suggested_backbone
from drtstudy.messages import as_text, listed, quoted
from drtstudy.settings.data import DataOptions
from drtstudy.study.cells import cells_of, planned_trials
from drtstudy.study.data_options import name_of, read_data_options
from drtstudy.study.keys import MAX_LABEL
from drtstudy.study.parse import read_study
from drtstudy.workflows import recommendations
from drtstudy.workflows.defaults import situation_of
from drtstudy.workflows.dividing import divided
from drtstudy.workflows.feasibility import impossible_cells
from drtstudy.workflows.request import read_request
from drtstudy.workflows.template import Entry, as_dict, as_yaml

TINY_CLASS = 5
_PATHS = ("source", "test", "unlabelled", "labels", "pairs", "backbone")
_FINE_TUNING = (
    "Fine-tuning the backbone may do better still, but takes minutes a fit on a CPU. To try it "
    "without a search, pip install 'drtstudy[pml]' and add this method:"
)
_WHY = {"split_column": "says which pool each row is in"}


@dataclass(frozen=True)
class ProposedStudy:
    facts: list[str]  # what was read
    notes: list[str]  # what was decided or left out, and what to beware of
    text: str  # the study file
    trials: int


def propose_study(
    source: str,
    given: dict[str, str],
    overrides: Iterable[str],
    home: Path,
    goal: str | None = None,
) -> ProposedStudy:
    """`given` and `overrides` set data options. Paths in the file will start from `home`."""
    options = read_data_options({"source": source, **given}, overrides)
    stem = name_of(str(Path(options.source).resolve()))
    name = "".join(c for c in as_text(stem) if c.isprintable()).strip()[:MAX_LABEL] or "study"
    opening = [Entry("name", name, "results go to runs/NAME")]
    if goal is not None:
        opening.append(Entry("goal", goal, "identify also enrols, and rejects strangers"))
    bare = as_dict([*opening, Entry("data", _data_section(options, Path()))])
    request = read_request(bare, None, [])
    situation = situation_of(request, request.study.datasets[0])
    data = situation.data
    options = dataclasses.replace(options, **situation.roles)
    if data.intake.backbone:
        options = dataclasses.replace(options, backbone_revision=data.intake.backbone.revision)
    (recommended_data,), *rest = recommendations.recommended(situation, [situation])

    def paragraphs(start: Path) -> list[list[Entry]]:
        own = _data_section(options, start)
        own += [entry for entry in recommended_data.value if entry.key not in as_dict(own)]
        return [[*opening, Entry("data", own)], *rest]

    study = read_study(as_dict(entry for part in paragraphs(Path()) for entry in part))
    plan = study.datasets[0]
    split_data = divided(data, plan, Path(), study.measures, study.options.seed)
    skipped = impossible_cells(options.source, study, {plan.name: split_data})
    trials = sum(planned_trials(study, cell) for cell in cells_of(study) if cell.id not in skipped)
    facts, notes = _facts(data, plan.data), _notes(split_data)
    closing = [
        "The keys below only write down the defaults for this data. A method's own settings are "
        "searched over their default ranges."
    ]
    if data.intake.backbone:
        closing += [_FINE_TUNING, recommendations.fine_tuning(plan.data.by_class)]
    text = as_yaml([*facts, *notes, *closing], paragraphs(home))
    return ProposedStudy(facts, notes, text, trials * len(split_data.splits))


def _data_section(options: DataOptions, start: Path) -> list[Entry]:
    entries, default = [], DataOptions()
    first = {key: getattr(options, key) for key in ("source", "label")}
    for key, value in (first | vars(options)).items():
        if value == getattr(default, key):
            continue
        if key in _PATHS and value not in LOADERS and os.path.exists(value):  # noqa: PTH110
            value = _from(start, Path(value))
        entries.append(Entry(key, value, _WHY.get(key, "")))
    return entries


def _from(start: Path, path: Path) -> str:
    """Relative, so that both can move together, unless it was given from the root."""
    whole, start = path.parent.resolve() / path.name, start.resolve()
    if path.is_absolute() and not whole.is_relative_to(start):
        return str(path)
    relative = os.path.relpath(whole, start)
    return f"./{relative}" if relative in LOADERS or relative.startswith("~") else relative


def _facts(data: Dataset, options: DataOptions) -> list[str]:
    reader, sizes = input_type(data.intake.kind), np.bincount(data.labels)
    what, source = reader.contents(data, options), as_text(options.source)
    facts = [f"Read {len(data.labels):,} {what} from {source}.", *reader.details(data.intake)]
    if data.intake.text and not data.intake.backbone:
        facts.append(
            "They become TF-IDF features. With few labels a pretrained model usually does far "
            "better: pip install 'drtstudy[pretrained]', and add --backbone "
            f"{suggested_backbone(data.items)}."
        )
    classes = (f"{quoted(data.classes[c])} ({sizes[c]:,})" for c in np.argsort(-sizes, stable=True))
    facts.append(f"{len(sizes):,} classes, with their rows: {listed(classes, 8, quote=False)}.")
    if options.group:
        facts.append(f"{data.groups.max() + 1:,} groups.")
    return facts


def _notes(split_data: SplitDataset) -> list[str]:
    data = split_data.data
    notes = data_notes(split_data, []) + checks.id_notes(data)
    if len(tiny := np.flatnonzero(np.bincount(data.labels) < TINY_CLASS)):
        names = listed(data.classes[label] for label in tiny)
        notes.append(f"Classes of fewer than {TINY_CLASS} rows, whose scores mean little: {names}.")
    return notes

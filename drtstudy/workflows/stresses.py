"""Holds a study's stresses against its data, and reads their files, before anything is trained."""

import dataclasses

import numpy as np

from drtstudy.data.copies import row_digests
from drtstudy.data.dataset import Dataset
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.errors import InputError
from drtstudy.inputs.backbones.features import encoder_of
from drtstudy.inputs.shifted import load_shifted
from drtstudy.measures.stresses import OF_PIXELS
from drtstudy.measures.stresses.attack import PixelAttack
from drtstudy.measures.stresses.base import Stress
from drtstudy.study.extras import StressPlan
from drtstudy.study.plan import DatasetPlan, Study
from drtstudy.workflows.request import Request


def with_stresses(
    request: Request, study: Study, split_datasets: dict[str, SplitDataset]
) -> tuple[Study, dict[str, SplitDataset]]:
    """The study with the fingerprints of its shifted sets, and the data with their rows."""
    plans, found = [], {}
    for plan in study.datasets:
        split_data, stresses = split_datasets[plan.name], []
        shifted: dict[tuple[str, str], Dataset] = {}
        for stress in plan.stresses:
            if problem := _mismatch(stress, split_data):
                raise InputError(
                    f"{request.origin}: stress.{stress.name} does not suit {plan.name}: {problem}."
                )
            parts = _shifted_sets(request, plan, stress, split_data)
            shifted |= {(stress.name, key): data for key, data in parts.items()}
            fingerprints = {key: data.fingerprint() for key, data in parts.items()}
            stresses.append(dataclasses.replace(stress, fingerprints=fingerprints))
        plans.append(dataclasses.replace(plan, stresses=stresses))
        found[plan.name] = dataclasses.replace(split_data, shifted=shifted)
    return dataclasses.replace(study, datasets=plans), found


def _mismatch(plan: StressPlan, split_data: SplitDataset) -> str | None:
    data = split_data.data
    stress = plan.stress
    if (stress.needs == "texts") != data.intake.text and stress.needs != "anything":
        if not data.intake.text:
            return f"{plan.kind} changes texts, but it has none"
        if stress.needs != "numbers" or not data.numeric:
            return f"{plan.kind} needs {stress.needs}, but it has texts. Use typos or dropped_words"
    if stress.needs == "pixels":
        return _without_pixels(plan, data)
    if stress.needs == "columns" and data.images:
        return f"{plan.kind} empties the cells of a table, but it has images. Use occlusion"
    if stress.length and not split_data.space(0).scale(*stress.length[::-1]).any():
        return f"{plan.kind} moves numbers and leaves categories alone, but no number in it varies"
    if stress.length and len(data.shape) > 1:
        space = split_data.space(0)
        return _draws_any_image(stress, (space.high - space.low) / space.input_unit[0])
    return None


def _without_pixels(plan: StressPlan, data: Dataset) -> str | None:
    backbone = data.intake.backbone
    if not backbone and plan.kind in OF_PIXELS:
        return "`of: pixels` passes through a backbone, but it has none. Leave `of` out"
    if not backbone and len(data.shape) == 1:
        return f"{plan.kind} needs the pixels of images, but it has rows of features"
    if isinstance(plan.stress, PixelAttack) and not encoder_of(backbone).has_one_size:
        return "its backbone takes images of any size, but an attack on pixels needs one size"
    return _draws_any_image(plan.stress, 1)


def _draws_any_image(stress: Stress, whole_range: float) -> str | None:
    if stress.length != ("linf", "input") or max(stress.size) < whole_range:
        return None
    return (
        f"a size of {max(stress.size):g} lets an attacker draw any image, since a pixel's "
        f"whole range counts as {whole_range:g}. For 8 levels of 255, write 0.0314"
    )


def _shifted_sets(
    request: Request, plan: DatasetPlan, stress: StressPlan, split_data: SplitDataset
) -> dict[str, Dataset]:
    keys = ("data", "validation") if stress.kind == "data" else ()
    parts = {
        key: load_shifted(
            f"stress.{stress.name}.{key}",
            source,
            plan.data,
            split_data,
            request.base,
            request.objects,
        )
        for key in keys
        if (source := stress.settings[key])
    }
    if "validation" in parts:
        chosen_on, tested = (row_digests(parts[key].x) for key in ("validation", "data"))
        if repeats := int(np.isin(chosen_on, tested).sum()):
            note = f"In stress.{stress.name}.validation: Rows that are also in `data`: {repeats:,}."
            parts["validation"].notes.append(note)
        if max(repeats / len(chosen_on), np.isin(tested, chosen_on).mean()) > 0.5:
            raise InputError(
                f"{request.origin}: stress.{stress.name} has mostly the same rows in `validation` "
                "as in `data`, but test rows must not choose settings. Give separate files."
            )
    return parts

"""What a stress does, in words that need no glossary."""

from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import title
from drtstudy.measures.stresses.base import Stress
from drtstudy.measures.stresses.measure import StressMeasure
from drtstudy.study.extras import StressPlan

_BY_KIND = {
    "blur": "a blur of {pixels}",
    "shift": "a shift of {pixels}",
    "rotation": "a rotation of {size:g} degrees",
    "occlusion": "a black patch over {share} of each image",
    "contrast": "the loss of {share} of the contrast",
    "jpeg": "JPEG compression at quality {size:g}",
    "missing": "the loss of {share} of the table's entries",
    "typos": "typos in {share} of the letters",
    "dropped_words": "the loss of {share} of the words",
}


def stress_in_words(view: StudyView, dataset: str, name: str) -> str:
    """Of the measure `name`, to follow the word `under`. Such as `a shift of 2 pixels`."""
    data = view.plan(dataset)
    measure = data.scored_by.get(name)
    if not isinstance(measure, StressMeasure):
        return "random noise"  # the one stress of the first releases
    plan = next(plan for plan in data.stresses if plan.name == measure.level.name)
    return _at_size(plan, measure.level.size)


def stressed_title(view: StudyView, name: str) -> str:
    """What a measure under a stress counts, such as `balanced accuracy`."""
    return title(view.declared[name]).partition(" under ")[0].partition(" on ")[0]


def _at_size(plan: StressPlan, size: float | None) -> str:
    if plan.kind == "data":
        return f"a shift to the other test set, {plan.name}"
    if size is None:
        return f"the stress {plan.name}"
    if plan.kind == "noise":
        return f"random noise that moves each row by {_length(plan.stress, size)}"
    if plan.kind == "attack":
        moved = "each value" if plan.settings["norm"] == "linf" else "each row"
        return f"an attack that moves {moved} by up to {_length(plan.stress, size)}"
    if plan.kind not in _BY_KIND:
        return f"the stress {plan.name} at size {size:g}"
    pixels = f"{size:g} pixel{'s' * (size != 1)}"
    return _BY_KIND[plan.kind].format(size=size, share=f"{100 * size:g}%", pixels=pixels)


def _length(stress: Stress, size: float) -> str:
    if stress.length and stress.length[1] == "neighbour":
        share = "" if size == 1 else f"{100 * size:g}% of "
        return f"{share}the usual distance between nearest rows"
    return f"{size:g} in the input's own units"

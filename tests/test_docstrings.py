"""Every public object documents exactly its parameters, and has an example that runs."""

import doctest
import inspect
import json
import pkgutil
import re
import shutil
from contextlib import chdir
from functools import cached_property
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot

import drtstudy
from tests.forks import without_mlflow

BIRDS = Path(__file__).parent / "models" / "stored" / "format-2"
NEEDS_MLFLOW = {
    "drtstudy:export",
    "drtstudy:fit",
    "drtstudy.models.fitted:Model.save",
}  # not even imported until its tests run
CHANGES_THE_STUDY = {"drtstudy:run"}
# Their names are public only because other modules of the package call them.
INTERNAL = {
    "Model.reader",
    "Model.to_files",
    *(
        f"Model.{name}"
        for name in (
            "answers",
            "blank",
            "class_places",
            "classes_of",
            "decider",
            "details_of",
            "distance",
            "embedded_blocks",
            "features_of",
            "of",
            "pair_threshold",
            "probabilities_of",
            "standing_alone",
            "threshold",
            "verdicts_of",
            "without_gradient",
        )
    ),
    "Range.starting_near",
    "Choices.starting_near",
}


def find(name):
    """The object of a name such as `drtstudy:Results.trials`, or a property's function."""
    found = pkgutil.resolve_name(name)
    if isinstance(found, cached_property):
        return found.func
    return found.fget if isinstance(found, property) else found


def section(found, title):
    """The description of each name that a numpydoc section lists."""
    pattern = rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)"
    text = "".join(re.findall(pattern, inspect.getdoc(found) or "", re.MULTILINE | re.DOTALL))
    entries = re.findall(r"^(\S.*?)(?: : .*)?$((?:\n {4}.*)*)", text, re.MULTILINE)
    return {name.lstrip("*"): words for names, words in entries for name in names.split(", ")}


def exported(module):
    for name in (f"{module}:{name}" for name in pkgutil.resolve_name(module).__all__):
        if name not in NEEDS_MLFLOW and inspect.ismodule(find(name)):
            yield from exported(name.replace(":", "."))
        else:
            yield name


def members(name):
    """A class's own methods and properties, but for those that its docstring covers."""
    if name in NEEDS_MLFLOW or not inspect.isclass(kind := find(name)):
        return []
    own = {
        member
        for base in kind.__mro__
        if base.__module__.startswith("drtstudy.")
        for member, value in vars(base).items()
        if inspect.isfunction(value)
        or isinstance(value, property | cached_property | classmethod | staticmethod)
    }
    return [
        f"{name}.{member}"
        for member in sorted(own - section(kind, "Attributes").keys())
        if not member.startswith(("_", "test_")) and f"{kind.__name__}.{member}" not in INTERNAL
    ]


OBJECTS = [
    *exported("drtstudy"),
    *exported("drtstudy.plugins"),
    "drtstudy.models.fitted:Model",
    "drtstudy.testing:ObjectiveContract",
]
PUBLIC = [
    pytest.param(name, marks=[pytest.mark.system] if name in NEEDS_MLFLOW else [])
    for owner in OBJECTS
    for name in (owner, *members(owner))
]


def run_examples(found, name, names):
    """Runs a docstring's examples, and returns the names as they leave them."""
    _, heading, text = inspect.getdoc(found).partition("Examples\n--------\n")
    test = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    assert heading, "it has no section of examples"
    assert any(example.want for example in test.examples), "no example shows an output"
    assert not any(example.options for example in test.examples), "an example is not fully checked"
    report = []
    outcome = doctest.DocTestRunner(verbose=False).run(test, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)
    return test.globs


@pytest.fixture(scope="module")
def introduction(tmp_path_factory):
    """The working folder that the package's own example leaves, and the names that it defines."""
    with without_mlflow(), chdir(folder := tmp_path_factory.mktemp("introduction")):
        return folder, run_examples(drtstudy, "drtstudy", {})


@pytest.fixture(scope="module")
def birds():
    """What the docstring of Model introduces."""
    rows = json.loads((BIRDS / "expected.json").read_bytes())["rows"]
    return {"model": drtstudy.load_model(BIRDS), "birds": pd.DataFrame(rows).iloc[[0, 2, 3]]}


def test_discovery_reaches_submodules_inherited_methods_and_properties():
    assert {case.values[0] for case in PUBLIC} >= {
        "drtstudy.plots:roc",
        "drtstudy:MCML.transform",
        "drtstudy:Results.trials",
        "drtstudy:Results.verdict",
        "drtstudy.plugins:Objective.terms",
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_the_documented_parameters_are_those_of_the_signature(name):
    found = find(name)
    inherits_from_exception = getattr(found, "__init__", None) in (
        Exception.__init__,
        ValueError.__init__,
    )
    taken = set() if inherits_from_exception else set(inspect.signature(found).parameters)
    documented = section(found, "Parameters")
    assert documented.keys() == taken - {"self"}
    assert not [parameter for parameter, words in documented.items() if not words.strip()]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_the_output_that_they_show(name, introduction, birds, tmp_path):
    found, (folder, names) = find(name), introduction
    if name in CHANGES_THE_STUDY:
        shutil.copytree(folder / "runs", tmp_path / "runs")
    else:
        (tmp_path / "runs").symlink_to(folder / "runs")
    with chdir(tmp_path):
        run_examples(found, name, names | birds)
    pyplot.close("all")


def test_an_estimator_shows_its_own_keywords_defaults_and_conditions():
    assert re.search(r"^lam : a number from 0 up to 1, default=0.75$", drtstudy.DRT.__doc__, re.M)
    assert re.search(r"^form : .*, default='convex'$", drtstudy.MCML.__doc__, re.M)
    hidden = " ".join(section(drtstudy.MCML, "Parameters")["hidden"].split())
    assert "only when `form` is 'deep' and `network` is 'mlp' or 'lipschitz' or" in hidden


def test_the_estimators_are_defined_where_docstrings_are_stripped():
    from drtstudy.estimators import embeddings as estimators

    source = Path(estimators.__file__).read_text(encoding="utf-8")
    stripped = {"__name__": estimators.__name__}
    exec(compile(source, estimators.__file__, "exec", optimize=2), stripped)  # as `python -OO` does
    assert stripped["DRT"].fit.__doc__ is None
    assert stripped["DRT"]().get_params() == drtstudy.DRT().get_params()

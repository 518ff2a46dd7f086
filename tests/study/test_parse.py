import json

import numpy as np
import pytest

from drtstudy.errors import InputError
from drtstudy.settings.forms import Choices, Fixed, Grid, Range
from drtstudy.study.cells import cells_of, search_budget
from drtstudy.study.defaults import METHODS
from drtstudy.study.parse import read_study
from drtstudy.study.plan import Study

TEXT = """\
name: café
data:
  source: digits
train_per_class: {grid: [5, all]}
training:
  steps: 300  # a comment
  lr: {low: 1e-4, high: 1e-2, log: true}
methods:
  drt:
    kappa: {low: 9, high: 15}
    t_init: {choices: [quantile, class_mean]}
  no: {objective: drt, lambda: 1}
  raw:
sweeps:
  curve: {from: drt, lambda: {grid: [0.5, 1.0]}}
"""


@pytest.fixture
def read(tmp_path):
    def read(content, *overrides):
        path = tmp_path / "study.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_study(path, overrides)

    return read


def test_all_four_forms_are_read(read):
    drt, hinge_only, raw = read(TEXT).datasets[0].methods
    assert drt.space["training.steps"] == Fixed(300)
    assert drt.space["train_per_class"] == Grid([5, "all"])
    assert drt.space["training.lr"] == Range(1e-4, 1e-2, log=True, start=1e-3)
    assert drt.space["kappa"] == Range(9, 15, start=9)
    assert drt.space["t_init"] == Choices(["quantile", "class_mean"], start="class_mean")
    assert (hinge_only.label, hinge_only.space["lambda"]) == ("no", Fixed(1.0))
    assert "training.lr" not in raw.space


def test_a_bare_study_searches_every_method_that_has_settings_with_equal_budgets(read):
    study = read("data: wine")
    budgets = {cell.name: search_budget(study, cell) for cell in cells_of(study) if cell.searched}
    assert set(budgets.values()) == {12}
    assert {"drt", "dml", "softmax", "mcml", "svm"} < budgets.keys()
    assert study.options.name == "study"


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode("cp1252"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT + "\x1a",
        TEXT.replace("  ", "\t"),
        TEXT.replace(": ", ":\u00a0").replace("\n", " \t\n"),
        TEXT.replace("digits", "“digits”").replace("300", "'3e2'"),
        f"---\n{TEXT}\n\n---\n",
        f"```yaml\n{TEXT}```\n",
    ],
)
def test_a_file_as_people_save_it_equals_the_clean_one(read, saved):
    assert read(saved) == read(TEXT)


@pytest.mark.parametrize(
    ("name", "page"), [("forêt", "cp1252"), ("Zoë", "cp1252"), ("синица", "cp1251")]
)
def test_a_code_page_is_recognised_and_named(read, caplog, name, page):
    assert read(f"data: iris\nname: {name}".encode(page)).options.name == name
    assert f"read as {page}. Save it as UTF-8" in caplog.text


def test_a_dict_equals_the_file_and_the_stored_form_loses_nothing(read):
    study = read("{name: a, data: iris, dim: {grid: [2, 4]}, training: {lr: 1e-4}}")
    as_dict = {"name": "a", "data": "iris", "dim": {"grid": np.array([2, 4])}}
    assert read_study(as_dict | {"training": {"lr": np.float64(1e-4)}}) == study
    assert Study.from_json(json.loads(json.dumps(read(TEXT).to_json()))) == read(TEXT)


def test_anchors_and_merges_work(read):
    study = read(
        "data: iris\nmethods:\n  drt: &a {kappa: 2, lambda: 1}\n"
        "  b: {objective: drt, kappa: 3, <<: *a}"
    )
    assert [study.datasets[0].methods[1].space[name] for name in ("kappa", "lambda")] == [
        Fixed(3),
        Fixed(1.0),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("kappa:", "kapa:", ":10: methods.drt.kapa is not a setting. Did you mean kappa?"),
        ("training:", "trainig:", ":5: trainig is not a setting. Did you mean training?"),
        ("kappa:", "lr:", ":10: methods.drt.lr is not a setting. Did you mean training.lr?"),
        ("name:", "lambda:", ":1: lambda is not a setting. It belongs under a method"),
        ("t_init:", "kappa:", ":11: methods.drt.kappa is repeated: it also stands at"),
        ("  raw:", "  mcl:", ":13: methods.mcl is not an objective. Did you mean mcml?"),
        ("  raw:", "  ours: {estimater: x}\n  raw:", ":13: methods.ours has the key estimater."),
        ("digits", "digit", ':3: data.source is "digit", which is neither'),
        ("300", "2.5", ':6: training.steps is "2.5", but must be a whole number from 1'),
        ("300", "[1, 2]", ":6: training.steps is a list. Write {grid"),
        (
            "lambda: 1}",
            "lambda: 1.5}",
            ':12: methods.no.lambda is "1.5", but must be a number from 0 up to 1',
        ),
        ("lambda: 1}", "lambda: nan}", ':12: methods.no.lambda is "nan"'),
        ("lambda: 1}", "lambda: '0,5'}", "Write a decimal point"),
        ("low: 9", "low: 19", ":10: methods.drt.kappa has low 19 above high 15"),
        ("low: 9, ", "", ":10: methods.drt.kappa has high. Write a value"),
        (
            "log: true",
            "lg: true",
            ":7: training.lr.lg is not part of a grid, range or choice. Did you mean log?",
        ),
        ("[5, all]", "[5, 5]", ":4: train_per_class.grid lists 5 twice"),
        ("[5, all]", "[]", ":4: train_per_class.grid must be a list of 1 to"),
        (
            "quantile,",
            "quantil,",
            ':11: methods.drt.t_init.choices is "quantil", but must be '
            "class_mean, quantile or fixed. Did you mean quantile?",
        ),
        (
            "quantile,",
            "fixed,",
            ":9: methods.drt needs t_pos, which has no default and applies only when t_init is",
        ),
        (
            "lambda: 1}",
            "t_init: fixed, t_pos: 2, t_neg: 1}",
            ":12: methods.no has t_pos 2 and t_neg 1",
        ),
        ("lambda: 1}", "t_pos: 2}", ":12: methods.no.t_pos would have no effect"),
        ("from: drt", "from: dr", ':15: sweeps.curve.from is "dr", but must name a method'),
        ("{grid: [0.5, 1.0]}", "{low: 0, high: 1}", ":15: sweeps.curve.lambda cannot be searched"),
        ("from: drt,", "from: drt, t_pos_quantile: 0.1,", "Set t_init in the sweep too"),
        ("lambda: 1}", "neighbourhood: radius}", ":12: methods.no needs gamma"),
        (
            "steps: 300",
            "solver: descent",
            ":7: training.lr would have no effect: it applies only when training.solver is adam",
        ),
        (
            "  raw:",
            "  mcml: {form: convex, training: {steps: 5}}",
            "applies only when form is deep",
        ),
        (
            "name: café",
            "search: {metric: isometry_distortion}",
            ":1: search.metric cannot start with",
        ),
        (
            "name: café",
            "search: {metric: [eer, expected_loss]}",
            ":1: search.metric cannot be expected_loss",
        ),
        ("name: café", "datasets: [iris]", ":3: data.source cannot go with datasets"),
        (
            "source: digits",
            "{source: lfw, pairs: view2, split_by: row}",
            ":3: data.split_by is row",
        ),
        ("curve:", "raw:", ":15: sweeps.raw has the name of a method"),
        ("  no:", f"  {'x' * 300}:", "needs a name of 1 to 100 printable characters"),
        ("  source: digits", "  test_fraction: 0.1", ":2: data needs a source"),
        ("  lr:", "   lr:", ":7: not valid YAML"),
        ("[5, all]}", "[5, all}", ":4: not valid YAML"),
        ("café", "!!python/object/apply:os.getcwd []", ":1: name has the tag"),
        ("sweeps:", "---\nsweeps:", ":15: a second study starts here"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, old, new, message):
    assert old in TEXT
    with pytest.raises(InputError) as raised:
        read(TEXT.replace(old, new, 1))
    assert "study.yaml:" in str(raised.value)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("#" * 300_000, "at most 256 KiB"),
        ("[" * 5000 + "]" * 5000, "levels deep"),
        ("a: &a [*a]", "levels deep"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)),
            "aliases expand",
        ),
        (
            f"data: iris\ndim: {{grid: {[*range(1, 201)]}}}\n"
            f"train_per_class: {{grid: {[*range(1, 201)]}}}",
            "the limit is 10,000",
        ),
        (b"PK\x03\x04\x00", "not a text file"),
        ("", "data needs a source"),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_set_replaces_adds_and_removes(read):
    study = read(TEXT, "train_per_class=30", "training.lr.high=5e-3", "search.trials=3", "sweeps=")
    space = study.datasets[0].methods[0].space
    assert (space["train_per_class"], space["training.lr"].high) == (Fixed(30), 5e-3)
    assert (study.search.trials, study.datasets[0].sweeps) == (3, [])


def test_set_keeps_the_default_methods_and_finds_labels_with_dots(read):
    study = read("data: iris", "methods.drt.kappa={grid: [1, 2]}", "data.test_fraction=0.3")
    (plan,) = study.datasets
    assert (plan.data.source, len(plan.methods)) == ("iris", len(METHODS))
    assert plan.methods[study.labels.index("drt")].space["kappa"] == Grid([1, 2])
    study = read("{data: iris, methods: {v0.5: {objective: drt}}}", "methods.v0.5.kappa=2")
    assert study.datasets[0].methods[0].space["kappa"] == Fixed(2)


@pytest.mark.parametrize(
    ("override", "message"),
    [("search.trails=3", "--set search.trails: .* Did you mean trials"), ("seed", "KEY=VALUE")],
)
def test_a_bad_override_is_named(read, override, message):
    with pytest.raises(InputError, match=message):
        read(TEXT, override)


def test_each_data_set_overrides_the_top_level_and_each_method_both():
    datasets = {"iris": {}, "own": {"data": "wine", "training": {"steps": 7}, "splits": 3}}
    methods = {"drt": {}, "dml": {"training": {"steps": 9}}}
    study = read_study({"datasets": datasets, "training": {"steps": 5}, "methods": methods})
    steps = {cell.name: cell.fixed["training.steps"] for cell in cells_of(study)}
    assert steps == {"iris: drt": 5, "iris: dml": 9, "own: drt": 7, "own: dml": 9}
    assert [(plan.data.source, plan.protocol.splits) for plan in study.datasets] == [
        ("iris", "auto"),
        ("wine", 3),
    ]


def test_each_form_of_a_method_has_only_the_settings_that_it_reads():
    methods = {"mcml": {"form": {"grid": ["deep", "convex", "kernel"]}}}
    searched = [
        cell.searched for cell in cells_of(read_study({"data": "iris", "methods": methods}))
    ]
    assert searched == [
        ["init_distance", "training.lr", "training.weight_decay"],
        [],
        ["kernel_width", "kernel_penalty"],
    ]

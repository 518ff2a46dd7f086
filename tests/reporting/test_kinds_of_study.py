"""The terminal's ending and the report, for studies unlike the quick start."""

import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

import drtstudy
from drtstudy.cli.ending import print_answer, print_next, steps_after_run
from drtstudy.ledger.folder import Ledger
from drtstudy.reporting import notes, verdict
from drtstudy.reporting.answer import answer
from drtstudy.reporting.certainty import why_unclear
from drtstudy.reporting.notes import urgent_notes
from drtstudy.reporting.tables import comparison_table
from drtstudy.reporting.terms import glossary
from tests.browser import browser_page
from tests.own_data import call
from tests.reporting.reading import PHONE, assert_readable_on_a_phone
from tests.studies import ROOT, only, run, write

pytestmark = pytest.mark.xdist_group("kinds")

WINES = ("class_0", "class_1", "class_2")


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    study = {"datasets": {"iris": {}, "wine": {}}, "methods": ["raw", "pca"], "splits": 2}
    study |= {"search": {"trials": 0}, "replicates": 1, "stress": {"attack": 0.25}}
    return run(study, tmp_path_factory.mktemp("several"))


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """It has no stress."""
    methods = {"lda": {}, "drt": {"training": {"steps": 1}}}
    study = only(methods=methods, data="wine", dim=2, replicates=3)
    return run(study | {"search": {"trials": 2, "repeats": 3}}, tmp_path_factory.mktemp("repeated"))


def without_replicates(results, lacking):
    ledger = Ledger.open(results.folder)
    ledger.records = {
        key: record
        for key, record in ledger.records.items()
        if record.spec.phase != "replicate" or not lacking(record.spec.method)
    }
    return drtstudy.Results(ledger)


@pytest.fixture(scope="module")
def unfinished(repeated):
    return without_replicates(repeated, lambda method: method != repeated.best_cell())


@pytest.fixture(scope="module")
def page():
    with browser_page(width=PHONE) as page:
        yield page


def opened(page, results, folder):
    page.goto(drtstudy.write_report(results, folder / "report.html").as_uri())
    assert_readable_on_a_phone(page, WINES)
    return page.locator("#answer").inner_text()


@pytest.mark.system
def test_several_data_sets_and_splits_each_get_an_answer(several, page, tmp_path):
    assert re.search(r"picks \w+ on iris(, and \w+ on| and) wine", opened(page, several, tmp_path))
    assert "wine. Of 2 paired comparisons against raw" in several.verdict
    for name in ("iris", "wine"):
        own = page.locator(f"h2:text-is('{name}') + .answer").inner_text()
        expected = several.leaderboard(name).at["pick", "accuracy"]
        assert f"picks {several.best_cell(name).split()[-1]}." in own
        assert f"to expect on new data is {expected:.1%}" in own
        assert "an attack that moves each row by up to 25% of the usual distance" in own
    assert page.get_by_text("An interval varies over the 2 splits").count() == 2


@pytest.mark.system
def test_a_report_of_repeated_searches_without_a_stress(repeated, page, tmp_path):
    assert "the study has no stress" in opened(page, repeated, tmp_path)
    assert page.locator("[id^=stresses], [id^=robustness]").count() == 0
    assert page.get_by_text("over 3 independent searches").is_visible()
    assert page.get_by_alt_text("The λ that each search chose").is_visible()
    agreement = page.locator("details", has_text="How far the searches agree")
    assert agreement.get_by_text("shrinkage").is_visible()


@pytest.mark.system
def test_a_report_of_unfinished_cells_says_so_first(unfinished, page, tmp_path):
    said = opened(page, unfinished, tmp_path)
    assert "So far, with the study unfinished" in said
    assert "No other method has a result" in said
    assert "The study is not finished" in page.locator("#warnings").inner_text()
    results = page.locator("#results-1 table").first
    assert results.locator("[data-heading=n]").all_inner_texts().count("0") == 1

    said = opened(page, without_replicates(unfinished, lambda method: True), tmp_path)
    assert "No method has a result yet" in said
    assert "How sure" not in said


def ending(results, capsys, monkeypatch):
    """As a terminal of 80 columns shows it."""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    print_answer(results.view)
    print_next(steps_after_run(results.view))
    return [re.sub("\x1b\\[[0-9;]*m", "", text) for text in capsys.readouterr()]


@pytest.mark.parametrize("kind", ["finished", "several", "repeated", "unfinished"])
def test_a_run_ends_with_one_screen(kind, request, capsys, monkeypatch):
    results = request.getfixturevalue(kind)
    said, steps = ending(results, capsys, monkeypatch)
    assert len((said + steps).splitlines()) <= 24
    assert max(map(len, said.splitlines())) <= 80
    assert all(heading in said for heading in ("Pick", "How sure", "Trade-off"))
    assert f"{100 * results.leaderboard().accuracy.iloc[0]:.1f}" in said
    assert ("not finished" in " ".join(said.split())) == (kind == "unfinished")
    assert ("--dataset iris --to model" in steps) == (kind == "several")


def test_the_ending_keeps_a_leak_and_leaves_out_a_harmless_note(tmp_path, capsys, monkeypatch):
    frame = load_iris(as_frame=True).frame.iloc[:, [0, 1, 4]]
    frame = frame.assign(
        leak=frame.target * 2.5, kind=frame.target.map(["a", "A", "b"].__getitem__)
    )
    frame.iloc[0, 0] = None
    frame.drop(columns="target").to_csv(tmp_path / "leaky.csv", index=False)
    data = {"source": str(tmp_path / "leaky.csv"), "label": "kind", "duplicates": "independent"}
    results = run(only("raw", data=data, replicates=0), tmp_path / "out")
    said = " ".join(ending(results, capsys, monkeypatch)[0].split())
    for warning in ("give the label away", "differ only in case", "repeat a row", "optimistic"):
        assert warning in said
    assert any(note.startswith("Missing values") for note in results.notes)
    assert "Missing values" not in said
    assert {*urgent_notes(results.view)} < {*results.notes}


def test_a_few_data_sets_are_named_and_more_are_counted(several, monkeypatch):
    places = {"lda": ["wine"], "raw": ["iris"]}
    assert verdict.on_datasets(several.view, places) == "lda on wine, and raw on iris"
    monkeypatch.setattr(verdict, "MOST_NAMED", 1)
    assert verdict.on_datasets(several.view, places) == "lda on 1 and raw on 1 of the 2 data sets"


def test_each_grave_note_is_still_worded_as_the_ending_knows_it():
    sources = (ROOT / "drtstudy").rglob("*.py")
    writers = "".join(path.read_text() for path in sources if path != Path(notes.__file__))
    assert [words for words in notes._DATA_FAULTS if words not in writers] == []


@pytest.mark.system
@pytest.mark.parametrize(
    ("method", "replicates"),
    [("raw", 1), ("raw", 0), ({"own": {"objective": "triplet:Triplet"}}, 1)],
)
def test_the_ending_gives_an_export_that_works(method, replicates, tmp_path, capsys, monkeypatch):
    study = only(method, data="iris", search={"trials": 1}, replicates=replicates)
    shutil.copy(ROOT / "docs/examples/triplet.py", tmp_path)
    view = run(write(study, tmp_path), tmp_path / "my study").view
    monkeypatch.chdir(tmp_path)
    _, *arguments = shlex.split(next(iter(steps_after_run(view))))
    status, _, errors = call(capsys, *arguments)
    assert status == 0, errors
    assert (tmp_path / "model/MLmodel").is_file()


def test_the_answer_names_the_grid_point_of_the_baseline(tmp_path):
    study = only("pca", "lda", data="wine", dim={"grid": [1, 2]}, search={"trials": 0})
    results = run(study, tmp_path)
    assert results.best_cell() == "lda dim=2"
    assert "the baseline, pca dim=2" in answer(results.view)["How sure"]


def test_a_claim_under_attack_leaves_out_a_method_without_gradients_and_says_so(tmp_path):
    flat = {"preprocess": {"pca": 1}}
    methods = {"logistic": {}, "raw": flat, "forest": flat}
    attack = {"attack": {"size": 0.25, "rows": 10}}
    study = only(methods=methods, data="wine", stress=attack, search={"trials": 0}, replicates=1)
    results = run(study, tmp_path)
    for said in (answer(results.view)["Trade-off"], results.verdict):
        assert "among the methods that can be attacked well" in said


def test_a_report_puts_another_test_set_into_words(tmp_path):
    x, y = load_iris(return_X_y=True)
    np.savez(tmp_path / "own.npz", X=x, y=y)
    np.savez(tmp_path / "later.npz", X=x + 0.3, y=y)
    stress = {"later": {"kind": "data", "data": str(tmp_path / "later.npz")}}
    study = only("raw", data=str(tmp_path / "own.npz"), stress=stress, replicates=1)
    view = run(study, tmp_path / "out").view
    assert "Under a shift to the other test set, later, its accuracy" in answer(view)["Trade-off"]
    assert "Another test set" in glossary(view, "")["Stresses"]["later"]


def test_an_unclear_difference_whose_interval_misses_zero_has_its_reason_beside_it(finished):
    found = finished.view.comparisons()[0]
    difference = replace(found.difference, mean=0.127, low=0.027, high=0.228, p=0.02)
    unclear = replace(found, difference=difference, p_adjusted=0.08)
    assert "of 4 comparisons, one may stand out by luck" in why_unclear(unclear, 4)
    columns = {column.heading: column.texts for column in comparison_table([unclear])}
    assert columns["conclusion"] == ["unclear, as one of several tests"]
    spanning = replace(unclear, difference=replace(difference, low=-0.01))
    assert "since the interval includes 0" in why_unclear(spanning, 4)

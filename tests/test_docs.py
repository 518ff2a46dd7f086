import importlib
import re
import runpy
import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

import drtstudy
from drtstudy.study.parse import read_study
from tests.studies import ROOT, only, run_in_memory

MANUAL = sorted((ROOT / "docs").glob("*.md"))
RESULTS = sorted((ROOT / "docs" / "results").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *RESULTS]


def path_in_repository(page):
    return page.relative_to(ROOT).as_posix()


def test_the_settings_page_is_what_the_code_declares():
    script = runpy.run_path(ROOT / "tools" / "write_settings.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run `make docs`"


def test_the_results_pages_are_what_the_committed_tables_say(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    script = runpy.run_path(ROOT / "tools" / "write_results.py")
    texts = [path.read_text(encoding="utf-8") for path in script["PAGES"]]
    assert texts == list(map(script["page"], script["PAGES"])), "run `make docs`"
    assert sorted(re.findall("<!-- table: (.+) -->", "".join(texts))) == sorted(script["TABLES"])


def test_every_stored_study_has_its_command_on_one_results_page():
    text = "".join(page.read_text(encoding="utf-8") for page in RESULTS)
    commands = re.findall(r"`drtstudy run studies/([\w-]+)\.yaml", text)
    assert sorted(commands) == sorted(path.stem for path in ROOT.glob("docs/results/*.json"))


def test_an_error_is_bold_only_for_a_difference_at_its_own_dimension(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    monkeypatch.setattr("result_text.FOLDER", tmp_path)
    score = "test_knn_accuracy"
    for name in ("uci", "usps", "yale"):
        (tmp_path / f"{name}.csv").write_text(
            f"cell,dataset,method,param_dim,{score},{score}_ci_low,{score}_ci_high\n"
            f"lda dim=2,{name},lda,2,,,\nlda dim=auto,{name},lda,auto,0.7,0.6,0.8\n"
            f"raw,{name},raw,,0.9,0.8,0.95\n"
        )
        (tmp_path / f"{name}-compared.csv").write_text(
            "cell,baseline_cell,conclusion\nraw,mcml dim=2,better\nraw,mcml dim=auto,unclear\n"
        )
    flat, full = map(importlib.import_module("result_tables").errors, ("2", "auto"))
    assert flat.splitlines()[2:] == ["| `raw` |" + 3 * " **10.0 (5–20)** |"]
    assert "30.0 (20–40)" in full
    assert "**" not in full


def test_a_study_folder_is_boiled_down_to_its_own_scores(finished, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    monkeypatch.setattr("result_files.FOLDER", tmp_path)
    importlib.import_module("result_files").collect(finished.folder)
    kept, whole = pd.read_csv(tmp_path / "tiny.csv"), finished.summary()
    assert kept.cell.tolist() == whole.cell.tolist()
    for column in ("test_knn_accuracy", "test_knn_accuracy_ci_low", "test_empirical_loss"):
        np.testing.assert_allclose(kept[column], whole[column], rtol=1e-4)
    losses = finished.trials.query("cell == 'drt'").test_empirical_loss.dropna()
    expected = stats.ttest_1samp(losses, 0).confidence_interval().high
    assert kept.test_empirical_loss_ci_high[0] == pytest.approx(expected, rel=1e-4)


def test_isometry_is_compared_within_each_arm_and_splits_are_summed_up(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    files = importlib.import_module("result_files")
    arms = {"none": 1.0, "isometry": 0.5, "decay": 0.9, "decay-isometry": 0.1}
    methods = {name: {"objective": "drt", "lambda": lam} for name, lam in arms.items()}
    study = only(methods=methods, splits=3, replicates=1, search={"trials": 2})
    results = drtstudy.Results(run_in_memory(study))
    replicates = results.trials.query("phase == 'replicate'")
    cells = replicates.groupby("cell")

    added = files._isometry_added(results).set_index("cell")
    assert added.baseline_cell.to_dict() == {"isometry": "none", "decay-isometry": "decay"}
    means = cells.test_knn_accuracy.mean()
    np.testing.assert_allclose(
        added.difference, means[added.index].to_numpy() - means[added.baseline_cell].to_numpy()
    )
    assert added.p_adjusted.min() == pytest.approx(2 * added.p_value.min())  # one family of two

    errors = files._over_folds(results).test_verification_accuracy_se
    np.testing.assert_allclose(errors, cells.test_verification_accuracy.std() / 3**0.5)
    assert files._typical_settings(results).param_lr.equals(cells.param_lr.median())


def anchors(page):
    """The ids that GitHub gives the page's headings."""
    tokens, found = MarkdownIt().parse(page.read_text(encoding="utf-8")), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            name = first = re.sub(r"[^\w\- ]", "", heading.content.lower()).replace(" ", "-")
            repeats = 0
            while name in found:
                name = f"{first}-{(repeats := repeats + 1)}"
            found.add(name)
    return found


def broken_links(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^):]+)\)", page.read_text(encoding="utf-8"))
    return [link for link in links if not leads_somewhere(link)]


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("notebooks/*.ipynb"))], ids=path_in_repository
)
def test_links_lead_to_a_file_and_to_a_heading_in_it(page):
    assert broken_links(page) == []


def test_the_link_check_notices_a_missing_file_or_heading(tmp_path):
    (tmp_path / "b.md").write_text("# Use `--set`, twice\n## Same\n## Same\n```\n# Comment\n```\n")
    sound = ["#here", "b.md", "b.md#use---set-twice", "b.md#same-1", "https://example.org/#x"]
    broken = ["#same", "c.md", "b.md#here", "b.md#same-2", "b.md#comment"]
    (tmp_path / "a.md").write_text("# Here\n" + " ".join(f"[x]({to})" for to in sound + broken))
    assert broken_links(tmp_path / "a.md") == broken


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.+?\]\(docs/(.+?\.md)\)", readme, re.MULTILINE)
    assert set(listed) == {page.name for page in MANUAL}


def test_the_index_of_results_lists_every_page():
    index = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\(results/(.+?\.md)\)", index)) == {page.name for page in RESULTS}


@pytest.mark.parametrize("page", PAGES, ids=path_in_repository)
def test_the_study_files_on_a_page_are_valid(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    shutil.copytree(ROOT / "docs" / "examples", tmp_path, dirs_exist_ok=True)
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "study.yaml").write_text(block, encoding="utf-8")
        assert read_study(tmp_path / "study.yaml").datasets


def test_the_plug_in_page_shows_the_example_files():
    page, examples = (
        (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8"),
        ROOT / "docs" / "examples",
    )
    for name in ("triplet.py", "triplet.yaml", "checks.py"):
        assert (examples / name).read_text() in page

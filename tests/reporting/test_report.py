import csv
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

import drtstudy
from drtstudy.errors import InputError
from drtstudy.reporting.answer import answer
from tests.browser import browser_page
from tests.own_data import call
from tests.reporting.reading import PHONE, assert_readable_on_a_phone
from tests.studies import ROOT, only, run

pytestmark = pytest.mark.xdist_group("report")

SCRIPT, FORMULA, ODD = "<script>a+b (λ=1)", "=1+1", r"[_$x^$] 50% & a|b `c` \input{x}"
LABELS = [SCRIPT, FORMULA, ODD]
# It has something for every section.
STUDY = only(
    name="<b>odd</b>",
    methods={
        SCRIPT: {"objective": "drt"},
        FORMULA: {"objective": "pca", "evaluate": {"k": {"choices": [1, 2]}}},
        ODD: {"objective": "raw"},
    },
    train_per_class={"grid": [3, 6]},
    dim={"grid": [2, 8]},
    training={"steps": 5},
    measures={"pairs": 300, "rows": 100},
    stress={"noise": 1},
    sweeps={"../up": {"from": SCRIPT, "lambda": {"grid": [0.5, 1]}}},
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("odd"), report=True)


@pytest.mark.system
def test_a_browser_shows_every_section_with_no_error_request_or_script(results, tmp_path):
    alone = shutil.copy(results.folder / "report.html", tmp_path)
    with browser_page(width=PHONE) as page:
        page.goto(f"file://{alone}")
        assert " ".join(page.locator("#verdict p").all_text_contents()) == results.verdict
        assert page.locator("#answer dd").all_inner_texts() == [
            text.replace("`", "") for text in answer(results.view).values()
        ]
        assert page.locator("h1").inner_text() == "<b>odd</b>"
        assert set(page.locator("main tbody th").all_text_contents()) == set(LABELS)
        assert page.locator("script, b").count() == 0
        sections = page.eval_on_selector_all("section", "all => all.map(s => s.id.split('-')[0])")
        assert sections == [
            *("robustness", "stresses", "results", "labels", "confusion", "examples", "sweeps"),
            *("settings", "diagnostics", "classes", "confidence", "search", "roc", "dimension"),
            *("embeddings", "chosen", "provenance"),
        ]
        widths = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth)")
        drawn = len(list(results.folder.glob("report-files/figures/*.svg")))
        assert len(widths) == drawn + page.locator(".pairs figure").count()
        assert min(widths) > 0
        assert "in a frame" not in page.content()
        assert_readable_on_a_phone(page)
        with page.expect_download() as download:
            page.locator("[download='results.tex']").click()
        expected = results.folder / "report-files" / "tables" / "results.tex"
        assert download.value.path().read_bytes() == expected.read_bytes()
        assert page.errors == page.dialogs == []
        assert [url for url in page.requests_made if not url.startswith("data:")] == [page.url]


def test_names_stay_text_in_spreadsheets_markdown_and_figures(results):
    files = results.folder / "report-files"
    for path in files.glob("tables/*.csv"):
        cells = {c for row in csv.reader(path.read_text("utf-8-sig").splitlines()) for c in row}
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))], path
        of_the_pick = path.stem in ("confusions", "forecast")
        assert of_the_pick or any(cell.startswith(SCRIPT) for cell in cells)
    html = MarkdownIt().enable("table").render((files / "tables" / "results.md").read_text())
    assert "<td>&lt;script&gt;a+b (λ=1)</td>" in html
    assert f"<td>{ODD.replace('&', '&amp;')}</td>" in html
    svg = (files / "figures" / "training-size.svg").read_text()
    assert ">&lt;script&gt;a+b (λ=1)</text>" in svg
    assert ">[_$x^$] 50%" in svg
    assert {path.parent.parent for path in files.rglob("*.*") if path.name != ".written"} == {files}


@pytest.mark.system
def test_names_stay_text_in_latex(results, tmp_path):
    tables = [path.read_text() for path in results.folder.glob("report-files/tables/*.tex")]
    for table in tables:
        assert table.isascii()
        script = r"\ensuremath{<}script\ensuremath{>}a+b (\ensuremath{\lambda}=1)"
        assert script in table or "is taken for" in table
        assert r"\input" not in table
        rows = [line for line in table.splitlines() if line.endswith(r"\\")]
        assert len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1
    if shutil.which("pdflatex"):
        opening = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        (tmp_path / "a.tex").write_text("\n\n".join([opening, *tables, r"\end{document}"]))
        done = subprocess.run(
            ["pdflatex", "-halt-on-error", "a"], cwd=tmp_path, capture_output=True
        )
        assert done.returncode == 0, done.stdout.decode()


def test_sections_that_do_not_apply_are_left_out_and_a_report_follows_its_study(tmp_path, capsys):
    study, report = only("raw", replicates=0), tmp_path / "report.html"
    results = run(study, tmp_path, report=True)
    assert re.findall(r'<section id="(\w+)', report.read_text()) == [
        "results",
        "chosen",
        "provenance",
    ]
    assert "optimistic" in results.verdict
    assert results.compare().empty
    written = report.stat().st_mtime_ns
    run(study, tmp_path, report=True)
    assert report.stat().st_mtime_ns == written
    run(only("raw", replicates=1), tmp_path, report=True)
    assert 'id="roc-1"' in report.read_text()

    figures = tmp_path / "report-files" / "figures"
    (figures / "mine.svg").touch()
    assert call(capsys, "report", tmp_path, "--figures", "pdf")[1] == f"{report}\n"
    assert [path.name for path in figures.glob("*.svg")] == ["mine.svg"]
    assert (figures / "roc.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match=r"must end in \.html"):
        drtstudy.write_report(results, tmp_path / "study.json")


def test_a_folder_of_the_first_format_gets_a_report_without_embeddings(tmp_path):
    stored = drtstudy.load(ROOT / "tests" / "ledger" / "stored" / "format-1" / "folder")
    page = drtstudy.write_report(stored, tmp_path / "old.html").read_text()
    assert 'id="classes-1"' in page
    assert 'id="embeddings-1"' not in page

import csv
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib.colors import to_rgb

import drtstudy
from drtstudy.display.palette import colour_for_any_theme
from drtstudy.errors import InputError
from drtstudy.reporting.answer import answer
from drtstudy.seeds import digest
from drtstudy.settings.forms import show
from tests.browser import browser_page
from tests.own_data import call
from tests.reporting.reading import PHONE, assert_readable_on_a_phone
from tests.studies import ROOT, mlflow_runs, only, run, run_tracked, start
from tests.tracking.servers import answers, free_port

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


@pytest.fixture(scope="module")
def ui(results, tmp_path_factory):
    """`drtstudy ui` on a folder that has moved since MLflow's database was written."""
    home, port = tmp_path_factory.mktemp("ui"), free_port()
    run_tracked(STUDY, shutil.copytree(results.folder, home / "first"), report=True)
    folder, uri = (home / "first").rename(home / "moved"), f"http://127.0.0.1:{port}"
    server = start("ui", folder, "--port", port)
    try:
        address = next(line for line in server.stdout if uri in line).split()[-1]
        assert answers(uri), "the address was printed too soon"
        yield SimpleNamespace(folder=folder, uri=uri, address=address)
    finally:
        server.terminate()
        server.communicate(timeout=60)


@pytest.fixture(scope="module")
def page():
    with browser_page(width=2600) as page:
        yield page
        assert page.dialogs == []


def follow(page, link):
    """In the same tab, since a new one would load all of MLflow again."""
    found = page.get_by_role("link", name=link)
    found.evaluate("link => link.target = ''")
    found.click()


def is_cut(element):
    return element.evaluate("""text => {
        const range = document.createRange();
        range.selectNodeContents(text);
        return range.getBoundingClientRect().width > text.clientWidth + 1;
    }""")


@pytest.mark.system
def test_mlflow_opens_on_the_cells_with_whole_names_and_compares_what_they_chose(results, ui, page):
    page.goto(ui.address)
    page.get_by_text("11 matching runs").wait_for()  # with the report's
    assert not is_cut(page.get_by_role("link", name=f"{SCRIPT} dim=8 train_per_class=6"))
    for name in ("test_accuracy", "test_accuracy_ci_high", "test_noise/1"):
        assert not is_cut(page.locator(".ag-header").get_by_text(name, exact=True))
    page.locator(".ag-header-select-all:visible").first.click()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.get_by_text("Comparing 11 Runs").wait_for()
    page.locator(".parcoords .axis-title").first.wait_for(state="attached")
    axes = page.locator(".parcoords .axis-title").all_text_contents()
    assert all(axis.startswith("Chosen.") for axis in axes[:3]), axes
    chosen = results.summary().query("sweep.isna() and method == @SCRIPT").param_lr
    for value in set(chosen):
        page.get_by_role("cell", name=show(value), exact=True).first.wait_for()


@pytest.mark.system
def test_each_searched_method_has_parallel_coordinates_that_end_in_its_score(ui, page):
    page.goto(ui.address)
    for method, setting in ((SCRIPT, "lambda"), (FORMULA, "k")):
        page.get_by_role("button", name=re.compile("^(Cells|Search: )")).first.click()
        page.get_by_text(f"Search: {method}", exact=True).click()
        page.wait_for_url(f"**{digest(method)}*")
        page.get_by_text("20 matching runs").wait_for()
        page.goto(f"{page.url}&compareRunsMode=CHART")
        axes = page.locator(".parcoords .dimension")
        axes.filter(has_text=setting).first.wait_for()
        assert axes.last.evaluate("axis => axis.__data__") == "val_accuracy"


@pytest.mark.system
def test_the_picked_cell_leads_to_a_model_with_metrics(results, ui, page):
    page.goto(ui.address)
    page.get_by_role("link", name=results.best_cell(), exact=True).click()
    page.get_by_text("Validation picks this cell.").wait_for()
    follow(page, "Its first replicate's model")
    page.wait_for_url("**/models/m-*")
    page.get_by_text("test_noise/1", exact=True).first.wait_for()


@pytest.mark.system
def test_the_reports_run_gives_the_verdict_and_says_how_to_use_the_links(results, ui, page):
    page.goto(ui.address)
    page.get_by_role("link", name="report", exact=True).click()
    page.get_by_text(f"Validation picks {ODD}").wait_for(state="attached")
    follow(page, "The report")
    report = page.frame_locator("iframe")
    report.locator("#answer").wait_for()
    assert " ".join(report.locator("#verdict p").all_text_contents()) == results.verdict
    assert report.get_by_text("download the file").is_visible()
    (uploaded,) = ui.folder.glob("mlflow-artifacts/*/artifacts/report.html")
    page.goto(uploaded.as_uri())  # as its download is opened
    assert page.locator("#answer").is_visible()
    assert not page.get_by_text("download the file").is_visible()


@pytest.mark.system
def test_every_methods_colour_stands_out_in_both_of_mlflows_themes(ui):
    def light(colour):
        linear = np.array(to_rgb(colour)) ** 2.2
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    colours = {r.data.tags["mlflow.runColor"] for r in mlflow_runs(None, STUDY["name"], ui.uri)[1]}
    assert len(colours) == len(LABELS)
    for colour in colours | set(map(colour_for_any_theme, range(20))):
        assert min(light("white") / light(colour), light(colour) / light("#11171c")) > 1.8, colour


@pytest.mark.system
def test_ui_serves_the_runs_and_that_server_takes_a_study_by_uri(results, ui, tmp_path):
    client, _, children = mlflow_runs(None, STUDY["name"], ui.uri)
    experiment = client.get_experiment_by_name(STUDY["name"])
    assert experiment.artifact_location.startswith(ui.folder.resolve().as_uri())
    assert len(children) == len(results.trials)
    assert ui.address.startswith(f"{ui.uri}/#/experiments/{experiment.experiment_id}/runs")
    run_tracked(only("raw", name="remote"), tmp_path, tracking_uri=ui.uri)
    children = mlflow_runs(None, "remote", ui.uri)[2]
    models = [child.data.tags["model_uri"].removeprefix("models:/") for child in children]
    assert [client.get_logged_model(model).status for model in models] == ["READY"] * 2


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

"""MLflow's interface as `drtstudy ui` serves it, in Chromium. One study, server and browser."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import drtstudy
from drtstudy.tracking.uris import CELLS_VIEW, VIEW_TAG
from tests.browser import browser_page
from tests.studies import assert_mirrored, mlflow_runs, only, run_tracked, start
from tests.tracking.servers import answers, free_port

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("interface")]

METHODS = {
    "robust-drt": {"objective": "drt", "isometry": "worst_case"},
    "logistic": {},
    "<script>a+b (λ=1)": {"objective": "raw"},
}
STUDY = only(
    methods=METHODS,
    train_per_class={"grid": [3, 6]},
    search={"trials": 3, "startup": 3},
    measures={"pairs": 300, "rows": 100},
    stress={"noise": [0.5, 1]},
    replicates=1,
)
CELLS = [f"{method} train_per_class={size}" for method in METHODS for size in (3, 6)]


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """On a folder that has moved since MLflow's database was written."""
    home = tmp_path_factory.mktemp("interface")
    run_tracked(STUDY, home / "first", report=True)
    results = drtstudy.load((home / "first").rename(home / "moved"))
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    server = start("ui", results.folder, "--port", port)
    try:
        address = next(line for line in server.stdout if "It is ready" in line).split()[-1]
        assert answers(uri), "the address was printed too soon"
        yield SimpleNamespace(results=results, uri=uri, address=address)
    finally:
        server.terminate()
        server.communicate(timeout=60)


@pytest.fixture(scope="module")
def tab():
    with browser_page() as page:
        page.set_default_timeout(60_000)
        yield page
        assert page.dialogs == []


@pytest.fixture
def page(ui, tab):
    """On the table of the cells."""
    tab.goto(ui.address)
    wait_for_table(tab)
    return tab


def wait_for_table(page):
    page.get_by_text(f"{len(CELLS)} matching runs").wait_for()
    page.locator(".ag-header").get_by_text("test_accuracy", exact=True).wait_for()


def open_charts(page):
    page.locator("label:has(input[value=CHART])").click()


def wait_for_charts(page):
    """The saved view's, since MLflow would not draw this one by itself."""
    page.get_by_text("test_noise_1 vs. test_accuracy").wait_for()
    page.locator(".scatterlayer .point").nth(len(CELLS) - 1).wait_for()


def open_view(page, name):
    page.get_by_role("button", name=re.compile("^(Cells|Search: )")).first.click()
    page.get_by_text(name, exact=True).click()


def link(page, name):
    return page.locator(".ag-cell").get_by_role("link", name=name, exact=True)


def follow(target):
    """In the same tab, since a new one would load all of MLflow again."""
    target.evaluate("link => link.target = ''")
    target.click()


def compare(page, cells):
    for name in cells:
        row = link(page, name).evaluate("link => link.closest('.ag-row').getAttribute('row-id')")
        page.locator(f".ag-row[row-id='{row}'] .ag-selection-checkbox:visible").click()
    page.get_by_role("button", name="Compare", exact=True).click()
    page.locator(".parcoords .axis-title").first.wait_for(state="attached")


def compared_axes(page):
    """The value that each line is drawn at, as the axis labels it."""
    drawn = page.locator(".pcp-plot").evaluate("plot => plot.data[0].dimensions")
    return {
        axis["label"]: [axis["ticktext"][v] if "ticktext" in axis else v for v in axis["values"]]
        for axis in drawn
    }


def is_cut(element):
    return element.evaluate("""text => {
        const range = document.createRange();
        range.selectNodeContents(text);
        return range.getBoundingClientRect().width > text.clientWidth + 1;
    }""")


def test_the_view_outlasts_compare_and_back_and_a_reload(page):
    compare(page, CELLS[::2])
    page.go_back()
    wait_for_table(page)
    open_charts(page)
    wait_for_charts(page)

    search = page.locator("input[value*='drtstudy.view']")
    search.fill("tags.`drtstudy.view` = 'cells' AND tags.method = 'logistic'")
    page.keyboard.press("Enter")
    page.get_by_text("2 matching runs").wait_for()
    page.reload()
    page.get_by_text("test_noise_1 vs. test_accuracy").wait_for()
    page.get_by_text("2 matching runs").wait_for()  # the user's own filter stays too
    page.go_back()
    wait_for_charts(page)


def test_the_charts_tell_the_cells_apart_and_nothing_hides_the_best(ui, page):
    open_charts(page)
    wait_for_charts(page)
    assert [name for name in CELLS if is_cut(link(page, name).locator("span"))] == []
    points = page.locator(".scatterlayer .point").all()
    fills = {point.evaluate("point => point.style.fill") for point in points}
    assert len(fills) == len(CELLS)

    best = min((point.bounding_box() for point in points), key=lambda box: box["y"])
    page.mouse.move(best["x"] + 2, best["y"] + 2)
    page.mouse.move(best["x"] + best["width"] / 2, best["y"] + best["height"] / 2)
    described = page.get_by_text("Its first replicate's model").first.inner_text()
    assert not re.search(r"[\[\]`#]", described)
    chart = page.locator(".js-plotly-plot:has(.scatterlayer .point)")
    toolbar = chart.locator(".modebar").bounding_box()
    lowest = max(box["y"] + box["height"] for box in (point.bounding_box() for point in points))
    frame = chart.bounding_box()
    assert lowest < toolbar["y"] < toolbar["y"] + toolbar["height"] <= frame["y"] + frame["height"]


def test_every_shade_stands_out_in_both_of_mlflows_themes(ui):
    def light(colour):
        return np.array(to_rgb(colour)) ** 2.2 @ [0.2126, 0.7152, 0.0722] + 0.05

    cells = mlflow_runs(ui.results.folder)[1]
    lights = {run.info.run_name: light(run.data.tags["mlflow.runColor"]) for run in cells}
    for own in lights.values():
        assert min(light("white") / own, own / light("#11171c")) > 1.8
    for small, large in zip(CELLS[::2], CELLS[1::2], strict=True):
        assert lights[small] > 3 * lights[large]


@pytest.mark.parametrize(
    ("cells", "opening"),
    [
        (CELLS[::2], ["About.method", "Cell", "Chosen"]),
        (CELLS, ["About.method", "Axis.train_per_class", "Cell"]),
    ],
)
def test_compare_opens_on_what_all_cells_have_and_invents_no_value(ui, page, cells, opening):
    compare(page, cells)
    axes = compared_axes(page)
    assert [*axes] == [*opening, "test_accuracy"]
    assert len(set(axes["Cell"])) == len(cells)
    summary = ui.results.summary().set_index("cell").loc[cells]
    assert sorted(axes["test_accuracy"]) == pytest.approx(sorted(summary.test_accuracy))

    page.get_by_role("combobox").first.focus()
    page.keyboard.type("Chosen.kappa")
    page.keyboard.press("Enter")
    page.locator(".parcoords .axis-title", has_text="Chosen.kappa").wait_for(state="attached")
    axes = compared_axes(page)
    for method, kappa in zip(axes["About.method"], axes["Chosen.kappa"], strict=True):
        assert (kappa == "n/a") == (method != "robust-drt")


def test_a_search_view_has_every_searched_setting(ui, page):
    open_view(page, "Search: robust-drt")
    page.wait_for_url("**drtstudy-search*searchFilter*")
    open_charts(page)
    page.get_by_text("Only the table shows batch_size").wait_for()  # it is 32 or "full"
    axes = page.locator(".parcoords .dimension")
    axes.first.wait_for()
    drawn = axes.evaluate_all("axes => axes.map(axis => axis.__data__)")
    cell = next(run for run in mlflow_runs(ui.results.folder)[1] if run.info.run_name == CELLS[0])
    searched = set(re.findall(r"(\w+)=", cell.data.params["Chosen"]))
    assert {"t_init", "lambda", "kappa"} < searched
    assert set(drawn) == searched - {"batch_size"} | {"train_per_class", "val_accuracy"}
    assert drawn[-1] == "val_accuracy"

    page.go_back()  # to its table
    page.go_back()
    wait_for_table(page)


def test_a_trials_charts_open_on_its_losses_and_name_their_stresses(ui, page):
    _, _, trials = mlflow_runs(ui.results.folder)
    trial = next(run.info for run in trials if run.info.run_name == f"{CELLS[0]} replicate 0")
    home = ui.address.partition("/runs")[0]
    page.goto(f"{home}/runs/{trial.run_id}/model-metrics")
    titles = page.get_by_test_id("experiment-view-compare-runs-card").get_by_role("heading")
    titles.first.wait_for()
    assert titles.all_inner_texts()[:2] == ["loss", "loss_hinge"]
    page.get_by_placeholder("Search metric charts").fill("test_noise")
    titles.filter(has_text="loss").first.wait_for(state="detached")
    assert titles.all_inner_texts() == ["test_noise_0.5", "test_noise_1"]


def test_the_pick_leads_to_its_model(ui, page):
    link(page, ui.results.best_cell()).click()
    note = page.get_by_test_id("note-editor-preview-content")
    note.get_by_text("Validation picks this cell.").wait_for()
    follow(page.locator("a[href*='/models/m-']").first)
    page.get_by_text("test_noise_1", exact=True).first.wait_for()


def test_a_view_leads_to_the_report_whose_notice_shows_only_in_the_frame(ui, page):
    open_view(page, "Report")
    link(page, "report").click()
    page.get_by_text("Validation picks").first.wait_for(state="attached")
    follow(page.get_by_role("link", name="The report"))
    report = page.frame_locator("iframe")
    report.locator("#answer").wait_for()
    assert " ".join(report.locator("#verdict p").all_text_contents()) == ui.results.verdict
    assert report.get_by_text("download the file").is_visible()
    (uploaded,) = ui.results.folder.glob("mlflow-artifacts/*/artifacts/report.html")
    page.goto(uploaded.as_uri())  # as its download is opened
    assert page.locator("#answer").is_visible()
    assert not page.get_by_text("download the file").is_visible()


def test_the_server_has_the_moved_folders_artifacts_and_takes_a_study_by_uri(ui, tmp_path):
    client, _, children = mlflow_runs(None, uri=ui.uri)
    location = client.get_experiment_by_name("tiny").artifact_location
    assert location.startswith(ui.results.folder.resolve().as_uri())
    assert len(children) == len(ui.results.trials)
    run_tracked(only("raw", name="remote", replicates=1), tmp_path, tracking_uri=ui.uri)
    (child,) = mlflow_runs(None, "remote", ui.uri)[2]
    model = client.get_logged_model(child.data.tags["model_uri"].removeprefix("models:/"))
    assert model.status == "READY"


def test_a_longer_study_keeps_its_cells_runs_and_a_view_that_the_user_saved(ui, tmp_path):
    folder = shutil.copytree(ui.results.folder, tmp_path / "copy")
    client, before, _ = mlflow_runs(folder)
    experiment = before[0].info.experiment_id
    own = json.dumps({"name": "Mine", "createdAt": 1, "updatedAt": 2, "state": "{}"})
    client.set_experiment_tag(experiment, VIEW_TAG + CELLS_VIEW, own)
    run_tracked(STUDY | {"methods": METHODS | {"lda": {}}}, folder)
    assert_mirrored(folder)
    after = {run.info.run_id: run for run in mlflow_runs(folder)[1]}
    assert {after[run.info.run_id].data.params["Chosen.shrinkage"] for run in before} == {"n/a"}
    assert client.get_experiment(experiment).tags[VIEW_TAG + CELLS_VIEW] == own

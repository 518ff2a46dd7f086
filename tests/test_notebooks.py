import ast
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import drtstudy
from drtstudy import plots
from drtstudy.tracking.uris import sqlite_uri
from tests.own_data import faces
from tests.studies import ROOT
from tools import write_notebooks

PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))
PUBLIC_MODULES = {"drtstudy": drtstudy, "plots": plots}
LOCAL_PATH = re.compile(r"(?<![\w<)])/[\w.-]+/[\w.-]|[A-Z]:\\|127\.0\.0\.1")
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs_of(cells):
    return [output for cell in cells for output in cell.outputs]


def text_of(outputs):
    texts = [output.get("text", "") for output in outputs]
    for output in outputs:
        texts += [text for kind, text in output.get("data", {}).items() if kind.startswith("text/")]
    return "\n".join(texts)


def figures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def internal_names(source):
    """What the code imports or reads of drtstudy, beyond the names that it makes public."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names if alias.name.startswith("drtstudy.")]
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("drtstudy."):
            found.append(node.module)
        elif isinstance(node, ast.ImportFrom) and node.module == "drtstudy":
            found += [alias.name for alias in node.names if alias.name not in drtstudy.__all__]
        elif isinstance(node, ast.Attribute):
            module = PUBLIC_MODULES.get(ast.unparse(node.value).removeprefix("drtstudy."))
            unlisted = module and node.attr not in module.__all__
            if unlisted or node.attr == "view" or node.attr.startswith("_"):
                found.append(node.attr)
    return found


@each_notebook
def test_it_is_committed_with_the_clean_outputs_of_one_whole_run(path):
    cells = code_cells(nbformat.read(path, 4))
    outputs = outputs_of(cells)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert figures(outputs)
    assert [each for each in outputs if each.output_type == "error"] == []
    assert [each for each in outputs if each.get("name") == "stderr"] == []
    assert LOCAL_PATH.findall(text_of(outputs)) == []
    assert path.stat().st_size < 600_000


@each_notebook
def test_it_uses_only_public_names(path):
    for cell in code_cells(nbformat.read(path, 4)):
        assert internal_names(cell.source) == []


@pytest.mark.parametrize(
    "source",
    [
        "import drtstudy.ledger",
        "from drtstudy.results import Results",
        "from drtstudy import ledger",
        "drtstudy.workflows",
        "drtstudy.plots.style",
        "results.view.cells",
        "model._stages",
    ],
)
def test_an_internal_name_is_noticed(source):
    assert internal_names(source)


def test_a_local_path_is_told_from_a_measure_and_from_html():
    assert LOCAL_PATH.search("Saved in /tmp/a1/model.")
    assert not LOCAL_PATH.search("<td>attack/0.25/certified</td>")


def test_cleaning_keeps_the_results_and_hands_over_the_warnings():
    result = new_output("stream", name="stdout", text="a result\n")
    warning = new_output("stream", name="stderr", text="a warning\n")
    cell = new_code_cell(outputs=[warning, result], metadata={"execution": {"started": "noon"}})
    notebook = new_notebook(cells=[new_markdown_cell(), cell], metadata={"title": "a run"})
    assert write_notebooks.clean(notebook) == "a warning\n"
    assert notebook.cells[1].outputs == [result]
    assert notebook.cells[1].metadata == {}
    assert notebook.metadata == write_notebooks.METADATA


def test_a_notebook_is_named_by_its_path_or_the_start_of_its_name():
    assert write_notebooks.notebooks_named([]) == PATHS
    assert write_notebooks.notebooks_named(["1", f"notebooks/{PATHS[1].name}"]) == PATHS[:2]
    with pytest.raises(SystemExit, match="No notebook's name starts with 9"):
        write_notebooks.notebooks_named(["1", "9"])


def cut_down(path, settings):
    """Its code without outputs, with other values for the settings in its first cell."""
    sources = [cell.source for cell in code_cells(nbformat.read(path, 4))]
    for name, value in settings.items():
        assert re.search(rf"^{name} = ", sources[0], re.MULTILINE)
        sources[0] += f"\n{name} = {value!r}"
    return [new_code_cell(source) for source in sources]


@pytest.mark.system
@pytest.mark.long
def test_all_still_execute(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(tmp_path / "mlflow.db"))  # made only once
    people = {"source": str(faces(tmp_path / "faces", people=30)), "image_size": 16}
    small = [
        {"ROUNDS": 1, "COUNT": 50, "BUDGET": 0.01},
        {"SPLITS": 1, "TRIALS": 3, "STEPS": 5},
        {"DATA": people | {"test_fraction": 0.3}, "STEPS": 2, "MEMBERS": 3, "EXAMPLES": 2},
        {"EXPERIMENTS": ["wine", "iris"], "SPLITS": 1},
    ]
    notebooks = [cut_down(path, settings) for path, settings in zip(PATHS, small, strict=True)]
    labelling, comparing, enrolling, serving = notebooks

    # One runs as a reader's own study would: on Ray, and showing its progress.
    quietly = "in_process=True, progress=False"
    (running,) = [cell for cell in comparing if quietly in cell.source]
    running.source = running.source.replace(quietly, "overrides={'resources.workers': 1}")
    server_ended = new_code_cell("print(server.poll() is not None)")

    # They share a kernel, since its imports take longer than their studies.
    cells = []
    for notebook in notebooks:
        cells += [new_code_cell("%reset -f"), *notebook]
    write_notebooks.execute(new_notebook(cells=[*cells, server_ended]), tmp_path)

    for path, notebook in zip(PATHS, notebooks, strict=True):
        committed = code_cells(nbformat.read(path, 4))
        assert figures(outputs_of(notebook)) == figures(outputs_of(committed))
    assert "is suspect number" in text_of(outputs_of(labelling))
    assert "ipywidgets" not in text_of(running.outputs)  # without which the progress must show too
    assert "strangers let in" in text_of(outputs_of(enrolling))
    assert "iris" in text_of(outputs_of(serving))
    assert text_of(server_ended.outputs).split() == ["True"]

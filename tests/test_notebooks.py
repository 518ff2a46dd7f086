import re

import nbformat
import pytest

from tests.own_data import faces
from tests.studies import ROOT, only, run, write

pytestmark = pytest.mark.system


def run_cells(notebook, folder):
    from nbclient import NotebookClient

    NotebookClient(notebook, timeout=600).execute(cwd=folder)


def execute(name, study, folder):
    """The notebook's outputs, with its one variable set to `study`."""
    (path,) = ROOT.glob(f"notebooks/{name}-*.ipynb")
    notebook = nbformat.read(path, 4)
    first, *_ = code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "commit notebooks without their outputs"
    assert (path.parent / re.findall(r'\nSTUDY = "(.+)"$', first.source)[0]).is_file()
    first.source = f"STUDY = {str(study)!r}"
    (folder / "notebooks").mkdir()
    run_cells(notebook, folder / "notebooks")
    return [output for cell in code for output in cell.outputs]


def figures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_the_first_runs_a_study_on_ray(tmp_path):
    outputs = execute(1, write(only("lda", "raw", resources={"workers": 1}), tmp_path), tmp_path)
    assert any("Validation picks" in output.get("text", "") for output in outputs)
    assert figures(outputs) == 3
    assert "ipywidgets" not in str(outputs)  # without which the progress must show too
    assert (tmp_path / "runs" / "study" / "report.html").exists()


@pytest.mark.parametrize(("number", "expected"), [(2, 11), (3, 2)])
def test_the_others_read_a_folder_or_mlflow(tracked, tmp_path, number, expected):
    study = tracked.folder if number == 2 else f"sqlite:///{tracked.folder}/mlflow.db"
    assert figures(execute(number, study, tmp_path)) == expected


def test_the_fifth_enrols_and_rejects(tmp_path):
    data = {"source": str(faces(tmp_path / "f", people=30)), "split_by": "class"}
    results = run(only("raw", data=data | {"test_fraction": 0.4}, replicates=1), tmp_path / "out")
    outputs = execute(5, results.folder, tmp_path)
    assert figures(outputs) == 1
    assert "of strangers let in" in outputs[-1]["text"]


def test_the_fourth_shows_the_committed_results_without_a_study():
    notebook = nbformat.read(ROOT / "notebooks" / "4-the-papers.ipynb", 4)
    run_cells(notebook, ROOT / "notebooks")
    assert figures([output for cell in notebook.cells for output in cell.get("outputs", [])]) == 2


def test_the_sixth_labels_from_nothing_and_ships_a_model(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "6-from-no-label-to-a-model.ipynb", 4)
    notebook.cells[1].source = "ROUNDS, COUNT, BUDGET = 1, 50, 0.01"
    run_cells(notebook, tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert figures(outputs) == 1
    assert any("is suspect number" in output.get("text", "") for output in outputs)

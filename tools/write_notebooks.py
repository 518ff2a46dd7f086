"""Executes the notebooks, each in a temporary folder, and stores them with their outputs.

    python tools/write_notebooks.py [NAME ...]

A NAME is a notebook's path or the start of its name, such as 2. Without one, all are executed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbformat import NotebookNode

NOTEBOOKS = Path(__file__).resolve().parent.parent / "notebooks"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def notebooks_named(names: list[str]) -> list[Path]:
    paths = sorted(NOTEBOOKS.glob("*.ipynb"))
    starts = tuple(Path(name).name for name in names)
    for start in starts:
        if not any(path.name.startswith(start) for path in paths):
            known = ", ".join(path.stem for path in paths)
            sys.exit(f"No notebook's name starts with {start}. They are: {known}.")
    return [path for path in paths if not starts or path.name.startswith(starts)]


def execute(notebook: NotebookNode, folder: Path) -> None:
    from nbclient import NotebookClient  # which only a system test may import

    NotebookClient(notebook, timeout=600, coalesce_streams=True).execute(cwd=folder)


def is_message(output: NotebookNode) -> bool:
    return output.get("name") == "stderr"


def clean(notebook: NotebookNode) -> str:
    """Remove what tells of one run or machine, and return the messages that were among it."""
    notebook.metadata = nbformat.from_dict(METADATA)
    messages = []
    for cell in notebook.cells:
        cell.metadata = NotebookNode()
        if cell.cell_type == "code":
            messages += [output.text for output in cell.outputs if is_message(output)]
            cell.outputs = [output for output in cell.outputs if not is_message(output)]
    return "".join(messages)


def write(path: Path) -> None:
    started = time.monotonic()
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        execute(notebook, Path(folder))
    print(clean(notebook), end="", file=sys.stderr)  # so that no warning goes unseen
    nbformat.write(notebook, path)
    print(f"Wrote {path.name} in {time.monotonic() - started:.0f} s.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    for path in notebooks_named(parser.parse_args().names):
        write(path)


if __name__ == "__main__":
    main()

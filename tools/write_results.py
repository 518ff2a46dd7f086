"""Writes the tables of the pages in docs/results/, and one table of measures.md.

    python tools/write_results.py [runs/NAME ...]

Each study folder that is named replaces its small files in docs/results/. The pages' tables are
then written from those files alone, so they need no rerun. `make docs` does just that.
"""

import re
import sys
from pathlib import Path

from result_files import collect
from result_tables import TABLES
from result_text import FOLDER

PAGES = [*sorted(FOLDER.glob("*.md")), FOLDER.parent / "measures.md"]
_BLOCK = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def page(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    return _BLOCK.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", text)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        collect(Path(folder))
    for path in PAGES:
        path.write_text(page(path), encoding="utf-8")

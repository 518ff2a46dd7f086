"""Writes the tables and figures of results.md.

    python tools/write_results.py [runs/NAME ...]

Each study folder that is named replaces its small files in docs/results/. The page's tables are
then written from those files alone, so they need no rerun. `make docs` does just that.
"""

import re
import sys
from pathlib import Path

from result_files import collect
from result_tables import TABLES

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
_BLOCK = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def page() -> str:
    text = PAGE.read_text(encoding="utf-8")
    return _BLOCK.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", text)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        collect(Path(folder))
    PAGE.write_text(page(), encoding="utf-8")

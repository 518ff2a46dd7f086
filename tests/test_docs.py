import re
import runpy
import shutil

import pytest

from drtstudy.study.parse import read_study
from tests.studies import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_what_the_code_declares():
    script = runpy.run_path(ROOT / "docs" / "write_settings.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_study_files_are_valid(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists()
    shutil.copytree(ROOT / "docs" / "examples", tmp_path, dirs_exist_ok=True)
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "study.yaml").write_text(block, encoding="utf-8")
        assert read_study(tmp_path / "study.yaml").datasets


def test_the_plug_in_page_shows_the_example_files_and_the_objective_is_short():
    page, examples = (
        (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8"),
        ROOT / "docs" / "examples",
    )
    assert all((examples / name).read_text() in page for name in ("triplet.py", "triplet.yaml"))
    assert len((examples / "triplet.py").read_text().splitlines()) < 30

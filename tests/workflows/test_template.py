import pytest

from drtstudy.study.document import read_file
from drtstudy.workflows.template import Entry, as_yaml

TEXTS = [
    *("null", "~", "no", "1e3", "007", "2024-01-01", "<<", "", " padded ", "a, b", "a: b # c"),
    *("it's", 'say "x"\\', "“curly”", "two\nlines", "a\tb", "10.30\u202fAM.csv", "```", "猫 😀"),
    "long " * 60,
]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_a_users_text_is_read_back_as_it_was(tmp_path, text):
    entries = [Entry("one", text, text), Entry("section", [Entry("many", [text, "x"])])]
    (tmp_path / "study.yaml").write_text(as_yaml([text], [entries]), "utf-8")
    study = read_file(tmp_path / "study.yaml")
    assert list(study.entries()) == ["one", "section"]
    assert study.section("one").value == text
    assert [item.value for item in study.section("section").section("many").value] == [text, "x"]


def test_each_setting_takes_one_line_with_its_reason():
    entries = [Entry("network", {"kind": "mlp", "hidden": [128]}, "why"), Entry("name", "forêt")]
    assert as_yaml([], [entries]) == "network: {kind: mlp, hidden: [128]}  # why\nname: forêt\n"

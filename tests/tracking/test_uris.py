import pytest

from drtstudy.messages import without_credentials


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:p@ss/w@host:1/db?password=x", "postgresql://host:1/db"),
        ("sqlite:///a@b/runs.db", "sqlite:///a@b/runs.db"),
    ],
)
def test_credentials_are_cut_from_a_uri(uri, shown):
    assert without_credentials(uri) == shown

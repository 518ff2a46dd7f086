from types import SimpleNamespace

import pytest

from drtstudy.errors import InputError
from drtstudy.messages import without_credentials
from drtstudy.tracking import uris


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://me:p@ss/w@host:1/db?password=x", "postgresql://host:1/db"),
        ("sqlite:///a@b/runs.db", "sqlite:///a@b/runs.db"),
    ],
)
def test_credentials_are_cut_from_a_uri(uri, shown):
    assert without_credentials(uri) == shown


def test_a_database_gets_the_driver_that_is_installed():
    assert uris.usable("postgresql://host/db") == "postgresql+psycopg2://host/db"
    assert uris.usable("postgresql+pg8000://host/db") == "postgresql+pg8000://host/db"


@pytest.mark.parametrize(
    ("uri", "package"),
    [
        ("arn:aws:sagemaker:eu-west-1:1:mlflow-tracking-server/a", "sagemaker-mlflow"),
        ("azureml://host/mlflow/v1.0/a", "azureml-mlflow"),
    ],
)
def test_a_managed_server_is_accepted_once_its_plug_in_is_installed(uri, package, monkeypatch):
    with pytest.raises(InputError, match=f"pip install {package}"):
        uris.usable(uri)
    found = SimpleNamespace(names={"arn", "azureml"})
    monkeypatch.setattr(uris, "entry_points", lambda group: found)
    assert uris.usable(uri) == uri

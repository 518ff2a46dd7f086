import pytest

from drtstudy.errors import InputError
from drtstudy.study.parse import read_study


def read(tmp_path, text):
    (tmp_path / "study.yaml").write_text(f"data: iris\nruntime_env:\n  {text}")
    return read_study(tmp_path / "study.yaml")


def test_values_reach_ray_as_it_takes_them_and_are_not_stored(tmp_path):
    (tmp_path / "needs.txt").touch()
    (tmp_path / "mine").mkdir()
    study = read(tmp_path, "{pip: needs.txt, py_modules: mine, env_vars: {TOKEN: 0123}}")
    assert study.runtime_env == {
        "pip": str(tmp_path / "needs.txt"),
        "py_modules": [str(tmp_path / "mine")],
        "env_vars": {"TOKEN": "0123"},
    }
    assert "0123" not in str(study.to_json())


@pytest.mark.parametrize(
    ("text", "message"),
    [("pipp: [a]", r":3: .*Did you mean pip"), ("py_modules: [gone]", r":3: .*does not exist")],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)

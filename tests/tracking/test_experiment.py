import sqlite3
from contextlib import closing

import pytest

pytestmark = pytest.mark.system


def test_a_tag_is_set_though_another_study_inserts_it_first(tmp_path):
    import sqlalchemy

    from drtstudy.tracking.experiment import open_experiment, set_tag

    experiment = open_experiment(tmp_path, None, "shared")
    rivals = []

    def come_between(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO experiment_tags") and not rivals:
            rivals.append(statement)
            with closing(sqlite3.connect(tmp_path / "mlflow.db")) as other, other:
                insert = "INSERT INTO experiment_tags VALUES ('view', 'theirs', ?)"
                other.execute(insert, [experiment.id])

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", come_between)
    try:
        set_tag(experiment.client, experiment.id, "view", "ours")
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", come_between)
    assert rivals
    assert experiment.client.get_experiment(experiment.id).tags["view"] == "ours"

"""What becomes of a trial that does not finish, without the cost of a cluster for each case."""

import pytest

from drtstudy.runners.dispatch import ATTEMPTS, Dispatcher
from drtstudy.runners.resources import ResourceShare
from drtstudy.search.proposals import propose_batch
from drtstudy.search.schedule import Schedule
from tests.studies import last_round, only, prepared, run_in_memory


@pytest.fixture
def nodes():
    return {"a": {"CPU": 4}, "b": {"CPU": 2}}


@pytest.fixture
def outcomes():
    return []


@pytest.fixture
def dispatcher(nodes, outcomes):
    schedule = Schedule(prepared(only("drt", search={"startup": 1, "batch": 1})).ledger)
    return Dispatcher(schedule, outcomes.extend, ResourceShare(1, 0), nodes.copy)


def lose(dispatcher, details="died", before=lambda: None):
    """The trial and the share of a worker that is lost in that trial."""
    share, spec = dispatcher.add_worker("worker"), dispatcher.order("worker").pack.trials[0]
    before()
    dispatcher.lost("worker", details)
    return spec, share


def test_workers_are_hired_for_waiting_trials_and_one_that_never_starts_costs_none(dispatcher):
    assert [dispatcher.add_worker(name) for name in ("slow", "quick", "spare")] == [
        ResourceShare(1, 0),
        None,
        None,
    ]
    dispatcher.lost("slow", "never came up")
    dispatcher.add_worker("quick")
    assert dispatcher.order("quick").pack.trials[0].number == 0


def test_a_trial_that_keeps_killing_its_worker_fails_in_the_end(dispatcher, outcomes):
    tried = {lose(dispatcher)[0].key for _ in range(ATTEMPTS)}
    (outcome,) = outcomes
    assert tried == {outcome.record.spec.key}
    assert outcome.record.cause == f"its worker was lost {ATTEMPTS} times: died"


def test_lost_nodes_are_never_held_against_a_trial(dispatcher, nodes, outcomes):
    tried = set()
    for number in range(2 * ATTEMPTS):
        nodes[number] = {"CPU": 1}
        dispatcher.look(now=True)
        tried.add(lose(dispatcher, before=nodes.popitem)[0].key)
    assert (len(tried), outcomes) == (1, [])


def test_a_trial_ended_for_want_of_memory_gets_more_of_the_node(dispatcher):
    shares = [lose(dispatcher, "the node was running low on memory")[1] for _ in range(4)]
    assert [share.cpu for share in shares] == [1, 2, 4, 4]


@pytest.mark.parametrize(("gpu", "larger"), [(0.1, 0.2), (0.25, 0.5), (0.4, 1.0), (1.0, None)])
def test_a_gpu_share_doubles_up_to_a_whole_gpu(gpu, larger):
    assert ResourceShare(1, gpu).enlarged("gpu", []) == (larger and ResourceShare(1, larger))


def test_a_runtime_environment_that_fails_stops_the_study_with_its_cause(dispatcher):
    dispatcher.add_worker("worker")
    dispatcher.lost(
        "worker",
        "RuntimeEnvSetupError: failed\nERROR: No matching distribution: https://me:secret@host/x",
    )
    assert "could not set up runtime_env: ERROR: No matching distribution" in str(dispatcher.error)
    assert "secret" not in str(dispatcher.error)


def test_the_run_is_over_when_its_time_is(nodes, outcomes):
    left = iter([1, 0])
    schedule = last_round(only("drt"))
    dispatcher = Dispatcher(
        schedule, outcomes.extend, ResourceShare(1, 0), nodes.copy, left.__next__
    )
    assert [dispatcher.over, dispatcher.over] == [False, True]


def test_the_random_opening_is_handed_out_at_once_and_equals_its_batches():
    study = only("drt", search={"trials": 8, "startup": 5, "batch": 2})
    schedule = last_round(study)
    assert [s.number for pack in iter(schedule.next_pack, None) for s in pack.trials] == [*range(6)]
    (status,) = Schedule(run_in_memory(study)).statuses
    for first in range(0, 8, 2):
        batch = propose_batch(schedule.study, status.cell, 0, status.search[:first])
        assert batch == [record.spec.settings for record in status.search[first : first + 2]]

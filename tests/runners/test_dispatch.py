"""Who gets which job, and what becomes of one that does not finish, without a real cluster."""

import pytest

from drtstudy.errors import DrtStudyError
from drtstudy.runners.dispatch import ATTEMPTS, Dispatcher
from drtstudy.runners.resources import ResourceShare
from drtstudy.search.proposals import Proposer
from drtstudy.search.searches import Inquiry
from tests.studies import last_round, only

CPU = ResourceShare(1, 0)


@pytest.fixture
def nodes():
    return {"a": {"CPU": 4}, "b": {"CPU": 2}}


@pytest.fixture
def outcomes():
    return []


@pytest.fixture
def dispatcher(nodes, outcomes):
    schedule = last_round(only("drt", search={"trials": 0}, replicates=1))
    return Dispatcher(schedule, outcomes.extend, CPU, nodes.copy)


def hired(dispatcher):
    assert not dispatcher.orders()
    return dispatcher.hires()


def begun(dispatcher, node="a"):
    """A new worker, which has got a job."""
    (worker,) = hired(dispatcher)
    dispatcher.started(worker.name, node)
    assert [name for name, _ in dispatcher.orders()] == [worker.name]
    return worker


def lose(dispatcher, details="died", **how):
    """The job and the share of a worker that is lost in that job."""
    worker = begun(dispatcher)
    job = worker.job
    dispatcher.lost(worker.name, details, **how)
    return job, worker.reserved


def test_workers_are_hired_for_waiting_jobs_and_one_that_never_starts_costs_none(dispatcher):
    (slow,) = hired(dispatcher)
    assert not hired(dispatcher)
    dispatcher.lost(slow.name, "never came up")
    assert begun(dispatcher).job.trials[0].number == 0


def test_a_trial_that_keeps_killing_its_worker_fails_in_the_end(dispatcher, outcomes):
    tried = {lose(dispatcher)[0].key for _ in range(ATTEMPTS)}
    (outcome,) = outcomes
    assert tried == {outcome.record.spec.key}
    assert outcome.record.cause == f"its worker was lost {ATTEMPTS} times: died"


def test_lost_nodes_and_workers_that_died_idle_are_not_held_against_a_trial(
    dispatcher, nodes, outcomes
):
    for number in map(str, range(2 * ATTEMPTS)):
        nodes[number] = {"CPU": 1}
        worker = begun(dispatcher, number)
        del nodes[number]
        dispatcher.lost(worker.name, "died")
        lose(dispatcher, began=False)
    assert outcomes == []


def test_a_trial_ended_for_want_of_memory_gets_more_of_the_node(dispatcher):
    shares = [lose(dispatcher, "the node was running low on memory")[1] for _ in range(4)]
    assert [share.cpu for share in shares] == [1, 2, 4, 4]


@pytest.mark.parametrize(("gpu", "larger"), [(0.1, 0.2), (0.25, 0.5), (0.4, 1.0), (1.0, None)])
def test_a_gpu_share_doubles_up_to_a_whole_gpu(gpu, larger):
    assert ResourceShare(1, gpu).enlarged("gpu", []) == (larger and ResourceShare(1, larger))


def test_a_runtime_environment_that_fails_stops_the_study_with_its_cause(dispatcher):
    details = "RuntimeEnvSetupError: failed\nERROR: No matching distribution: https://me:secret@x/y"
    with pytest.raises(DrtStudyError, match="set up runtime_env: ERROR: No matching") as raised:
        dispatcher.lost(hired(dispatcher)[0].name, details)
    assert "secret" not in str(raised.value)


def test_the_run_is_over_when_its_time_is(nodes, outcomes):
    left = iter([1, 0])
    dispatcher = Dispatcher(
        last_round(only("drt")), outcomes.extend, CPU, nodes.copy, left.__next__
    )
    assert [dispatcher.over, dispatcher.over] == [False, True]


def test_a_worker_proposes_the_settings_and_one_that_cannot_stops_the_study(nodes, outcomes):
    schedule = last_round(only("drt"))
    dispatcher = Dispatcher(schedule, outcomes.extend, CPU, nodes.copy)
    inquiry, _ = lose(dispatcher)
    assert isinstance(inquiry, Inquiry)
    dispatcher.answered(begun(dispatcher).name, Proposer(schedule.study).propose(inquiry))
    ((_, pack),) = dispatcher.orders()
    assert pack == last_round(only("drt")).next_pack()

    dispatcher = Dispatcher(last_round(only("drt")), outcomes.extend, CPU, nodes.copy)
    for _ in range(ATTEMPTS - 1):
        lose(dispatcher)
    with pytest.raises(DrtStudyError, match="cannot propose settings: died"):
        lose(dispatcher)


def test_an_idle_worker_leaves_in_time_and_with_its_node(dispatcher, nodes, monkeypatch):
    first = begun(dispatcher, "b")
    dispatcher.answered(first.name, [])
    dispatcher.hires()
    assert not dispatcher.dismissals()
    del nodes["b"]
    dispatcher.look()
    assert dispatcher.dismissals() == [first.name]

    dispatcher.schedule.use_gpus()  # which offers the round's trials again
    second = begun(dispatcher)
    dispatcher.answered(second.name, [])
    monkeypatch.setattr("drtstudy.runners.staff.IDLE_SECONDS", 0)
    dispatcher.hires()
    assert dispatcher.dismissals() == [second.name]

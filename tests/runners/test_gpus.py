"""What a GPU can do to a study. Its errors and warnings are raised here in torch's own words."""

import warnings

import pytest
import torch

from drtstudy.errors import DrtStudyError, InputError
from drtstudy.learning.devices import cuda_problem, full_precision
from drtstudy.ledger.records import Outcome, Record
from drtstudy.runners import in_process
from drtstudy.runners.cuda import CONTEXT_BYTES, memory_fraction
from drtstudy.runners.dispatch import ATTEMPTS, Dispatcher
from drtstudy.runners.resources import ResourceShare
from drtstudy.search.packs import Pack
from drtstudy.trial.device_faults import breaks_worker, exhausted, gpu_warnings
from tests.runners.test_dispatch import hired
from tests.studies import last_round, only, run

ILLEGAL = "CUDA error: an illegal memory access was encountered"
CPU, GPU = ResourceShare(1, 0), ResourceShare(1, 0.25)
without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch without a GPU")


def dispatcher_of(*methods, replicates=2, cpus=32, gpus=1):
    study = only(*methods, search={"trials": 0}, replicates=replicates)
    study |= {"resources": {"gpu": 0.25, "pack": 2}}
    saved, nodes = [], {"node": {"CPU": cpus, "GPU": gpus}}
    return Dispatcher(last_round(study), saved.extend, GPU, nodes.copy), saved


def failed(pack, **how):
    return [
        Outcome(Record(s, "failed", 0, 0, fault="error", cause=ILLEGAL), **how) for s in pack.trials
    ]


def at_work(dispatcher):
    """New workers for all that waits. As Ray does, it fills one GPU before the next."""
    workers = hired(dispatcher)
    free = [1.0] * 99
    for worker in workers:
        gpu = next(n for n, left in enumerate(free) if left >= worker.reserved.gpu)
        free[gpu] -= worker.reserved.gpu
        dispatcher.started(worker.name, "node", str(gpu) if worker.reserved.gpu else None)
    dispatcher.orders()
    return workers


def test_methods_without_a_network_take_no_gpu_and_fill_the_other_cpus():
    workers = at_work(dispatcher_of("drt", "lda", replicates=100)[0])
    assert [worker.reserved for worker in workers].count(CPU) == 32 - 4
    taken = {(worker.reserved, worker.job.trials[0].method) for worker in workers}
    assert taken == {(GPU, "drt"), (CPU, "lda")}


@pytest.mark.parametrize(("packs", "busy"), [(4, 4), (8, 8), (11, 8), (20, 8), (32, 8)])
def test_packs_are_spread_over_the_gpus_before_they_share_one(packs, busy):
    workers = at_work(dispatcher_of("drt", replicates=2 * packs, gpus=8)[0])
    assert len(workers) == packs
    assert {worker.gpu for worker in workers} == set(map(str, range(busy)))


def test_a_whole_gpu_is_given_up_once_more_packs_wait_and_the_emptiest_gets_the_next():
    dispatcher, _ = dispatcher_of("drt", replicates=4, gpus=2)
    first, second = at_work(dispatcher)
    pack = first.job
    dispatcher.schedule.ready.put(*[pack] * 7)
    sharing = hired(dispatcher)
    for worker in (first, second):
        dispatcher.answered(worker.name, [])
    assert dispatcher.dismissals() == [first.name, second.name]

    list(dispatcher.staff.crew(GPU).waiting.drained())
    for n, worker in enumerate(sharing):
        dispatcher.started(worker.name, "node", str(n // 4))
    dispatcher.schedule.ready.put(pack, pack)
    assert {dispatcher.staff.workers[name].gpu for name, _ in dispatcher.orders()} == {"0", "1"}


@pytest.mark.parametrize(("cpus", "leaving"), [(16, 0), (1, 1)])
def test_an_idle_worker_makes_way_only_if_it_keeps_another_out(cpus, leaving):
    dispatcher, _ = dispatcher_of("drt", cpus=cpus)
    (worker,) = at_work(dispatcher)
    for_a_cpu = Pack(worker.job.trials)
    dispatcher.answered(worker.name, [])
    dispatcher.schedule.ready.put(for_a_cpu)
    assert [own.reserved for own in hired(dispatcher)] == [CPU]
    assert len(dispatcher.dismissals()) == leaving


def test_after_a_sticky_error_a_new_worker_repeats_the_pack_and_at_last_each_trial_alone():
    (dispatcher, saved), tried = dispatcher_of("drt"), []
    while len(saved) < 2:
        for worker in at_work(dispatcher):
            tried.append(worker.job)
            dispatcher.answered(worker.name, failed(worker.job, broke_worker=True))
    assert [len(pack.trials) for pack in tried] == [2] * ATTEMPTS + [1] * 2 * ATTEMPTS
    assert all(ILLEGAL in outcome.record.cause for outcome in saved)


def test_a_pack_that_a_whole_gpu_cannot_hold_is_halved():
    (dispatcher, saved), tried = dispatcher_of("drt"), []
    while not saved:
        for worker in at_work(dispatcher):
            tried.append((worker.reserved.gpu, len(worker.job.trials)))
            dispatcher.answered(worker.name, failed(worker.job, exhausted="gpu"))
            dispatcher.lost(worker.name, "it left")
    assert tried == [(0.25, 2), (0.5, 2), (1, 2), (1, 1), (1, 1)]


def test_a_gpu_in_exclusive_mode_gets_one_worker_and_the_study_goes_on(caplog):
    dispatcher, _ = dispatcher_of("drt")
    (second,) = hired(dispatcher)
    dispatcher.found_gpu_busy(second.name, "CUDA-capable device(s) is/are busy or unavailable")
    (whole,) = at_work(dispatcher)
    assert (whole.reserved, len(whole.job.trials)) == (ResourceShare(1, 1), 2)
    assert "one process at a time" in caplog.text


@pytest.mark.parametrize("gibibytes", [8, 24, 80])
def test_four_shares_leave_room_for_four_contexts(gibibytes):
    total = gibibytes * 2**30
    assert 4 * (memory_fraction(0.25, total) * total + CONTEXT_BYTES) == pytest.approx(total)


@pytest.mark.parametrize(
    ("said", "sticky", "short_of"),
    [
        (ILLEGAL, True, None),
        ("CUDA error: device-side assert triggered", True, None),
        ("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED", True, None),
        ("Offset increment outside graph capture encountered unexpectedly.", True, None),
        ("CUDA error: out of memory", False, "gpu"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`", False, "gpu"),
        ("mat1 and mat2 shapes cannot be multiplied", False, None),
    ],
)
def test_errors_are_told_apart(said, sticky, short_of):
    assert (breaks_worker(error := RuntimeError(said)), exhausted(error)) == (sticky, short_of)


def test_without_ray_a_sticky_error_stops_the_run_and_fails_no_trial(tmp_path, monkeypatch):
    def broken(stops):
        raise RuntimeError(ILLEGAL)

    with monkeypatch.context() as patch:
        patch.setattr("drtstudy.trial.run.train_together", broken)
        with pytest.raises(DrtStudyError, match=f"unable to use the GPU: .*{ILLEGAL}"):
            run(only("drt"), tmp_path)
    assert set(run(only("drt"), tmp_path).trials.state) == {"complete"}


@without_cuda
def test_a_gpu_that_torch_cannot_use_is_named_and_refused_if_it_was_asked_for(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.setattr(in_process, "gpu_in_sight", lambda: True)
    assert run(only("raw"), tmp_path / "auto").complete
    assert "GPU cannot be used, so the trials run on the CPU: torch" in capfd.readouterr().err
    with pytest.raises(InputError, match="asks for a GPU, but it cannot be used: torch"):
        run(only("drt", resources={"gpu": 1}), tmp_path / "asked")


def test_an_old_driver_is_named_in_torchs_words(monkeypatch):
    def available():
        warnings.warn("The NVIDIA driver on your system is too old. Please update.", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", available)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert cuda_problem(True).endswith("CUDA 13.0: The NVIDIA driver on your system is too old")


def test_a_kernel_that_does_not_repeat_is_reported_and_other_warnings_pass():
    said = "upsample_backward does not have a deterministic implementation"
    with pytest.warns(UserWarning, match="other") as passed, gpu_warnings("cuda") as found:  # noqa: PT031
        for text in (f"{said}, but you set 'warn_only=True'. File an issue.", "other"):
            warnings.warn(text, stacklevel=1)
    assert (found, len(passed)) == ([said], 1)


def test_a_plug_in_can_read_cudnns_flags_at_full_precision():
    cudnn = torch.backends.cudnn
    before = cudnn.allow_tf32, cudnn.conv.fp32_precision
    with full_precision(torch.device("cuda")):
        assert (cudnn.allow_tf32, cudnn.conv.fp32_precision) == (False, "ieee")
        with cudnn.flags(enabled=True):
            pass
    assert (cudnn.allow_tf32, cudnn.conv.fp32_precision) == before

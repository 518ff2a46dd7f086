"""What a GPU can do to a study. Its errors and warnings are raised here in torch's own words."""

import warnings

import pytest
import torch

from drtstudy.errors import DrtStudyError, InputError
from drtstudy.learning.devices import full_precision
from drtstudy.ledger.records import Outcome, Record
from drtstudy.runners import in_process
from drtstudy.runners.cuda import CONTEXT_BYTES, cuda_problem, memory_fraction
from drtstudy.runners.dispatch import ATTEMPTS, Dispatcher
from drtstudy.runners.resources import ResourceShare
from drtstudy.trial.device_faults import breaks_worker, exhausted, gpu_warnings
from tests.studies import last_round, only, run

ILLEGAL = "CUDA error: an illegal memory access was encountered"
CPU, GPU = ResourceShare(1, 0), ResourceShare(1, 0.25)
without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch without a GPU")


def dispatcher_of(*methods, replicates=2, cpus=32):
    study = only(*methods, search={"trials": 0}, replicates=replicates)
    study |= {"resources": {"gpu": 0.25, "pack": 2}}
    saved, nodes = [], {"node": {"CPU": cpus, "GPU": 1}}
    return Dispatcher(last_round(study), saved.extend, GPU, nodes.copy), saved


def failed(pack, **how):
    return [
        Outcome(Record(s, "failed", 0, 0, fault="error", cause=ILLEGAL), **how) for s in pack.trials
    ]


def test_methods_without_a_network_take_no_gpu_and_fill_the_other_cpus():
    dispatcher, _ = dispatcher_of("drt", "lda", replicates=100)
    shares = {name: share for name in map(str, range(99)) if (share := dispatcher.add_worker(name))}
    assert list(shares.values()).count(CPU) == 32 - 4
    taken = {
        (share, order.pack.trials[0].method)
        for name, share in shares.items()
        if (order := dispatcher.order(name)).pack
    }
    assert taken == {(GPU, "drt"), (CPU, "lda")}


def test_after_a_sticky_error_a_new_worker_repeats_the_pack_and_at_last_each_trial_alone():
    (dispatcher, saved), tried = dispatcher_of("drt"), []
    while len(saved) < 2:
        name = f"worker {len(tried)}"
        assert dispatcher.add_worker(name) == GPU
        tried.append(pack := dispatcher.order(name).pack)
        dispatcher.ended(name, failed(pack, broke_worker=True))
    assert [len(pack.trials) for pack in tried] == [2] * ATTEMPTS + [1] * 2 * ATTEMPTS
    assert all(ILLEGAL in outcome.record.cause for outcome in saved)


def test_a_pack_that_a_whole_gpu_cannot_hold_is_taken_apart():
    (dispatcher, saved), tried = dispatcher_of("drt"), []
    for name in "abcd":
        share, pack = dispatcher.add_worker(name), dispatcher.order(name).pack
        tried.append((share.gpu, len(pack.trials)))
        dispatcher.ended(name, failed(pack, exhausted="gpu"))
        dispatcher.lost(name, "it left")
    assert (tried, len(saved)) == ([(0.25, 2), (0.5, 2), (1, 2), (1, 1)], 1)


def test_a_gpu_in_exclusive_mode_gets_one_worker_and_the_study_goes_on(caplog):
    dispatcher, _ = dispatcher_of("drt")
    dispatcher.add_worker("second")
    dispatcher.found_gpu_busy("second", "CUDA-capable device(s) is/are busy or unavailable")
    assert dispatcher.add_worker("whole") == ResourceShare(1, 1)
    assert (len(dispatcher.order("whole").pack.trials), dispatcher.error) == (2, None)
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

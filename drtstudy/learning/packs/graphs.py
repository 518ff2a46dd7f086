"""A step as a CUDA graph, which launches all its kernels at once. It is checked before use."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from drtstudy.learning.packs.losses import Terms

Step = Callable[[], Terms]
Capture = Callable[[Step], Step]

NO_GRAPH = "Packs run without CUDA graphs, which is slower"


def cuda_graph(step: Step) -> Step:
    """It may take the step any number of times."""
    usual = torch.cuda.current_stream()
    aside = _side_stream(torch.cuda.current_device())
    graph = torch.cuda.CUDAGraph()
    aside.wait_stream(usual)
    with torch.cuda.stream(aside):  # which also restores the usual one after a failed capture
        step()  # libraries set up each stream at its first use
        with (
            _generator_aside(),
            torch.cuda.graph(graph, stream=aside, capture_error_mode="thread_local"),
        ):
            terms = step()
    usual.wait_stream(aside)

    def replay() -> Terms:
        graph.replay()
        return terms

    return replay


@contextmanager
def _generator_aside() -> Iterator[None]:
    """A capture that fails leaves the default generator's state unusable, so it gets a copy.

    A step draws nothing on the device, so its graph never needs that state.
    """
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    state = generator.graphsafe_get_state()
    generator.graphsafe_set_state(generator.clone_state())
    try:
        yield
    finally:
        generator.graphsafe_set_state(state)


@functools.cache  # cuBLAS keeps a workspace for every stream that it has met
def _side_stream(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def checked(step: Step, state: Tensor, capture: Capture) -> Step:
    """The captured step if it does to `state` exactly what `step` does, and else `step` itself.

    Either way, `state` is left as it was. So whether a graph is used changes no result.
    """
    before = state.clone()

    def outcome(take: Step) -> Tensor:
        state.copy_(before)
        return torch.cat([*take().values(), state.flatten()]).nan_to_num()

    try:
        replay = capture(step)
        if torch.equal(outcome(replay), outcome(step)):
            return replay
        why = "a replayed step differed from the plain one"
    except RuntimeError as error:
        why = str(error).strip().partition("\n")[0]
    finally:
        state.copy_(before)
    warnings.warn(f"{NO_GRAPH}: {why}", RuntimeWarning, stacklevel=2)
    return step

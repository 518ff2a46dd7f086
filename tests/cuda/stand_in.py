"""Stands in for a GPU. Its tensors lie in ordinary memory, but keep all of CUDA's rules.

They report a CUDA device, cannot be mixed with the CPU's or given to numpy, and refuse the CPU's
generators. So code takes its CUDA branches, and fails where it would on hardware.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as"}
INDEXING = {"__getitem__", "__setitem__"}
Generator = torch.Generator


def device_of(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "gpu", CPU)


def _placed(result, device):
    with torch._C.DisableTorchFunction():
        for tensor in tree_leaves(result):
            if isinstance(tensor, Tensor) and device != CPU:
                tensor.untyped_storage().gpu = device
    return result


class DeviceGenerator(Generator):
    """A GPU's draws other numbers than the CPU's from the same seed."""

    def __new__(cls, device="cpu"):
        own = super().__new__(cls)
        own.kind = torch.device(device).type
        return own

    @property
    def device(self):
        return torch.device(self.kind)

    def manual_seed(self, seed):
        return super().manual_seed(seed + (self.kind == "cuda"))


class StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.current = 0
        self.calls = 0  # that involved the device
        self.seeded = []  # the devices

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        name = function.__name__
        name = function.__self__.__name__ if name == "__get__" else name
        tensors = [own for own in tree_leaves((arguments, options)) if isinstance(own, Tensor)]
        devices = [device_of(tensor) for tensor in tensors]
        device = next((own for own in devices if own != CPU), CPU)
        if name in ("device", "is_cpu", "is_cuda") and device != CPU:
            return {"device": device, "is_cpu": False, "is_cuda": True}[name]
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, *arguments, **options)
        if name == "pin_memory":
            return arguments[0].clone()
        if name in ("numpy", "__array__") and device != CPU:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if options.get("device") is not None and name != "_parse_to":
            target = self._named(options["device"])
            options["device"] = CPU if target.type == "cuda" else target
            if name in ("as_tensor", "asarray") and target != device:
                return _placed(function(*arguments, **options).clone(), target)
            device = target if target.type == "cuda" else CPU
        elif name in INDEXING:
            device = self._indexed(name, arguments)
        elif name in MAY_MIX:
            device = devices[0] if name != "__set__" else CPU
        elif (
            len({own for own, t in zip(devices, tensors, strict=True) if own != CPU or t.ndim}) > 1
        ):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
        generator = options.get("generator")
        if generator is not None and generator.device.type != device.type:
            raise RuntimeError(f"Expected a '{device.type}' device type for generator, in {name}")
        result = function(*arguments, **options)
        self.calls += device != CPU and function.__name__ != "__get__"
        return _placed(result, device)

    def _named(self, device):
        device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
        unnumbered = device.type == "cuda" and device.index is None
        return torch.device("cuda", self.current) if unnumbered else device

    def _moved(self, name, tensor, *arguments, **options):
        copy = options.pop("copy", False)
        if name in ("cpu", "cuda"):
            device, dtype = name, None
        elif arguments and isinstance(arguments[0], Tensor):
            device, dtype = device_of(arguments[0]), arguments[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
        device = self._named(device) if device else device_of(tensor)
        self.calls += device != device_of(tensor)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or device != device_of(tensor))
        return _placed(moved, device)

    def _indexed(self, name, arguments):
        """The CPU's indices suit any tensor, and a slice takes values from any device."""
        device = device_of(arguments[0])
        indices = [own for own in tree_leaves(arguments[1]) if isinstance(own, Tensor) and own.ndim]
        if any(device_of(own) not in (CPU, device) for own in indices):
            raise RuntimeError("indices should be either on cpu or on the same device")
        values = arguments[2] if name == "__setitem__" else None
        if indices and isinstance(values, Tensor) and values.ndim and device_of(values) != device:
            raise RuntimeError("Expected all tensors to be on the same device, in __setitem__")
        return device

    @contextmanager
    def selected(self, device):
        before, self.current = self.current, self._named(device).index
        try:
            yield
        finally:
            self.current = before

    def manual_seed(self, seed):
        self.seeded.append(self.current)
        torch.default_generator.manual_seed(seed + 1)


class Graph(TorchDispatchMode):
    """As a CUDA graph does, it replays kernels on the same memory, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.kernels = []
        self.replays = 0

    def __torch_dispatch__(self, kernel, types, arguments=(), options=None):
        if kernel == torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("operation not permitted when stream is capturing")
        result = kernel(*arguments, **(options or {}))
        if not kernel.is_view:
            self.kernels.append((kernel, arguments, options or {}, result))
        return result

    def replay(self):
        self.replays += 1
        with torch._C.DisableTorchFunction():
            for kernel, arguments, options, kept in self.kernels:
                again = kernel(*arguments, **options)
                for old, new in zip(tree_leaves(kept), tree_leaves(again), strict=True):
                    if old is not new and new is not None:
                        old.data.copy_(new)


@contextmanager
def standing_in():
    mode = StandIn()
    stream = SimpleNamespace(wait_stream=lambda other: None)
    replaced = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: mode.current,
        "device": mode.selected,
        "manual_seed": mode.manual_seed,
        "get_rng_state": lambda device: torch.get_rng_state(),
        "set_rng_state": lambda state, device: torch.set_rng_state(state),
        "get_device_name": lambda *_: "a stand-in",
        "is_bf16_supported": lambda: True,
        "synchronize": lambda: None,
        "is_current_stream_capturing": lambda: False,
        "default_generators": [mock.Mock(), mock.Mock()],
        "current_stream": lambda: stream,
        "Stream": lambda device: stream,
        "stream": nullcontext,
        "CUDAGraph": Graph,
        "graph": lambda graph, **how: graph,
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **replaced))
        stack.enter_context(mock.patch.object(torch, "Generator", DeviceGenerator))
        yield stack.enter_context(mode)

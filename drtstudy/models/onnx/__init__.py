"""A model as one ONNX graph, with a description of its input and a script that runs it."""

from importlib.util import find_spec

from drtstudy.errors import InputError


def require_onnx() -> None:
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript", "skl2onnx"))):
        raise InputError("ONNX needs more packages: pip install 'drtstudy[onnx]'.")

"""A model as one ONNX graph, with a description of its input and a script that runs it."""

from importlib.util import find_spec

from drtstudy.errors import InputError


def require_onnx() -> None:
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise InputError("ONNX needs three more packages: pip install 'drtstudy[onnx]'.")

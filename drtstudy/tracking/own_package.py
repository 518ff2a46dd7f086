"""How a logged model gets this package on another machine."""

import base64
import functools
import hashlib
import io
import json
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import drtstudy
from drtstudy.messages import without_credentials

WHEEL_FOLDER = "wheels"
WHEEL_FILE = f"drtstudy-{drtstudy.__version__}-py3-none-any.whl"
CARRIED = f"{WHEEL_FOLDER}/{WHEEL_FILE}"  # MLflow runs pip from the model's folder


@functools.cache
def requirement() -> str:
    """Where it was installed from, if other machines have that, and else the model's own copy."""
    for installed in distributions(name="drtstudy"):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        url = origin.get("url", "file:")
        if not url.startswith("file:"):
            url = without_credentials(url)
            vcs = origin.get("vcs_info")
            return (
                f"drtstudy @ {vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else f"drtstudy @ {url}"
            )
    return CARRIED  # by its name alone, pip might fetch a stranger's package


@functools.cache
def wheel() -> bytes:
    """It requires nothing, since a model lists the few libraries that it needs."""
    package = Path(drtstudy.__file__).parent
    paths = (p for p in sorted(package.rglob("*")) if p.is_file() and "__pycache__" not in p.parts)
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in paths}
    about = f"drtstudy-{drtstudy.__version__}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: drtstudy\nVersion: {drtstudy.__version__}\n"
    files[f"{about}/METADATA"] = metadata.encode()
    files[f"{about}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    lines = [f"{name},sha256={_hash(content)},{len(content)}" for name, content in files.items()]
    files[f"{about}/RECORD"] = "\n".join([*lines, f"{about}/RECORD,,"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")

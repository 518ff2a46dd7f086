"""Starts a private Ray instance on loopback, or connects to a cluster."""

import logging
import os
import secrets
import shutil
import site
import socket
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants

import drtstudy
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.execution.environment import variables
from drtstudy.execution.signals import handlers_restored

# Ray adds about 75 bytes to this folder's path, and a socket's path ends at 103 on macOS.
MAX_TEMPORARY_ROOT = 14
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextmanager
def ray_session(address: str) -> Iterator[Path]:
    """Yields a scratch folder. A session that the caller had opened is used and left open."""
    root = tempfile.gettempdir()
    if len(os.fsencode(root)) > MAX_TEMPORARY_ROOT:
        root = "/tmp"
    with ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="drt", dir=root))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        stack.enter_context(_quiet())
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            with handlers_restored():
                if address == "local":
                    stack.enter_context(_loopback_only())
                    _start_local(scratch)
                else:
                    _connect(address)
        yield scratch


def _start_local(scratch: Path) -> None:
    # A Ray head asks the cloud providers' metadata addresses where it runs, whatever its usage
    # settings, unless its home holds this file. So Ray's processes get a home of their own.
    home = scratch / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
    }
    _choose_token()
    with variables(private):
        try:
            ray.init(address="local", include_dashboard=False, _temp_dir=str(scratch), **_QUIET)
        except Exception as error:
            raise DrtStudyError(
                f"Ray did not start: {error}. --in-process runs the study without it."
            ) from error


def _choose_token() -> None:
    """Ray keeps its first token for the life of the process, so that must outlive the home."""
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return
    if (users_own := Path.home() / ".ray" / "auth_token").is_file():
        os.environ["RAY_AUTH_TOKEN_PATH"] = str(users_own)
    else:
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Else Ray finds its address by way of a public DNS server, and listens on every interface."""
    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = False  # this process read the variable when it imported Ray
    try:
        with variables({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def _connect(address: str) -> None:
    if "://" in address:
        raise InputError(
            f"The Ray address {address} must be `auto` or the head's HOST:PORT. The driver writes "
            "the study folder itself, so it cannot work through Ray Client or the jobs API."
        )
    try:
        if address != "auto":  # Ray itself would try a dead address for many minutes
            head = urlsplit(f"//{address}")
            if not head.hostname or not head.port:
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((head.hostname, head.port), timeout=10).close()
        package = str(Path(drtstudy.__file__).parent)
        ray.init(address=address, runtime_env={"py_modules": [package]}, **_QUIET)
    except Exception as error:
        raise InputError(f"Cannot connect to Ray at {address}: {error}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("ray", "ray.tune", "ray.train")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\.")
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)

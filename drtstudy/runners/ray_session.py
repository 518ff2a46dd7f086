"""Starts a private Ray instance on loopback, or connects to a cluster."""

import gc
import json
import logging
import os
import secrets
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
from ray._private import ray_constants, services, utils
from ray.runtime_env import RuntimeEnv

import drtstudy
from drtstudy.environment import variables
from drtstudy.errors import DrtStudyError, InputError
from drtstudy.runners import cleanup
from drtstudy.runners.cuda import gpu_in_sight, say_unusable
from drtstudy.runners.resources import ResourceShare, allocate
from drtstudy.signals import uninterrupted
from drtstudy.study.plan import ResourceOptions

log = logging.getLogger("drtstudy")

# Ray adds about 75 bytes to this folder's path, and a socket's path ends at 103 on macOS.
MAX_TEMPORARY_ROOT = 14
_QUIET: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}


@contextmanager
def ray_session(address: str, runtime_env: dict[str, Any] | None = None) -> Iterator[Path]:
    """Yields a scratch folder. A session that the caller had opened is used and left open."""
    root = tempfile.gettempdir()
    if len(os.fsencode(root)) > MAX_TEMPORARY_ROOT:
        root = "/tmp"
    with ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="drt", dir=root))
        stack.enter_context(cleanup.cleared_up(scratch))
        stack.enter_context(_quiet())
        if not ray.is_initialized():
            stack.callback(_shut_down)
            checked = _checked(runtime_env or {})
            with _whole_start():
                if address == "local":
                    stack.enter_context(_loopback_only())
                    _start_local(scratch, checked)
                else:
                    _connect(address, checked)
        elif runtime_env:
            log.warning("runtime_env is not applied, since a Ray session was already open.")
        yield scratch


def live_nodes() -> dict[str, Any]:
    """The resources of each."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def usual_share(options: ResourceOptions, private: bool) -> ResourceShare:
    """Of work that can use a GPU. A `private` Ray has this machine as its only node."""
    nodes = list(live_nodes().values())
    has_gpu = any(node.get("GPU") for node in nodes)
    if private and options.gpu == "auto" and (has_gpu or gpu_in_sight()):
        from drtstudy.learning.devices import cuda_problem  # only such a machine pays for torch

        problem = cuda_problem(try_it=False) or ("" if has_gpu else "Ray does not find it")
        if problem:
            say_unusable(problem)
        has_gpu = not problem
    return allocate(options, nodes, has_gpu, may_grow=not private)


@contextmanager
def _whole_start() -> Iterator[None]:
    """Left halfway, `ray.init` has native threads that nothing can stop, and they crash the exit.

    So Ctrl-C waits for it, and it may not install its own handler, which exits on SIGTERM.
    """
    install = utils.set_sigterm_handler
    utils.set_sigterm_handler = lambda sigterm_handler: None
    try:
        with uninterrupted():
            yield
    finally:
        utils.set_sigterm_handler = install


def _shut_down() -> None:
    """Ray ends the process if another thread's garbage collection frees its objects meanwhile."""
    with ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        ray.shutdown()


def _checked(runtime_env: dict[str, Any]) -> dict[str, Any]:
    try:
        RuntimeEnv(**runtime_env)
    except (TypeError, ValueError) as error:
        raise InputError(f"Ray does not accept the study's runtime_env: {error}") from None
    return runtime_env


def _start_local(scratch: Path, runtime_env: dict[str, Any]) -> None:
    # A Ray head asks the cloud providers' metadata addresses where it runs, whatever its usage
    # settings, unless its home holds this file. So Ray's processes get a home of their own.
    home = scratch / cleanup.HOME
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    private = {
        "HOME": str(home),
        "SPT_NOENV": "1",  # or a process's title overwrites the HOME by which `cleanup` finds it
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
    }
    _choose_token()
    with variables(private):
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                runtime_env=runtime_env or None,
                _temp_dir=str(scratch),
                **_QUIET,
            )
        except Exception as error:
            raise DrtStudyError(
                f"Ray did not start: {error}. --in-process runs the study without it."
            ) from error


def _choose_token() -> None:
    """Ray keeps its first token for the life of the process, so that must outlive the home."""
    if "RAY_AUTH_TOKEN" in os.environ or "RAY_AUTH_TOKEN_PATH" in os.environ:
        return
    users_own = Path.home() / ".ray" / "auth_token"
    if users_own.is_file():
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


def _connect(address: str, runtime_env: dict[str, Any]) -> None:
    if "://" in address:
        raise InputError(
            f"The Ray address {address} must be `auto` or the head's HOST:PORT. The driver writes "
            "the study folder itself, so it cannot work through Ray Client. From outside the "
            "cluster, use `ray job submit -- python -m drtstudy run ...`."
        )
    try:
        if address != "auto":  # Ray itself would try a dead address for many minutes
            head = urlsplit(f"//{address}")
            if not head.hostname or not head.port:
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((head.hostname, head.port), timeout=10).close()
            if not services.find_node_ids():  # and would wait a minute for a node to appear here
                raise ValueError(
                    "this machine is not one of its nodes. Run this on one, use `ray job submit`, "
                    f"or join first with `ray start --address {address} --num-cpus 0`."
                )
        with variables({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):
            ray.init(address=address, runtime_env=_with_package(runtime_env), **_QUIET)
    except Exception as error:
        raise InputError(f"Cannot connect to Ray at {address}: {error}") from error


def _with_package(runtime_env: dict[str, Any]) -> dict[str, Any]:
    """Add this package, so that every node runs the driver's code. Keep a submitted job's own."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    if both := sorted(job.keys() & runtime_env.keys() - {"py_modules", "env_vars", "config"}):
        raise ValueError(f"the job and the study file both set runtime_env.{both[0]}. Keep one.")
    modules = [*job.get("py_modules", []), *runtime_env.get("py_modules", [])]
    return runtime_env | {"py_modules": [str(Path(drtstudy.__file__).parent), *modules]}


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module=r"ray\.")
        for logger in map(logging.getLogger, ("ray", "ray.tune", "ray.train")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield

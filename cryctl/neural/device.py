"""Chooses the JAX device on which a thread trains. Importing it needs the ``neural`` extra."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jaxlib import xla_client

from cryctl.environment import override_environment

_idle_devices: list[Any] = []
_lock = threading.Lock()


@contextmanager
def acquire_device() -> Iterator[Any]:
    """Yield JAX's default accelerator or, without one, a single-threaded CPU device.

    The order of XLA's sums depends on the size of its thread pool, so only a fixed size gives the
    same network for any ``--jobs``. Each concurrent caller gets a CPU client of its own, so folds
    train in parallel and the program's own use of JAX is unaffected. Clients are reused, since each
    compiles its own copy of a step.
    """
    with _lock:
        if (device := jax.devices()[0]).platform == "cpu":
            device = _idle_devices.pop() if _idle_devices else _create_cpu_device()
    try:
        yield device
    finally:
        if device.platform == "cpu":
            _idle_devices.append(device)


def _create_cpu_device() -> Any:
    with override_environment("PJRT_NPROC", "1"):
        client: Any = xla_client.make_cpu_client()
    return client.devices()[0]

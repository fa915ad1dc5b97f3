"""Where the chains run. The pilot fit, and all that is done with the draws, stay on the CPU."""

from typing import Any, NamedTuple

import jax

from ivformula.errors import OptionError

# A GPU spends a fixed time on launching each gradient, in which the CPU gets through thousands of persons.
GPU_PERSONS = 20_000


class Placement(NamedTuple):
    device: Any
    together: int  # chains that one call advances


def place_chains(choice: str, chains: int, persons: int) -> Placement:
    """On a GPU the chains run as one batch; on the CPU each has a thread."""
    if choice == "gpu" or (choice == "auto" and persons >= GPU_PERSONS):
        if gpu := _find_gpu():
            return Placement(gpu, chains)
        if choice == "gpu":
            raise OptionError(
                'device="gpu" needs a GPU that JAX can use, and it finds none. Install JAX\'s build for your GPU, '
                "or leave device= out."
            )
    return Placement(jax.devices("cpu")[0], 1)


def _find_gpu() -> Any:
    return next((device for device in jax.local_devices() if device.platform == "gpu"), None)

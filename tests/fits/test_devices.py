"""The choice of device. A second CPU device stands in for a GPU where one is needed."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from diary import FORMULA, simulate

import ivformula as iv
from ivformula.estimate import devices

SCRIPT = """
import jax, numpy as np, ivformula as iv
from diary import simulate
from ivformula.estimate import devices, executables

stand_in = jax.devices("cpu")[1]
devices._find_gpu, executables._is_cpu = lambda: stand_in, lambda device: device != stand_in
model = iv.Model("NA ~ (1|id) + lvar(1|id)", simulate(30, 30), time="day")
apart, together = (model.fit(device=device, seed=1, chains=3, warmup=20, draws=10) for device in ("cpu", "gpu"))
assert any(key[-1] == stand_in for key in executables._executables)
for name, draws in apart._draws.values.items():
    np.testing.assert_allclose(together._draws.values[name], draws, rtol=1e-6)
np.testing.assert_allclose(together.persons(), apart.persons(), rtol=1e-6)
"""


def test_a_batch_of_chains_on_another_device_gives_the_draws_of_separate_chains():
    paths = os.pathsep.join([str(Path(iv.__file__).parents[1]), *sys.path])
    settings = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": paths}
    run = subprocess.run([sys.executable, "-c", SCRIPT], env=settings, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("choice", "persons", "has_gpu", "uses_gpu"),
    [
        ("auto", 230, True, False),
        ("auto", 23_000, True, True),
        ("auto", 23_000, False, False),
        ("cpu", 23_000, True, False),
        ("gpu", 230, True, True),
    ],
)
def test_the_device_follows_the_size_unless_it_is_named(choice, persons, has_gpu, uses_gpu, monkeypatch):
    monkeypatch.setattr(devices, "_find_gpu", lambda: "a GPU" if has_gpu else None)
    assert devices.place_chains(choice, 4, persons) == (("a GPU", 4) if uses_gpu else (jax.devices("cpu")[0], 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "needs a GPU that JAX can use"),
        ({"device": "cuda"}, "one of 'auto', 'cpu', 'gpu'"),
        ({"device": "cpu", "method": "ml"}, 'belongs to method="nuts"'),
    ],
)
def test_a_device_that_cannot_be_used_is_refused(options, message, monkeypatch):
    monkeypatch.setattr(devices, "_find_gpu", lambda: None)
    with pytest.raises(iv.OptionError, match=message):
        iv.fit(FORMULA, simulate(20, 10), time="day", **options)

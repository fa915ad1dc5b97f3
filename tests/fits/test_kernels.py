"""Compiled kernels are reused, in memory and from a private folder."""

import os

import jax
import numpy as np
import pytest
from diary import FORMULA, simulate

import ivformula as iv
from ivformula.estimate import chains, devices, disk_cache, executables


def _affine(values, unused):
    return 2 * values + 1


def run():
    executables._executables.clear()
    arguments = np.array([1 / 3, 2.0]), np.zeros(1)
    assert list(executables.compile_soon(_affine, *arguments).result()(*arguments)) == [2 / 3 + 1, 5.0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("IVFORMULA_CACHE", str(tmp_path))
    monkeypatch.setattr(executables, "_executables", type(executables._executables)())
    return tmp_path / "kernels"


def test_a_second_run_loads_the_kernel(folder, monkeypatch):
    run()
    monkeypatch.setattr(jax.stages.Lowered, "compile", None)
    run()
    assert len(list(folder.iterdir())) == 1


def test_a_damaged_kernel_is_compiled_again(folder):
    run()
    (stored,) = folder.iterdir()
    stored.write_bytes(stored.read_bytes()[:100])
    run()
    assert stored.stat().st_size > 100


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(folder):
    assert disk_cache.private_folder().stat().st_mode & 0o777 == 0o700
    folder.chmod(0o777)
    run()
    assert not list(folder.iterdir())


def test_the_oldest_kernels_give_way(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 1_000_000)
    old = disk_cache.private_folder() / "old.kernel"
    old.write_bytes(bytes(1_000_000))
    os.utime(old, (0, 0))
    run()
    assert not old.exists()
    assert len(list(folder.iterdir())) == 1


def test_similar_data_share_a_kernel():
    first, second = (
        iv.Model(FORMULA, simulate(persons, days, seed), time="day")._engine.posterior.layout
        for persons, days, seed in ((230, 56, 1), (227, 49, 2))
    )
    assert first == second


@pytest.mark.parametrize("terms", ["ar(1|id) + lvar(gender|id)", "ar(2|id) + lvar(day|id)"])
def test_the_sampler_is_one_native_function(terms, folder, monkeypatch):
    """Nothing else would notice if it were not, but a fit would take twice as long."""
    monkeypatch.setattr(disk_cache, "compile_cached", lambda lowered, options: texts.append(lowered.as_text()))
    texts = []
    engine = iv.Model(f"NA ~ {terms}", simulate(20, 10), time="day")._engine
    chains.Kernel(engine, devices.place_chains("cpu", 4, 20)).compiled.result()
    assert ("xla_cpu_small_call" in texts[0]) == executables._ONE_FUNCTION

"""The inventory, from a stand-in for nvidia-smi."""

import os

import pytest

from tolmach.cli import run_attempt
from tolmach.scheduler import machine
from tolmach.scheduler.devices import serving_gpu, training_gpus
from tolmach.store.errors import SetupError
from tolmach.store.settings import ServiceSettings


@pytest.fixture
def no_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def three_gpus(no_driver, tmp_path):
    rows = ["0, GPU-aa, NVIDIA L4, 23034", "1, GPU-bb, NVIDIA L4, 23034", "2, GPU-cc, NVIDIA GB10, [N/A]"]
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo '{row}'\n" for row in rows))
    program.chmod(0o755)


def ids(**settings):
    return [gpu["id"] for gpu in training_gpus(ServiceSettings(**settings))]


@pytest.mark.usefixtures("three_gpus")
def test_gpus_go_by_uuid_however_they_are_named(monkeypatch):
    assert training_gpus(ServiceSettings())[0] == {"id": "GPU-aa", "name": "NVIDIA L4", "memory_mb": 23034}
    assert ids(gpus="2, GPU-a, 0") == ["GPU-cc", "GPU-aa"]
    assert (ids(serving_gpu="1"), serving_gpu(ServiceSettings(serving_gpu="1"))["id"]) == (
        ["GPU-aa", "GPU-cc"],
        "GPU-bb",
    )
    assert ids(gpus="none") == []
    for visible, expected in [("1", ["GPU-bb"]), ("", []), ("-1", [])]:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert ids() == expected


@pytest.mark.usefixtures("three_gpus")
def test_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(SetupError, match=r"TOLMACH_SERVING_GPU names the GPU '3'.*has 0, 1, 2"):
        ids(serving_gpu="3")


@pytest.mark.usefixtures("no_driver")
def test_without_a_driver_there_is_only_what_is_declared():
    assert (ids(), ids(gpus="0,1", serving_gpu="0")) == ([], ["1"])
    with pytest.raises(SetupError, match="numbers or UUIDs"):
        ids(gpus="cuda:0")


@pytest.mark.usefixtures("no_driver")
def test_visible_gpus_are_offered_without_nvidia_smi(monkeypatch):
    for visible, expected in [("1", ["1"]), ("NoDevFiles", [])]:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert ids() == expected


@pytest.mark.usefixtures("no_driver")
def test_a_broken_driver_is_not_taken_for_a_machine_without_gpus(tmp_path):
    def answer(words, status):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{words}'\nexit {status}\n")
        program.chmod(0o755)

    answer("Failed to initialize NVML: Driver/library version mismatch", 18)
    with pytest.raises(SetupError, match=r"version mismatch.*CUDA_VISIBLE_DEVICES"):
        ids()
    assert (ids(gpus="none"), ids(gpus="1")) == ([], ["1"])
    answer("No devices were found", 6)
    assert ids() == []


@pytest.mark.usefixtures("three_gpus")
def test_a_run_without_a_service_is_given_the_gpus_that_a_worker_would_offer(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    run_attempt._give_gpus()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "GPU-aa,GPU-bb,GPU-cc"
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    run_attempt._give_gpus()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""


def test_a_worker_of_a_local_database_stays_on_loopback_and_a_foreign_address_is_refused():
    assert machine.describe(ServiceSettings()).address == "127.0.0.1"
    with pytest.raises(SetupError, match="TOLMACH_WORKER_ADDRESS"):
        machine.describe(ServiceSettings(worker_address="203.0.113.77"))

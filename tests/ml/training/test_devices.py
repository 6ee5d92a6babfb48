"""A GPU that does not work is an error, and never a quiet move to the CPU."""

import pytest
import torch

from tolmach.ml.core.errors import InputError
from tolmach.ml.training.devices import choose_device, gpu_index
from tolmach.ml.training.distributed.process_group import ProcessGroup


@pytest.fixture(autouse=True)
def _old_driver(monkeypatch):
    def refuse():
        raise RuntimeError("The NVIDIA driver on your system is too old.\nPlease update it.")

    monkeypatch.setattr(torch.cuda, "init", refuse)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # which asks NVML, and not CUDA


@pytest.mark.parametrize(("requested", "visible"), [("auto", "0"), ("auto", "GPU-aa"), ("auto", "MIG-a"), ("cuda", "")])
def test_a_job_that_has_gpus_and_cannot_use_them_fails_with_the_cause(monkeypatch, requested, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with pytest.raises(InputError, match=r"\(The NVIDIA driver on your system is too old\)\. Check the driver"):
        choose_device(requested, ProcessGroup())


@pytest.mark.parametrize(("requested", "visible"), [("auto", ""), ("auto", "-1"), ("cpu", "0")])
def test_a_job_that_has_no_gpu_or_wants_none_takes_the_cpu(monkeypatch, requested, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert choose_device(requested, ProcessGroup()).type == "cpu"


def test_a_serving_gpu_that_does_not_work_is_named_with_the_cause():
    with pytest.raises(InputError, match=r"cannot use the GPU 0, because .* too old.*TOLMACH_SERVING_GPU"):
        gpu_index("0")

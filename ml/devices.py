"""Choosing a device, and knowing when it is full."""

from typing import Literal

import torch

from tolmach.ml.distributed.team import Team
from tolmach.ml.errors import InputError
from tolmach.ml.models.products import cpu_has_bfloat16, prefers_onednn
from tolmach.ml.recipes.training import Precision


def choose_device(wanted: Literal["auto", "cpu", "cuda"], team: Team) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if (count := torch.cuda.device_count()) < team.local_size:
        raise InputError(
            f"The job needs a GPU for each of its processes on this machine, which is {team.local_size}, but PyTorch "
            f"finds {count}. Lower resources.processes, or set resources.device to 'cpu'."
        )
    torch.cuda.set_device(team.local_rank)
    return torch.device("cuda", team.local_rank)


def gpu_index(gpu: str) -> int:
    """CUDA's number for a GPU that is named by that number or by its UUID."""
    for index in range(torch.cuda.device_count()):
        if gpu == str(index) or gpu.partition("-")[2] == str(torch.cuda.get_device_properties(index).uuid):
            return index
    raise InputError(f"PyTorch cannot use the GPU {gpu}. Check the driver, CUDA_VISIBLE_DEVICES and torch's build.")


def best_precision(device: torch.device, fits_float16: bool) -> Precision:
    if device.type != "cuda":
        return "bf16" if cpu_has_bfloat16() else "fp32"
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    return "fp16" if fits_float16 else "fp32"


def operations_per_second(device: torch.device) -> float:
    """In training, roughly. It goes by the kind of hardware, so that a busy moment does not choose another model."""
    if device.type == "cuda":
        return 1e13
    return torch.get_num_threads() * (12e10 if cpu_has_bfloat16() else 9e10 if prefers_onednn() else 5e10)


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)

"""Choosing a device, and knowing when it is full."""

import ctypes
import os
import platform
import re
from typing import Literal

import torch

from tolmach.ml.core.errors import InputError
from tolmach.ml.nn.products import cpu_has_bfloat16, prefers_onednn
from tolmach.ml.training.distributed.process_group import ProcessGroup
from tolmach.ml.training.settings import Precision

_NAMES_A_GPU = re.compile(r"\s*(?:\d|GPU-|MIG-)")  # as CUDA_VISIBLE_DEVICES does, unless it is empty or -1


def choose_device(wanted: Literal["auto", "cpu", "cuda"], process_group: ProcessGroup) -> torch.device:
    """Return this process's device. A job that has been given GPUs fails if it cannot use them."""
    was_given_gpus = _NAMES_A_GPU.match(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    if wanted == "cpu" or (wanted == "auto" and not was_given_gpus and not torch.cuda.is_available()):
        return torch.device("cpu")
    if fault := _cuda_fault():
        raise InputError(
            f"The job is to run on a GPU, but {fault}. Check the driver and PyTorch's build, then resume it. "
            "To do without GPUs, set resources.device to 'cpu', or start the worker with TOLMACH_GPUS=none."
        )
    if (count := torch.cuda.device_count()) < process_group.local_size:
        raise InputError(
            f"The job needs a GPU for each of its processes on this machine, which is {process_group.local_size}, "
            f"but PyTorch finds {count}. Lower resources.processes, or set resources.device to 'cpu'."
        )
    torch.cuda.set_device(process_group.local_rank)
    return torch.device("cuda", process_group.local_rank)


def gpu_index(gpu: str) -> int:
    """CUDA's number for a GPU that is named by that number or by its UUID."""
    if fault := _cuda_fault():
        raise InputError(
            f"The server cannot use the GPU {gpu}, because {fault}. Check the driver and PyTorch's build, "
            "or unset TOLMACH_SERVING_GPU."
        )
    for index in range(torch.cuda.device_count()):
        if gpu == str(index) or gpu.partition("-")[2] == str(torch.cuda.get_device_properties(index).uuid):
            return index
    raise InputError(f"PyTorch cannot use the GPU {gpu}. Check the driver, CUDA_VISIBLE_DEVICES and torch's build.")


def _cuda_fault() -> str | None:
    """Return why CUDA does not start, in PyTorch's own words, or None if it does."""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # the first is of a build without CUDA
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"CUDA does not work in PyTorch {torch.__version__} ({cause})"
    return None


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


_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameter numbers


def keep_freed_memory() -> None:
    """Left alone, glibc gives large blocks back to the system after each update, and the next one pays
    thousands of page faults to get them again. The peak stays the same.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)

"""Choosing a device and its precision, and looking after its memory."""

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
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt's parameter numbers


def choose_device(requested: Literal["auto", "cpu", "cuda"], process_group: ProcessGroup) -> torch.device:
    """Return this process's device. Raise `InputError` if the job has been given GPUs and cannot use them."""
    was_given_gpus = _NAMES_A_GPU.match(os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    if requested == "cpu" or (requested == "auto" and not was_given_gpus and not torch.cuda.is_available()):
        return torch.device("cpu")
    if reason := _why_cuda_fails():
        raise InputError(
            f"The job is to run on a GPU, but {reason}. Check the driver and PyTorch's build, then resume it. "
            "To do without GPUs, set resources.device to 'cpu', or start the worker with TOLMACH_GPUS=none."
        )
    count = torch.cuda.device_count()
    if count < process_group.local_size:
        raise InputError(
            f"The job needs a GPU for each of its processes on this machine, which is {process_group.local_size}, "
            f"but PyTorch finds {count}. Lower resources.processes, or set resources.device to 'cpu'."
        )
    torch.cuda.set_device(process_group.local_rank)
    return torch.device("cuda", process_group.local_rank)


def gpu_index(gpu: str) -> int:
    """Return CUDA's number for a GPU that is named by that number or by its UUID. Raise `InputError` if it fails."""
    if reason := _why_cuda_fails():
        raise InputError(
            f"The server cannot use the GPU {gpu}, because {reason}. Check the driver and PyTorch's build, "
            "or unset TOLMACH_SERVING_GPU."
        )
    for index in range(torch.cuda.device_count()):
        if gpu == str(index) or gpu.partition("-")[2] == str(torch.cuda.get_device_properties(index).uuid):
            return index
    raise InputError(f"PyTorch cannot use the GPU {gpu}. Check the driver, CUDA_VISIBLE_DEVICES and torch's build.")


def _why_cuda_fails() -> str | None:
    """Return why CUDA does not start, in PyTorch's own words, or None if it does."""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA raises the first
        cause = str(error).partition("\n")[0].rstrip(".")
        return f"CUDA does not work in PyTorch {torch.__version__} ({cause})"
    return None


def best_precision(device: torch.device, fits_float16: bool) -> Precision:
    """Return the fastest precision of the device. `fits_float16` says whether the model's values stay in that range."""
    if device.type != "cuda":
        return "bf16" if cpu_has_bfloat16() else "fp32"
    if torch.cuda.is_bf16_supported(including_emulation=False):
        return "bf16"
    return "fp16" if fits_float16 else "fp32"


def operations_per_second(device: torch.device) -> float:
    """Estimate the device's speed in training, from which the size of an automatic model follows.

    It goes by the kind of hardware and measures nothing, so that a busy moment does not choose another model.
    """
    if device.type == "cuda":
        return 1e13
    if cpu_has_bfloat16():
        per_thread = 12e10
    elif prefers_onednn():
        per_thread = 9e10
    else:
        per_thread = 5e10
    return torch.get_num_threads() * per_thread


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error means that the device is full. The CPU's allocator raises a plain `RuntimeError`."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for the next update.

    Left alone, it gives large blocks back to the system after each update, and the next one pays thousands of page
    faults to get them again. The peak stays the same.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)

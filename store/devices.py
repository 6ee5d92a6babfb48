"""This machine's GPUs, found without loading torch."""

import csv
import os
import subprocess
from typing import TypedDict

from tolmach.store.errors import SetupError
from tolmach.store.settings import Settings

UUID_PREFIXES = ("GPU-", "MIG-")


class Gpu(TypedDict):
    id: str  # for CUDA_VISIBLE_DEVICES: the UUID where it is known, because numbers depend on who counts
    name: str | None
    memory_mb: int | None


def training_gpus(settings: Settings) -> list[Gpu]:
    """Those declared, or else those visible, or else all; without the one that is set aside for serving."""
    installed = _installed()
    if settings.gpus is not None:
        gpus = [_find(name, installed, "TOLMACH_GPUS") for name in _names(settings.gpus)]
    elif installed and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = [_find(name, installed, "CUDA_VISIBLE_DEVICES") for name in _names(visible)]
    else:
        gpus = list(installed.values())
    serving = serving_gpu(settings)
    return list({gpu["id"]: gpu for gpu in gpus if gpu != serving}.values())


def serving_gpu(settings: Settings) -> Gpu | None:
    return _find(settings.serving_gpu.strip(), _installed(), "TOLMACH_SERVING_GPU") if settings.serving_gpu else None


def _names(listed: str) -> list[str]:
    return [name for name in map(str.strip, listed.split(",")) if name not in {"", "-1", "none"}]


def _find(name: str, installed: dict[str, Gpu], variable: str) -> Gpu:
    for number, gpu in installed.items():
        if name == number or (name.startswith("GPU-") and gpu["id"].startswith(name)):
            return gpu
    # nvidia-smi does not list MIG slices here, and without it we can only take the operator's word.
    if name.startswith("MIG-") or (not installed and (name.isdecimal() or name.startswith(UUID_PREFIXES))):
        return Gpu(id=name, name=None, memory_mb=None)
    advice = f"This machine has {', '.join(installed)}." if installed else "Give numbers or UUIDs."
    raise SetupError(f"{variable} names the GPU {name!r}, which is not there. {advice}")


def _installed() -> dict[str, Gpu]:
    """By nvidia-smi's number."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):  # no driver
        return {}
    rows = (row for row in csv.reader(listing.splitlines(), skipinitialspace=True) if len(row) == 4)
    return {
        number: Gpu(id=uuid, name=name, memory_mb=int(memory) if memory.isdecimal() else None)
        for number, uuid, name, memory in rows
    }

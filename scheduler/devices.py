"""This machine's GPUs, found without loading torch."""

import csv
import os
import subprocess
from contextlib import suppress
from typing import TypedDict

from tolmach.store.errors import SetupError
from tolmach.store.settings import ServiceSettings

UUID_PREFIXES = ("GPU-", "MIG-")
_NO_GPU = {"", "-1", "none", "NoDevFiles"}  # the last is Slurm's
_WITHOUT_GPUS = {6, 9, 12}  # nvidia-smi's exit statuses where it finds no device, no driver or no library


class Gpu(TypedDict):
    id: str  # for CUDA_VISIBLE_DEVICES: the UUID where it is known, because numbers depend on who counts
    name: str | None
    memory_mb: int | None


def training_gpus(settings: ServiceSettings) -> list[Gpu]:
    """Those declared, or else those visible, or else all; without the one that is set aside for serving."""
    if settings.gpus is not None:
        gpus = _declared(_names(settings.gpus), "TOLMACH_GPUS")
    elif (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = _declared(_names(visible), "CUDA_VISIBLE_DEVICES")
    else:
        gpus = list(installed_gpus().values())
    serving = serving_gpu(settings)
    return list({gpu["id"]: gpu for gpu in gpus if gpu != serving}.values())


def serving_gpu(settings: ServiceSettings) -> Gpu | None:
    return _declared([settings.serving_gpu.strip()], "TOLMACH_SERVING_GPU")[0] if settings.serving_gpu else None


def installed_gpus() -> dict[str, Gpu]:
    """Return this machine's GPUs by nvidia-smi's numbers. A broken driver is an error, and not a lack of GPUs."""
    query = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=60)
    except OSError:  # it is not installed
        return {}
    except subprocess.TimeoutExpired:
        raise _broken_driver("no answer within a minute") from None
    if listing.returncode in _WITHOUT_GPUS:
        return {}
    if listing.returncode:
        raise _broken_driver((listing.stdout + listing.stderr).strip().partition("\n")[0])
    rows = (row for row in csv.reader(listing.stdout.splitlines(), skipinitialspace=True) if len(row) == 4)
    return {
        number: Gpu(id=uuid, name=name, memory_mb=int(memory) if memory.isdecimal() else None)
        for number, uuid, name, memory in rows
    }


def _broken_driver(cause: str) -> SetupError:
    return SetupError(
        f"nvidia-smi cannot list this machine's GPUs ({cause}). Mend the driver, or name the GPUs that work in "
        "CUDA_VISIBLE_DEVICES. Set that to -1 to do without any."
    )


def _declared(names: list[str], variable: str) -> list[Gpu]:
    installed: dict[str, Gpu] = {}
    with suppress(SetupError):  # the operator may be naming those that still work
        installed = installed_gpus()
    return [_find(name, installed, variable) for name in names]


def _names(listed: str) -> list[str]:
    return [name for name in map(str.strip, listed.split(",")) if name not in _NO_GPU]


def _find(name: str, installed: dict[str, Gpu], variable: str) -> Gpu:
    for number, gpu in installed.items():
        if name == number or (name.startswith("GPU-") and gpu["id"].startswith(name)):
            return gpu
    # nvidia-smi does not list MIG slices here, and without it we can only take the operator's word.
    if name.startswith("MIG-") or (not installed and (name.isdecimal() or name.startswith(UUID_PREFIXES))):
        return Gpu(id=name, name=None, memory_mb=None)
    advice = f"This machine has {', '.join(installed)}." if installed else "Give numbers or UUIDs."
    raise SetupError(f"{variable} names the GPU {name!r}, which is not there. {advice}")

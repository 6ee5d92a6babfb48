"""This machine's GPUs, found without loading torch."""

import csv
import os
import subprocess
from contextlib import suppress

from tolmach.store.errors import SetupError
from tolmach.store.settings import ServiceSettings
from tolmach.store.tables import Gpu

UUID_PREFIXES = ("GPU-", "MIG-")
_NO_GPU = {"", "-1", "none", "NoDevFiles"}  # the last is Slurm's
_WITHOUT_GPUS = {6, 9, 12}  # nvidia-smi's exit statuses where it finds no device, no driver or no library


def training_gpus(settings: ServiceSettings) -> list[Gpu]:
    """Return the GPUs that jobs may use, which never include the one that is set aside for serving.

    They are those of TOLMACH_GPUS, or else those of CUDA_VISIBLE_DEVICES, or else all that are installed.
    """
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if settings.gpus is not None:
        gpus = _look_up(_split_names(settings.gpus), "TOLMACH_GPUS")
    elif visible is not None:
        gpus = _look_up(_split_names(visible), "CUDA_VISIBLE_DEVICES")
    else:
        gpus = list(installed_gpus().values())
    serving = serving_gpu(settings)
    by_id = {gpu["id"]: gpu for gpu in gpus if gpu != serving}  # one may be named twice
    return list(by_id.values())


def serving_gpu(settings: ServiceSettings) -> Gpu | None:
    """Return the GPU that TOLMACH_SERVING_GPU sets aside for the API, if it is set."""
    if not settings.serving_gpu:
        return None
    (gpu,) = _look_up([settings.serving_gpu.strip()], "TOLMACH_SERVING_GPU")
    return gpu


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


def _look_up(names: list[str], variable: str) -> list[Gpu]:
    """Return the GPUs that an environment variable names by their numbers or UUIDs."""
    installed: dict[str, Gpu] = {}
    with suppress(SetupError):  # the operator may be naming those that still work
        installed = installed_gpus()
    return [_find(name, installed, variable) for name in names]


def _split_names(listed: str) -> list[str]:
    return [name for name in map(str.strip, listed.split(",")) if name not in _NO_GPU]


def _find(name: str, installed: dict[str, Gpu], variable: str) -> Gpu:
    """Return the GPU with this number, or with a UUID that begins so. Raise `SetupError` if there is none."""
    for number, gpu in installed.items():
        if name == number or (name.startswith("GPU-") and gpu["id"].startswith(name)):
            return gpu
    # nvidia-smi does not list MIG slices here, and without it we can only take the operator's word.
    if name.startswith("MIG-") or (not installed and (name.isdecimal() or name.startswith(UUID_PREFIXES))):
        return Gpu(id=name, name=None, memory_mb=None)
    advice = f"This machine has {', '.join(installed)}." if installed else "Give numbers or UUIDs."
    raise SetupError(f"{variable} names the GPU {name!r}, which is not there. {advice}")

"""From a checkpoint to a translator on one of the two engines."""

from typing import Literal

import torch

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.conversion import Precision
from tolmach.ml.inference.ctranslate2_engine import CTranslate2Engine
from tolmach.ml.inference.cublas import load_cublas
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.nn.packing import can_pack
from tolmach.ml.nn.products import cpu_has_bfloat16
from tolmach.ml.training.devices import gpu_index

EngineName = Literal["ctranslate2", "pytorch", "packed_pytorch"]


def engine_for(checkpoint: ModelCheckpoint, options: SearchOptions, gpu: str | None) -> EngineName:
    """Return `ctranslate2` if that can run the model with these options on this device, and otherwise `pytorch`.

    Raises `InputError` if the options do not suit the model's family.
    """
    checkpoint.family.check_search(options)
    is_supported = checkpoint.config.runs_on_ctranslate2 and CTranslate2Engine.supports(options)
    return "ctranslate2" if is_supported and (gpu is None or load_cublas()) else "pytorch"


def steerable_engine_for(gpu: str | None) -> EngineName:
    """Return the engine for the sentences that matches or terms steer, which CTranslate2 cannot run."""
    return "packed_pytorch" if gpu is None and can_pack() else "pytorch"


def open_translator(
    checkpoint: ModelCheckpoint, engine_name: EngineName, precision: Precision = "int8", gpu: str | None = None
) -> Translator:
    """Load the model into an engine, and return a translator around that.

    On the CPU, `precision` is CTranslate2's, and PyTorch computes in float32. Packed, it multiplies in bfloat16
    where the CPU has that. On a GPU, both engines use float16 if the model allows it.
    """
    tokenizer, network = checkpoint.tokenizer(), load_network(checkpoint)
    device_index = None if gpu is None else gpu_index(gpu)
    if device_index is not None:
        precision = "float16" if network.fits_float16 else "float32"
    max_length_ratio = resolved_value(checkpoint.config.decoding.max_length_ratio)

    if engine_name == "ctranslate2":
        engine = CTranslate2Engine(network, tokenizer, precision, device_index, checkpoint.shortlist())
        return Translator(engine, tokenizer, max_length_ratio, engine.bytes)
    if device_index is not None:
        network = (network.half() if precision == "float16" else network).cuda(device_index)
    if engine_name == "packed_pytorch":
        network.pack(torch.bfloat16 if cpu_has_bfloat16() else torch.float32)
    pytorch_engine = PyTorchEngine(network, tokenizer)
    return Translator(pytorch_engine, tokenizer, max_length_ratio, network.count_bytes(), pytorch_engine.cache_bytes)

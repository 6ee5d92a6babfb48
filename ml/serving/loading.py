"""From a checkpoint to a translator."""

from typing import Literal

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.inference.conversion import Precision
from tolmach.ml.inference.ctranslate2_engine import CTranslate2Engine
from tolmach.ml.inference.cublas import load_cublas
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.inference.pytorch_engine import PyTorchEngine
from tolmach.ml.inference.translator import Translator
from tolmach.ml.serving.memory import network_bytes
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint, Origin
from tolmach.ml.training.checkpoints.weights import load_model
from tolmach.ml.training.devices import gpu_index

EngineName = Literal["ctranslate2", "pytorch"]


def engine_for(recipe: Origin, options: SearchOptions, gpu: str | None) -> EngineName:
    options.require_suits(recipe.model.family)
    able = recipe.runs_on_ctranslate2 and CTranslate2Engine.supports(options)
    return "ctranslate2" if able and (gpu is None or load_cublas()) else "pytorch"


def open_translator(
    checkpoint: Checkpoint, engine_name: EngineName, precision: Precision = "int8", gpu: str | None = None
) -> Translator:
    """On the CPU, `precision` is CTranslate2's, and PyTorch computes in float32. On a GPU, both use float16
    if the model can."""
    tokenizer, model = checkpoint.tokenizer(), load_model(checkpoint)
    index = None if gpu is None else gpu_index(gpu)
    if index is not None:
        precision = "float16" if model.fits_float16 else "float32"
    engine: CTranslate2Engine | PyTorchEngine
    if engine_name == "ctranslate2":
        engine = CTranslate2Engine(model, tokenizer, precision, index, checkpoint.shortlist())
        engine_bytes = engine.bytes
    else:
        if index is not None:
            model = (model.half() if precision == "float16" else model).cuda(index)
        engine, engine_bytes = PyTorchEngine(model, tokenizer), network_bytes(model)
    return Translator(engine, tokenizer, resolved_value(checkpoint.recipe().decoding.max_length_ratio), engine_bytes)

"""From a checkpoint to a translator."""

from typing import Literal

from tolmach.ml.checkpoints.folder import Checkpoint
from tolmach.ml.checkpoints.weights import load_model
from tolmach.ml.recipes.base import resolved
from tolmach.ml.search.options import SearchOptions
from tolmach.ml.serving.conversion import Precision
from tolmach.ml.serving.ctranslate2_engine import CTranslate2Engine
from tolmach.ml.serving.pytorch_engine import PyTorchEngine
from tolmach.ml.serving.translator import Engine, Translator

EngineName = Literal["ctranslate2", "pytorch"]


def engine_for(options: SearchOptions) -> EngineName:
    return "ctranslate2" if CTranslate2Engine.supports(options) else "pytorch"


def open_translator(checkpoint: Checkpoint, engine_name: EngineName, precision: Precision = "int8") -> Translator:
    """On the CPU. `precision` is CTranslate2's; PyTorch computes in float32."""
    tokenizer = checkpoint.tokenizer()
    model = load_model(checkpoint)
    engine: Engine = (
        CTranslate2Engine(model, tokenizer, precision)
        if engine_name == "ctranslate2"
        else PyTorchEngine(model, tokenizer.banned_ids)
    )
    return Translator(engine, tokenizer, resolved(checkpoint.recipe().decoding.max_length_ratio))

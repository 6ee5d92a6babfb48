"""The architectures that can be imported. We name their classes, and a model's files never do."""

import json
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tolmach.ml.errors import InputError, missing_extra

CONFIG = "config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TOKENIZER_FILES = (
    TOKENIZER_CONFIG, "tokenizer.json", "special_tokens_map.json", "added_tokens.json", "vocab.json",
    "spiece.model", "sentencepiece.bpe.model", "source.spm", "target.spm",
)  # fmt: skip

# By model type: the classes of configuration, model and tokenizer.
_CLASSES = {
    "t5": ("T5Config", "T5ForConditionalGeneration", "T5Tokenizer"),
    "marian": ("MarianConfig", "MarianMTModel", "MarianTokenizer"),
    "m2m_100": ("M2M100Config", "M2M100ForConditionalGeneration", "M2M100Tokenizer"),
}
# Keys by which a file could point at code, at kernels on the hub, or at other files.
_POINTERS = ("auto_map", "implementation", "quantization", "custom_", "transformers_weights", "_file", "_spm", "merges")


def library() -> Any:
    if not all(map(find_spec, ("transformers", "peft", "langcodes"))):
        raise InputError(missing_extra("A Hugging Face model", "pretrained"))
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def harmless(path: Path) -> dict[str, Any]:
    """The settings in one of a model's JSON files, without those that point elsewhere."""
    settings = json.loads(path.read_bytes())
    if not isinstance(settings, dict):
        raise ValueError(f"{path.name} is not a mapping.")
    return {
        key: value
        for key, value in settings.items()
        if not (key.startswith("_") or key == "vocab" or any(pointer in key for pointer in _POINTERS))
    }


def read_config(folder: Path) -> Any:
    settings = harmless(folder / CONFIG)
    if (kind := settings.get("model_type")) not in _CLASSES:
        raise InputError(
            f"The model is of the type {kind!r:.80}. Marian (OPUS-MT), M2M-100, NLLB and T5 can be imported."
        )
    if settings.get("share_encoder_decoder_embeddings") is False:
        raise InputError("This Marian model has a vocabulary for each side. Only those with one can be imported.")
    # Dropping layers draws numbers that differ between the two passes of activation checkpointing.
    settings |= {key: 0.0 for key in ("encoder_layerdrop", "decoder_layerdrop") if kind != "t5"}
    return getattr(library(), _CLASSES[kind][0]).from_dict(settings)


def model_class(config: Any) -> Any:
    return getattr(library(), _CLASSES[config.model_type][1])


def read_tokenizer(folder: Path, config: Any) -> Any:
    """`folder` must be a copy of our own, because its settings are rewritten."""
    path = folder / TOKENIZER_CONFIG
    settings = harmless(path) if path.exists() else {}
    path.write_text(json.dumps(settings))
    name = _CLASSES[config.model_type][2]
    if config.model_type == "m2m_100" and not (folder / "vocab.json").exists():
        name = "NllbTokenizer"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*sacremoses")  # for a method that tokenising never calls
        return getattr(library(), name).from_pretrained(folder, local_files_only=True)

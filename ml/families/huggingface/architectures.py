"""The architectures that can be imported. We name their classes, and a model's files never do."""

import json
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tolmach.ml.core.errors import InputError, missing_extra

CONFIG = "config.json"
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
_TOKENIZER_MODELS = ("tokenizer.json", "spiece.model", "sentencepiece.bpe.model", "source.spm")
# All that is read of a model, but for its weights.
SMALL_FILES = (CONFIG, *_TOKENIZER_SETTINGS, *_TOKENIZER_MODELS, "added_tokens.json", "vocab.json", "target.spm")

# By model type: the classes of configuration, model and tokenizer.
_CLASSES = {
    "t5": ("T5Config", "T5ForConditionalGeneration", "T5Tokenizer"),
    "marian": ("MarianConfig", "MarianMTModel", "MarianTokenizer"),
    "m2m_100": ("M2M100Config", "M2M100ForConditionalGeneration", "M2M100Tokenizer"),
}
# Parts of keys by which a configuration could point at code, at kernels on the hub, or at other files.
_POINTERS = ("auto_map", "implementation", "quantization", "custom_", "transformers_weights", "_file")
# A tokenizer opens whatever paths its settings hold, so it gets only these, and its special tokens.
_TOKENIZER_KEYS = {
    "add_prefix_space", "added_tokens_decoder", "clean_up_tokenization_spaces", "extra_ids", "language_codes", "legacy",
    "legacy_behaviour", "num_madeup_words", "source_lang", "src_lang", "target_lang", "tgt_lang",
}  # fmt: skip
# By the end of a key: sizes that cost memory before any weight has been compared with them.
_LARGEST = {"vocab_size": 1_000_000, "layers": 200, "position_embeddings": 16_384, "_ids": 10_000, "_words": 10_000}


def library() -> Any:
    if not all(map(find_spec, ("transformers", "peft"))):
        raise InputError(missing_extra("A Hugging Face model", "pretrained"))
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def read_config(folder: Path) -> Any:
    settings = _settings(folder / CONFIG, lambda key: not key.startswith("_") and not any(p in key for p in _POINTERS))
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


def grow_vocabulary(config: Any, tokens: int) -> None:
    config.vocab_size += tokens
    if config.model_type == "marian":
        config.decoder_vocab_size = config.vocab_size


def ties_output(config: Any) -> bool:
    """Return whether the configuration makes the embedding the output projection too."""
    # For T5 the library always reports a tie, and keeps what the file said as this scaling.
    return bool(config.scale_decoder_outputs if config.model_type == "t5" else config.tie_word_embeddings)


def fits_float16(config: Any) -> bool:
    """T5 was trained in bfloat16, and its activations outgrow float16."""
    return bool(config.model_type != "t5")


def read_tokenizer(folder: Path, config: Any) -> Any:
    """`folder` must be a copy of our own, because its settings are rewritten."""
    if not any((folder / name).exists() for name in _TOKENIZER_MODELS):  # the library would make up an empty one
        raise InputError(f"The model has no tokenizer. It needs one of these files: {', '.join(_TOKENIZER_MODELS)}.")
    for path in filter(Path.exists, (folder / name for name in _TOKENIZER_SETTINGS)):
        kept = _settings(path, lambda key: key in _TOKENIZER_KEYS or key.endswith(("_token", "_tokens")))
        path.write_text(json.dumps(kept))
    name = _CLASSES[config.model_type][2]
    if config.model_type == "m2m_100" and not (folder / "vocab.json").exists():
        name = "NllbTokenizer"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*sacremoses")  # for a method that tokenising never calls
        return getattr(library(), name).from_pretrained(folder, local_files_only=True)


def _settings(path: Path, harmless: Callable[[str], bool]) -> dict[str, Any]:
    settings = json.loads(path.read_bytes())
    if not isinstance(settings, dict):
        raise ValueError(f"{path.name} is not a mapping.")
    for key, value in settings.items():
        for end, largest in _LARGEST.items():
            if key.endswith(end) and isinstance(value, int) and value > largest:
                raise InputError(f"{key} in {path.name} is {value:,}, but may be at most {largest:,}.")
    return {key: value for key, value in settings.items() if harmless(key)}

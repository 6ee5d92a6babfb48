"""The architectures that can be imported, and reading their settings safely.

A model's files are untrusted. So this module names the library's classes itself, and drops every setting by which a
file could point at code or at other files.
"""

import json
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from tolmach.ml.core.errors import InputError, missing_extra

CONFIG = "config.json"
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
_TOKENIZER_MODELS = ("tokenizer.json", "spiece.model", "sentencepiece.bpe.model", "source.spm")
# All that is read of a model, but for its weights.
SMALL_FILES = (CONFIG, *_TOKENIZER_SETTINGS, *_TOKENIZER_MODELS, "added_tokens.json", "vocab.json", "target.spm")


class _ClassNames(NamedTuple):
    config: str
    model: str
    tokenizer: str


_CLASSES_BY_MODEL_TYPE = {
    "t5": _ClassNames("T5Config", "T5ForConditionalGeneration", "T5Tokenizer"),
    "marian": _ClassNames("MarianConfig", "MarianMTModel", "MarianTokenizer"),
    "m2m_100": _ClassNames("M2M100Config", "M2M100ForConditionalGeneration", "M2M100Tokenizer"),
}
# Parts of keys by which a configuration could point at code, at kernels on the hub, or at other files.
_UNSAFE_KEY_PARTS = ("auto_map", "implementation", "quantization", "custom_", "transformers_weights", "_file")
# A tokenizer opens whatever paths its settings hold, so it gets only these, and its special tokens.
_TOKENIZER_KEYS = {
    "add_prefix_space", "added_tokens_decoder", "clean_up_tokenization_spaces", "extra_ids", "language_codes", "legacy",
    "legacy_behaviour", "num_madeup_words", "source_lang", "src_lang", "target_lang", "tgt_lang",
}  # fmt: skip
# By the end of a key: limits on the sizes that cost memory before any weight has been compared with them.
_MAX_SIZES = {"vocab_size": 1_000_000, "layers": 200, "position_embeddings": 16_384, "_ids": 10_000, "_words": 10_000}


def library() -> Any:
    """Return the module `transformers`, made quiet. Raise `InputError` if the extra `pretrained` is not installed."""
    if not all(map(find_spec, ("transformers", "peft"))):
        raise InputError(missing_extra("A Hugging Face model", "pretrained"))
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def read_config(folder: Path) -> Any:
    """Return the library's configuration of the model in a folder, or raise `InputError` if it cannot be imported."""
    settings = _read_settings(folder / CONFIG, _is_safe_config_key)
    model_type = settings.get("model_type")
    if model_type not in _CLASSES_BY_MODEL_TYPE:
        raise InputError(
            f"The model is of the type {model_type!r:.80}. Marian (OPUS-MT), M2M-100, NLLB and T5 can be imported."
        )
    if settings.get("share_encoder_decoder_embeddings") is False:
        raise InputError("This Marian model has a vocabulary for each side. Only those with one can be imported.")
    if model_type != "t5":
        # Dropping layers draws numbers that differ between the two passes of activation checkpointing.
        settings |= {"encoder_layerdrop": 0.0, "decoder_layerdrop": 0.0}
    return getattr(library(), _CLASSES_BY_MODEL_TYPE[model_type].config).from_dict(settings)


def model_class(config: Any) -> Any:
    """Return the library's class of the model that a configuration describes."""
    return getattr(library(), _CLASSES_BY_MODEL_TYPE[config.model_type].model)


def grow_vocabulary(config: Any, num_tokens: int) -> None:
    """Make the configuration's vocabulary larger by so many tokens, in place."""
    config.vocab_size += num_tokens
    if config.model_type == "marian":
        config.decoder_vocab_size = config.vocab_size


def ties_output(config: Any) -> bool:
    """Return whether the configuration makes the embedding the output projection too."""
    # For T5 the library always reports a tie, and keeps what the file said as this scaling.
    return bool(config.scale_decoder_outputs if config.model_type == "t5" else config.tie_word_embeddings)


def fits_float16(config: Any) -> bool:
    """Return whether the model can compute in float16. T5 was trained in bfloat16, and its activations outgrow it."""
    return bool(config.model_type != "t5")


def read_tokenizer(folder: Path, config: Any) -> Any:
    """Return the library's tokenizer of the model in a folder, which must be a copy: its settings are rewritten."""
    if not any((folder / name).exists() for name in _TOKENIZER_MODELS):  # the library would make up an empty one
        raise InputError(f"The model has no tokenizer. It needs one of these files: {', '.join(_TOKENIZER_MODELS)}.")
    for name in _TOKENIZER_SETTINGS:
        path = folder / name
        if path.exists():
            path.write_text(json.dumps(_read_settings(path, _is_safe_tokenizer_key)))
    class_name = _CLASSES_BY_MODEL_TYPE[config.model_type].tokenizer
    if config.model_type == "m2m_100" and not (folder / "vocab.json").exists():
        class_name = "NllbTokenizer"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*sacremoses")  # for a method that tokenising never calls
        return getattr(library(), class_name).from_pretrained(folder, local_files_only=True)


def _is_safe_config_key(key: str) -> bool:
    return not key.startswith("_") and not any(part in key for part in _UNSAFE_KEY_PARTS)


def _is_safe_tokenizer_key(key: str) -> bool:
    return key in _TOKENIZER_KEYS or key.endswith(("_token", "_tokens"))


def _read_settings(path: Path, is_safe_key: Callable[[str], bool]) -> dict[str, Any]:
    """Return the safe settings of a JSON file, or raise `InputError` if any size in it is beyond its limit."""
    settings = json.loads(path.read_bytes())
    if not isinstance(settings, dict):
        raise ValueError(f"{path.name} is not a mapping.")
    for key, value in settings.items():
        for key_end, max_size in _MAX_SIZES.items():
            if key.endswith(key_end) and isinstance(value, int) and value > max_size:
                raise InputError(f"{key} in {path.name} is {value:,}, but may be at most {max_size:,}.")
    return {key: value for key, value in settings.items() if is_safe_key(key)}

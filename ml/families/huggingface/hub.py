"""From a repository on the Hugging Face hub, or a folder like one, to a network and its tokenizer."""

import pickle
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.directions import direction_tokens
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import ImportSetup, PretrainedTokenizer

WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")  # the preferred first
_EMBEDDING_NAMES = ("shared.weight", "embed_tokens.weight")
_LFS_POINTER = b"version https://git-lfs"
_MAX_LISTED_WEIGHTS = 8


def download(repository: str, revision: str | None, folder: Path, heartbeat: Callable[[], None]) -> Path:
    """Download the files that an import reads into the folder, and return it.

    The configuration comes first, so that a model of a type that cannot be imported costs nothing.
    """
    architectures.library()  # which says how to install the hub's client, if that is missing
    _fetch(repository, revision, architectures.SMALL_FILES, folder, heartbeat)
    if (folder / architectures.CONFIG).exists():
        architectures.read_config(folder)
        for pattern in WEIGHT_FILES:
            if not weight_files(folder):
                _fetch(repository, revision, [pattern], folder, heartbeat)
    return folder


def weight_files(folder: Path) -> list[Path]:
    """Return the folder's files of weights in the most preferred format that it has."""
    for pattern in WEIGHT_FILES:
        if files := sorted(folder.glob(pattern)):
            return files
    return []


def read(
    folder: Path, languages: LanguagePair, prefix: str | None, scratch: Path
) -> tuple[PretrainedNetwork, PretrainedTokenizer]:
    """Return the network and the tokenizer of the model in a folder, set up to translate in one direction.

    `scratch` is a new folder for a copy of the small files. Raises `InputError` if the files make no usable model.
    """
    if not (folder / architectures.CONFIG).exists() or not weight_files(folder):
        raise InputError(f"The model needs a {architectures.CONFIG}, and a model.safetensors or pytorch_model.bin.")
    scratch.mkdir(parents=True)
    for name in architectures.SMALL_FILES:
        if (folder / name).exists():
            shutil.copyfile(folder / name, scratch / name)
    config = architectures.read_config(scratch)
    direction = direction_tokens(config, architectures.read_tokenizer(scratch, config), languages, prefix)

    model = _load_library_model(config, folder)
    is_tied = model.lm_head.weight is model.get_input_embeddings().weight
    tokenizer = PretrainedTokenizer.of_folder(scratch, ImportSetup(**direction.model_dump(), tied_output=is_tied))
    return PretrainedNetwork(tokenizer, dropout=None, activation_checkpointing=False, loaded_model=model), tokenizer


def _fetch(
    repository: str, revision: str | None, patterns: Sequence[str], folder: Path, heartbeat: Callable[[], None]
) -> None:
    """Download the repository's files that match the patterns. `heartbeat` is called as long as the folder grows."""
    from huggingface_hub import snapshot_download

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(
            snapshot_download, repository, revision=revision, local_dir=folder, allow_patterns=list(patterns)
        )
        last_size = 0
        while wait([work], timeout=1).not_done:
            size = _folder_size(folder)
            if size != last_size:
                heartbeat()
            last_size = size
    if error := work.exception():
        reason = " ".join(str(error).split("\n")[:3])
        raise InputError(f"Could not download {repository}: {reason[:400]} Check its name, and the worker's HF_TOKEN.")


def _folder_size(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in folder.rglob("*"))
    except FileNotFoundError:  # a partial file has just been renamed
        return -1


def _load_library_model(config: Any, folder: Path) -> Any:
    """Return the library's model with the folder's weights, or raise `InputError` unless those fit it exactly."""
    weights = {name: tensor for file in weight_files(folder) for name, tensor in _read_tensors(file).items()}
    if architectures.ties_output(config) and any(name.endswith(_EMBEDDING_NAMES) for name in weights):
        # Some files hold a stale projection that the model never used. The library would prefer it, and write nonsense.
        weights.pop("lm_head.weight", None)

    model_class = architectures.model_class(config)
    with torch.device("meta"):  # the library allocates what the configuration says before it compares
        num_configured = model_class(config).num_parameters()
    num_stored = sum(tensor.numel() for tensor in weights.values())
    if num_configured > 2 * num_stored:
        raise InputError(f"The configuration asks for {num_configured:,} weights, but the files hold {num_stored:,}.")

    model, report = model_class.from_pretrained(
        None,
        config=config,
        state_dict=weights,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    mismatches = sorted(
        f"{name} is {list(stored)}, not {list(configured)}" for name, stored, configured in report["mismatched_keys"]
    )
    if mismatches:
        raise InputError(f"The weights do not fit the configuration: {'; '.join(mismatches[:_MAX_LISTED_WEIGHTS])}.")
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"Weights are missing: {', '.join(missing[:_MAX_LISTED_WEIGHTS])}.")
    if model.get_encoder().embed_tokens.weight is not model.get_decoder().embed_tokens.weight:
        raise InputError("Its encoder and decoder should share one embedding, but the files hold two that differ.")
    return model


def _read_tensors(file: Path) -> dict[str, Tensor]:
    """Return the tensors of a safetensors file, or of a pickle that holds nothing else."""
    with file.open("rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{file.name} is only a Git LFS pointer. Fetch the weights with `git lfs pull`.")
    if file.suffix == ".safetensors":
        return load_file(file)
    try:
        tensors: dict[str, Tensor] = torch.load(file, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(
            f"{file.name} holds more than tensors, and reading it could run code. Use safetensors."
        ) from None
    return tensors

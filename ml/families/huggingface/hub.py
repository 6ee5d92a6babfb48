"""From a repository on the hub, or a folder like one, to a network and its tokenizer."""

import pickle
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.directions import direction_tokens
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer, Setup

WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")  # the preferred first
_EMBEDDINGS = ("shared.weight", "embed_tokens.weight")
_LFS_POINTER = b"version https://git-lfs"


def download(repository: str, revision: str | None, folder: Path, heartbeat: Callable[[], None]) -> Path:
    """Only the files that we read. The configuration comes first, so that a model of another type costs nothing."""
    architectures.library()
    from huggingface_hub import snapshot_download

    def fetch(*patterns: str) -> None:
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(
                snapshot_download, repository, revision=revision, local_dir=folder, allow_patterns=list(patterns)
            )
            size = 0
            while wait([work], timeout=1).not_done:
                if size != (size := _bytes_in(folder)):
                    heartbeat()
        if error := work.exception():
            reason = " ".join(str(error).split("\n")[:3])
            raise InputError(
                f"Could not download {repository}: {reason[:400]} Check its name, and the worker's HF_TOKEN."
            )

    fetch(*architectures.SMALL_FILES)
    if (folder / architectures.CONFIG).exists():
        architectures.read_config(folder)
        for pattern in WEIGHT_FILES:
            if not weight_files(folder):
                fetch(pattern)
    return folder


def weight_files(folder: Path) -> list[Path]:
    return next((files for pattern in WEIGHT_FILES if (files := sorted(folder.glob(pattern)))), [])


def read(
    folder: Path, languages: LanguagePair, prefix: str | None, scratch: Path
) -> tuple[PretrainedNetwork, PretrainedTokenizer]:
    if not (folder / architectures.CONFIG).exists() or not weight_files(folder):
        raise InputError(f"The model needs a {architectures.CONFIG}, and a model.safetensors or pytorch_model.bin.")
    scratch.mkdir(parents=True)
    for name in architectures.SMALL_FILES:
        if (folder / name).exists():
            shutil.copyfile(folder / name, scratch / name)
    config = architectures.read_config(scratch)
    way = direction_tokens(config, architectures.read_tokenizer(scratch, config), languages, prefix)

    weights = {name: tensor for file in weight_files(folder) for name, tensor in _tensors(file).items()}
    if architectures.ties_output(config) and any(name.endswith(_EMBEDDINGS) for name in weights):
        # Some files hold a stale one that the model never used. The library would prefer it, and write nonsense.
        weights.pop("lm_head.weight", None)
    with torch.device("meta"):  # the library allocates what the configuration says before it compares
        wanted = architectures.model_class(config)(config).num_parameters()
    if wanted > 2 * (found := sum(tensor.numel() for tensor in weights.values())):
        raise InputError(f"The configuration asks for {wanted:,} weights, but the files hold {found:,}.")
    whole, report = architectures.model_class(config).from_pretrained(
        None,
        config=config,
        state_dict=weights,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    if misfits := [f"{name} is {list(found)}, not {list(wanted)}" for name, found, wanted in report["mismatched_keys"]]:
        raise InputError(f"The weights do not fit the configuration: {'; '.join(sorted(misfits)[:8])}.")
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"Weights are missing: {', '.join(missing[:8])}.")
    if whole.get_encoder().embed_tokens.weight is not whole.get_decoder().embed_tokens.weight:
        raise InputError("Its encoder and decoder should share one embedding, but the files hold two that differ.")
    tied = whole.lm_head.weight is whole.get_input_embeddings().weight
    tokenizer = PretrainedTokenizer.of_folder(scratch, Setup(**way.model_dump(), tied_output=tied))
    return PretrainedNetwork(tokenizer, None, False, whole), tokenizer


def _tensors(file: Path) -> dict[str, Tensor]:
    with file.open("rb") as start:
        if start.read(len(_LFS_POINTER)) == _LFS_POINTER:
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


def _bytes_in(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in folder.rglob("*"))
    except FileNotFoundError:  # a part has just become whole
        return -1

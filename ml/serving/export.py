"""A model as one archive: its checkpoint, its CTranslate2 form if it has one, and a card that describes it."""

import json
import tempfile
import textwrap
import zipfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.families.checkpoint import ModelCheckpoint, load_network
from tolmach.ml.inference.conversion import convert
from tolmach.ml.training.checkpoints.checkpoint import RECIPE

_USAGE = """from tolmach import load_translator

load_translator("this-archive.zip").translate({})"""


def export(checkpoint: ModelCheckpoint, title: str, history: Mapping[str, object], archive: Path) -> None:
    """Write the model to a zip archive that can be imported or loaded elsewhere.

    `history` is what the service knows of the model beyond its checkpoint, by the heading that it gets in the card.
    """
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        folder = checkpoint.copy_for_serving(Path(scratch, "model")).folder
        if checkpoint.any_config.runs_on_ctranslate2:
            converted = folder / "ctranslate2"
            converted.mkdir()
            convert(load_network(checkpoint), checkpoint.tokenizer(), converted, "int8", checkpoint.shortlist())
        (folder / "README.md").write_text(_model_card(checkpoint, title, history), encoding="utf-8")
        with zipfile.ZipFile(archive, "w") as packed:  # not compressed, because weights hardly shrink
            for path in sorted(folder.rglob("*")):
                packed.write(path, path.relative_to(folder))


def _model_card(checkpoint: ModelCheckpoint, title: str, history: Mapping[str, object]) -> str:
    """Return the archive's README: what the model does, how to use it, its scores, its history and its recipe."""
    signature = checkpoint.signature()
    blocks = {"Use": _usage(signature)}
    if checkpoint.any_config.runs_on_ctranslate2:
        is_multilingual = checkpoint.config.multilingual is not None
        if usage := checkpoint.family.ctranslate2_usage(checkpoint.tokenizer(), is_multilingual):
            blocks["Use without Tolmach"] = usage

    scores_heading = "Scores on the validation data"
    if signature.translates:
        if checkpoint.config.hardened:
            scores_heading += " (means of clean and attacked)"
        scores_heading += ", of greedy translations"
    blocks[scores_heading] = _as_yaml(checkpoint.metadata().model_dump(exclude_defaults=True))
    blocks |= {heading: _as_yaml(facts) for heading, facts in history.items() if facts}
    blocks["Recipe"] = _as_yaml(json.loads(checkpoint.verified(RECIPE).read_bytes(), object_hook=_without_nulls))

    # Indented, because no text can end such a block, as it can a fenced one.
    sections = [f"## {heading}\n\n{textwrap.indent(block.rstrip(), '    ')}\n" for heading, block in blocks.items()]
    return "\n".join([f"# {title}\n\n{_purpose(signature)}.\n", *sections])


def _purpose(signature: ModelSignature) -> str:
    if signature.translates:
        return f"Translates {signature}"
    if signature.modality == "text":
        return f"A language model of {signature.languages.target}"
    return "A model of images"


def _usage(signature: ModelSignature) -> str:
    """Return how to use the archive with Tolmach. For a translation model, that is a Python example."""
    if not signature.translates:
        return "Submit an `import` job with this archive as its `file`."
    arguments = ['["..."]']
    if len(signature.directions) > 1:
        first = signature.directions[0]
        arguments.append(f'source="{first.source}", target="{first.target}"')
    if signature.fields:
        arguments.append(f"fields=[{dict.fromkeys(signature.fields, '...')}]")
    return _USAGE.format(", ".join(arguments))


def _as_yaml(facts: object) -> str:
    return yaml.safe_dump(facts, sort_keys=False, allow_unicode=True)


def _without_nulls(mapping: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in mapping.items() if value is not None}

"""A model as one archive: its checkpoint, its CTranslate2 form if it has one, and a card that describes it."""

import tempfile
import textwrap
import zipfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.inference.conversion import convert
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint, copy_for_serving
from tolmach.ml.training.checkpoints.weights import load_model

_USE = """from tolmach import load_translator

load_translator("this-archive.zip").translate({})"""

_WITHOUT_TOLMACH = """import ctranslate2, sentencepiece

pieces = sentencepiece.SentencePieceProcessor("tokenizer.model")
source = [*pieces.encode("...", out_type=str), "</s>"]
(result,) = ctranslate2.Translator("ctranslate2").translate_batch([source], beam_size=5)
pieces.decode(result.hypotheses[0])"""

_PRETRAINED = """ctranslate2/ is used as CTranslate2 documents it for this architecture. tokenizer.model is a zip
archive of the Hugging Face tokenizer, and its tolmach.json has the ids that go before each source and each target."""


def export(checkpoint: Checkpoint, title: str, history: Mapping[str, object], archive: Path) -> None:
    """`history` is what the service knows beyond the checkpoint, by heading."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        folder = copy_for_serving(checkpoint, Path(scratch, "model")).folder
        if not checkpoint.of_images and checkpoint.recipe().runs_on_ctranslate2:
            (converted := folder / "ctranslate2").mkdir()
            convert(load_model(checkpoint), checkpoint.tokenizer(), converted, "int8", checkpoint.shortlist())
        (folder / "README.md").write_text(_card(checkpoint, title, history), encoding="utf-8")
        with zipfile.ZipFile(archive, "w") as packed:  # stored, because weights hardly compress
            for path in sorted(folder.rglob("*")):
                packed.write(path, path.relative_to(folder))


def _card(checkpoint: Checkpoint, title: str, history: Mapping[str, object]) -> str:
    recipe, scope = checkpoint.image_recipe() if checkpoint.of_images else checkpoint.recipe(), checkpoint.scope()
    scored = "the validation data"
    if getattr(recipe, "harden", None):
        scored += " (means of clean and attacked)"
    if scope.translates:
        scored += ", of greedy translations"
    sections = {
        f"Scores on {scored}": checkpoint.metadata().model_dump(exclude_defaults=True),
        **{heading: facts for heading, facts in history.items() if facts},
        "Recipe": recipe.model_dump(exclude_none=True),
    }
    blocks = {"Use": _use(scope)}
    if recipe.model.family == "pretrained":
        blocks["Use without Tolmach"] = _PRETRAINED
    elif not checkpoint.of_images and _is_plain(checkpoint):
        blocks["Use without Tolmach"] = _WITHOUT_TOLMACH
    blocks |= {
        heading: yaml.safe_dump(facts, sort_keys=False, allow_unicode=True) for heading, facts in sections.items()
    }
    # Indented, because no text can end such a block, as it can a fenced one.
    parts = [f"## {heading}\n\n{textwrap.indent(block.rstrip(), '    ')}\n" for heading, block in blocks.items()]
    purpose = f"Translates {scope}" if scope.translates else f"A language model of {scope.languages.target}"
    return "\n".join([f"# {title}\n\n{'A model of images' if checkpoint.of_images else purpose}.\n", *parts])


def _is_plain(checkpoint: Checkpoint) -> bool:
    """Whether CTranslate2 and one SentencePiece model are all that it needs."""
    recipe = checkpoint.recipe()
    return recipe.runs_on_ctranslate2 and bool(checkpoint.tokenizer().placeholder_ids) and not recipe.multilingual


def _use(scope: ModelSignature) -> str:
    if not scope.translates:
        return "Submit an `import` job with this archive as its `file`."
    first, arguments = scope.directions[0], ['["..."]']
    if scope.directions[1:]:
        arguments.append(f'source="{first.source}", target="{first.target}"')
    if scope.fields:
        arguments.append(f"fields=[{dict.fromkeys(scope.fields, '...')}]")
    return _USE.format(", ".join(arguments))

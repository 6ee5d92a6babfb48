"""The corpora and the glossary of `tolmach run`, which are files."""

import glob
import itertools
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from tolmach.cli.corpora import report_notes
from tolmach.cli.output import tell
from tolmach.cli.run_folder import BaseCorpora, corpus_digest, digests_of_run
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.language_tags import closest
from tolmach.ml.core.settings import Language
from tolmach.ml.core.signature import MULTIPLE_LANGUAGES
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.glossaries import read_glossary
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.families.checkpoint import ModelCheckpoint
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe, check_test
from tolmach.ml.tasks.parsing import load_document, read_recipe
from tolmach.ml.tasks.plan import StoredGlossary
from tolmach.ml.tasks.table import Recipe
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe
from tolmach.ml.training.checkpoints.archive import checkpoint_folder


class _Beside(ImportOptions):
    """What PATH.options.yaml may say of a corpus."""

    source_language: Language | None = None
    target_language: Language | None = None


def file_endings(recipe: Recipe) -> LanguagePair:
    """The recipe's languages, or else those of the model that it tunes, attacks or evaluates. Empty if left open."""
    if recipe.kind not in {"train", "tune", "attack", "evaluate"}:
        raise InputError(f"A job of the kind {recipe.kind!r} needs a service. Start one with `tolmach up`.")
    if isinstance(recipe, ImageRecipe):
        return NO_LANGUAGES
    if getattr(recipe, "gate", None):
        raise InputError("A gate needs a service, which knows what is served. Leave it out, or start `tolmach up`.")
    if isinstance(recipe, TrainingRecipe) and recipe.data.source_language and recipe.data.target_language:
        return LanguagePair(source=recipe.data.source_language, target=recipe.data.target_language)
    if isinstance(recipe, TrainRecipe):
        given = LanguagePair(source=recipe.data.source_language or "", target=recipe.data.target_language or "")
        if not recipe.family.translates and given.target:
            return given.reversed()
        # A file can name its own languages, and so can its options.
        if all(Path(name).is_file() or _options(name).source_language for name in recipe.named_corpora().values()):
            return given
        if recipe.multilingual:
            raise InputError("Give each corpus its source_language and target_language, in PATH.options.yaml.")
        wanted = "data.source_language and " * recipe.family.translates + "data.target_language"
        raise InputError(f"Give the recipe {wanted}: the endings of its files.")
    if (model := next(iter(recipe.named_models().values()), None)) is None:
        raise InputError("Name at least one checkpoint in models, whose languages are the endings of the files.")
    return _endings_of(ModelCheckpoint(checkpoint_folder(Path(model))))


def _endings_of(model: ModelCheckpoint) -> LanguagePair:
    own = model.manifest.languages
    if not own.source:  # a language model's text is monolingual
        return own.reversed()
    return LanguagePair(**{side: "" if tag == MULTIPLE_LANGUAGES else tag for side, tag in own})


def import_corpora(recipe: Recipe, languages: LanguagePair, folder: Path) -> dict[str, Path]:
    folders = {}
    for number, name in enumerate(dict.fromkeys(recipe.named_corpora().values())):
        folders[name] = folder / str(number)
        corpus, report = _import(name, languages, folders[name])
        references = f", with up to {most} references" if (most := corpus.manifest.references) > 1 else ""
        tell(
            " ".join(
                [
                    f"{name}: {len(corpus):,} {'images' if report.images else 'pairs'}{references}.",
                    *report_notes(report.model_dump()),
                ]
            )
        )
    return folders


def import_base_corpora(recipe: Recipe, own: dict[str, Path], folder: Path) -> BaseCorpora:
    """Return the corpora of a tuning's base, as far as its run's files are still there and unchanged."""
    if not isinstance(recipe, TuneRecipe):
        return BaseCorpora()
    base = ModelCheckpoint(checkpoint_folder(Path(recipe.base)))
    origin, digests = read_recipe(base), digests_of_run(base.folder)
    if not digests or not isinstance(origin, TrainingRecipe):
        return BaseCorpora()
    train, valid = [use.corpus for use in origin.learned_corpora()], list(origin.data.valid_corpora().values())
    folders: dict[str, Path] = {}
    for number, name in enumerate(dict.fromkeys([*(train if recipe.tuning.replay != 0 else []), *valid])):
        with suppress(InputError):
            imported = own.get(name) or _import(name, _endings_of(base), folder / f"base-{number}")[0].folder
            if corpus_digest(imported) in digests:
                folders[name] = imported
        if name not in folders:
            tell(f"{name}, a corpus of the base, is missing or has changed, so the tuning does without it.")
    return BaseCorpora(
        recipe.base,
        train={name: folders[name] for name in train if name in folders},
        valid={name: folders[name] for name in valid if name in folders},
    )


def _import(name: str, languages: LanguagePair, folder: Path) -> tuple[Corpus, ImportReport]:
    from tolmach.store.settings import ServiceSettings
    from tolmach.workers.imports import import_limits

    options = _options(name)
    own = LanguagePair(
        source=options.source_language or languages.source, target=options.target_language or languages.target
    )
    return import_corpus(_files(name, own), own, folder, import_limits(ServiceSettings.from_environment()), options)


def read_glossaries(recipe: Recipe, corpora: dict[str, Path]) -> dict[str, StoredGlossary]:
    """Read an evaluation's glossary from the file that it names, as `tolmach glossaries add` would."""
    if not isinstance(recipe, EvaluateRecipe) or recipe.glossary is None:
        return {}
    file = Path(recipe.glossary)
    if not file.is_file():
        raise InputError(f"There is no file {file}. Without a service, 'glossary' is the path of a file.")
    scopes = {
        name: ModelCheckpoint(checkpoint_folder(Path(name))).signature() for name in recipe.translators().values()
    }
    direction = check_test(recipe.data.test, Corpus(corpora[recipe.data.test]).manifest, scopes)
    terms, warnings = read_glossary(file.read_bytes(), file.name, direction)
    for warning in warnings:
        tell(warning)
    return {recipe.glossary: StoredGlossary(name=file.name, entries=list(terms.items()))}


def _files(path: str, languages: LanguagePair) -> list[TextFile]:
    """The file itself, or PATH.SOURCE and PATH.TARGET with further references in PATH.TARGET.2 and so on."""
    languages = LanguagePair(**{side: _ending(path, tag) for side, tag in languages})
    if Path(path).is_file() and not _find(f"{path}.{languages.source}"):
        return [TextFile(Path(path), path)]
    files = []
    for name in (f"{path}.{tag}" for tag in (languages.source, languages.target) if tag or not languages.source):
        if (file := _find(name)) is None:
            raise InputError(
                f"Found neither {name} nor a file {path}. Name a corpus by its file, or line-aligned files by their "
                "path without the language."
            )
        files.append(file)
    for number in itertools.count(2):
        if (file := _find(f"{path}.{languages.target}.{number}")) is None:
            break
        files.append(file)
    return files


def _ending(path: str, language: str) -> str:
    """Return the ending that the file of a language has: `de` for `de-DE`, unless one is closer."""
    stem = Path(path)
    names = (file.name.removeprefix(f"{stem.name}.") for file in stem.parent.glob(f"{glob.escape(stem.name)}.*"))
    endings = closest(language, {name.partition(".")[0] for name in names})
    return endings[0] if len(endings) == 1 else language


def _find(name: str) -> TextFile | None:
    names = (f"{name}{kind}{packing}" for kind in ("", ".sgm") for packing in ("", ".gz", ".bz2", ".xz"))
    return next((TextFile(Path(found), found) for found in names if Path(found).is_file()), None)


def _options(path: str) -> _Beside:
    if not (file := Path(f"{path}.options.yaml")).is_file():
        return _Beside()
    try:
        return _Beside.model_validate(load_document(file.read_bytes()) or {})
    except InputError as error:
        raise InputError(f"In {file}: {error}") from None
    except ValidationError as error:
        raise InputError(f"In {file}: {FieldErrors(error.errors())}") from None

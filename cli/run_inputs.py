"""The corpora, the glossaries and the memories of `tolmach run`, which are files."""

import glob
import itertools
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from tolmach.cli.corpora import report_notes
from tolmach.cli.output import tell
from tolmach.cli.run_folder import BaseCorpora, checkpoint_folders, digests_of_run
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.language_pair import NO_LANGUAGES, LanguagePair
from tolmach.ml.core.language_tags import closest
from tolmach.ml.core.settings import Language
from tolmach.ml.core.signature import MULTIPLE_LANGUAGES
from tolmach.ml.data.corpora.corpus import Corpus, corpus_digest
from tolmach.ml.data.corpora.glossaries import read_glossary
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.corpora.options import ImportOptions, ReadingOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.memories import MemorySnapshot, read_memory_files
from tolmach.ml.tasks.parsing import load_document
from tolmach.ml.tasks.plan import StoredGlossary
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import get_task
from tolmach.ml.training.checkpoints.archive import checkpoint_folder
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint


class _CorpusOptions(ImportOptions):
    """What PATH.options.yaml may say of the corpus at PATH."""

    source_language: Language | None = None
    target_language: Language | None = None

    def languages_or(self, default: LanguagePair) -> LanguagePair:
        """Return the languages that these options give, with the default's for a side that they leave out."""
        return LanguagePair(
            source=self.source_language or default.source, target=self.target_language or default.target
        )


def file_endings(recipe: JobRecipe) -> LanguagePair:
    """Return the languages that are the endings of the recipe's files. A side is empty if each corpus gives its own."""
    languages = get_task(recipe.kind).file_languages(recipe, _names_its_languages)
    if languages is not None:
        return languages
    first_model = next(iter(recipe.named_models().values()), None)
    return _endings_of_model(checkpoint_folder(Path(first_model))) if first_model else NO_LANGUAGES


def import_corpora(recipe: JobRecipe, languages: LanguagePair, folder: Path) -> dict[str, Path]:
    """Import each of the recipe's corpora into a subfolder, and say what it holds. Return the subfolders by name."""
    folders = {}
    for number, name in enumerate(dict.fromkeys(recipe.named_corpora().values())):
        folders[name] = folder / str(number)
        corpus, report = _import_corpus(name, languages, folders[name])
        size = f"{len(corpus):,} {'images' if report.images else 'pairs'}"
        if corpus.manifest.references > 1:
            size += f", with up to {corpus.manifest.references} references"
        tell(" ".join([f"{name}: {size}.", *report_notes(report.model_dump())]))
    return folders


def import_base_corpora(recipe: JobRecipe, imported: dict[str, Path], folder: Path) -> BaseCorpora:
    """Import the corpora of the recipe's base, as far as the files of its run are still there and unchanged.

    `imported` has the recipe's own corpora, which need not be imported again.
    """
    base = next(iter(recipe.used_for("base")), None)
    if base is None:
        return BaseCorpora()
    checkpoint = checkpoint_folder(Path(base))
    train, valid = get_task(recipe.kind).base_corpora(recipe, checkpoint)
    digests = digests_of_run(checkpoint)
    if not digests:
        return BaseCorpora()

    endings = _endings_of_model(checkpoint)
    folders: dict[str, Path] = {}
    for number, name in enumerate(dict.fromkeys([*train, *valid])):
        with suppress(InputError):
            corpus_folder = imported.get(name) or _import_corpus(name, endings, folder / f"base-{number}")[0].folder
            if corpus_digest(corpus_folder) in digests:
                folders[name] = corpus_folder
        if name not in folders:
            tell(f"{name}, a corpus of the base, is missing or has changed, so the tuning does without it.")
    return BaseCorpora(
        base,
        train={name: folders[name] for name in train if name in folders},
        valid={name: folders[name] for name in valid if name in folders},
    )


def read_glossaries(recipe: JobRecipe, corpora: dict[str, Path]) -> dict[str, StoredGlossary]:
    """Read each of the recipe's glossaries from the file that it names, as `tolmach glossaries add` would."""
    glossaries = {}
    for name in recipe.named("glossary").values():
        file = Path(name)
        if not file.is_file():
            raise InputError(f"There is no file {file}. Without a service, 'glossary' is the path of a file.")
        direction = get_task(recipe.kind).glossary_languages(recipe, corpora, checkpoint_folders(recipe))
        table, warnings = read_glossary(file.read_bytes(), file.name, direction)
        for warning in warnings:
            tell(warning)
        glossaries[name] = StoredGlossary(name=file.name, tables=[table])
    return glossaries


def read_memories(recipe: JobRecipe, corpora: dict[str, Path], folder: Path) -> dict[str, MemorySnapshot]:
    """Read each of the recipe's memories from the files that it names, as a service would, into a subfolder."""
    snapshots = {}
    for number, path in enumerate(recipe.named("memory").values()):
        direction = get_task(recipe.kind).glossary_languages(recipe, corpora, checkpoint_folders(recipe))
        options = _read_options(path)
        languages = options.languages_or(direction)
        if not languages.fits(direction):
            raise InputError(f"The memory {path} is {languages}, but the translation is {direction}. Name another.")
        reading = ReadingOptions(**options.model_dump(include=set(ReadingOptions.model_fields)))
        entries = read_memory_files(_corpus_files(path, languages), languages, _limits(), reading)
        snapshots[path] = MemorySnapshot(name=Path(path).name, folder=folder / f"memory-{number}")
        snapshots[path].write(entries)
        tell(f"{path}: {len(entries):,} entries.")
    return snapshots


def _names_its_languages(path: str) -> bool:
    """Return whether a corpus is one file, which can name its own languages, or has options that name them."""
    return Path(path).is_file() or _read_options(path).source_language is not None


def _endings_of_model(checkpoint: Path) -> LanguagePair:
    """Return the endings that the files of a model's corpora have. A side with several languages has none."""
    languages = Checkpoint(checkpoint).manifest.languages
    if not languages.source:  # a language model's text is monolingual, and so has only a source
        return languages.reversed()
    return LanguagePair(**{side: "" if tag == MULTIPLE_LANGUAGES else tag for side, tag in languages})


def _import_corpus(path: str, default_languages: LanguagePair, folder: Path) -> tuple[Corpus, ImportReport]:
    """Import the corpus at this path into a folder, within the limits that a service would have."""
    options = _read_options(path)
    languages = options.languages_or(default_languages)
    return import_corpus(_corpus_files(path, languages), languages, folder, _limits(), options)


def _limits() -> FileLimits:
    """Return the limits that a service would set on a file."""
    from tolmach.store.settings import ServiceSettings
    from tolmach.workers.imports import import_limits

    return import_limits(ServiceSettings.from_environment())


def _corpus_files(path: str, languages: LanguagePair) -> list[TextFile]:
    """Return the file itself, or PATH.SOURCE and PATH.TARGET with further references in PATH.TARGET.2 and so on."""
    source, target = _closest_ending(path, languages.source), _closest_ending(path, languages.target)
    if Path(path).is_file() and not _find_file(f"{path}.{source}"):
        return [TextFile(Path(path), path)]

    is_monolingual = source and not target
    files = []
    for ending in [source] if is_monolingual else [source, target]:
        file = _find_file(f"{path}.{ending}")
        if file is None:
            raise InputError(
                f"Found neither {path}.{ending} nor a file {path}. Name a corpus by its file, or line-aligned files by "
                "their path without the language."
            )
        files.append(file)
    for number in itertools.count(2):
        file = _find_file(f"{path}.{target}.{number}")
        if file is None:
            break
        files.append(file)
    return files


def _closest_ending(path: str, language: str) -> str:
    """Return the ending that the file of a language has: `de` for `de-DE`, unless one is closer."""
    stem = Path(path)
    suffixes = (file.name.removeprefix(f"{stem.name}.") for file in stem.parent.glob(f"{glob.escape(stem.name)}.*"))
    endings = closest(language, {suffix.partition(".")[0] for suffix in suffixes})
    return endings[0] if len(endings) == 1 else language


def _find_file(name: str) -> TextFile | None:
    """Return the file of this name, which may also be SGML and may be compressed, or None if there is none."""
    for format_suffix, compression_suffix in itertools.product(("", ".sgm"), ("", ".gz", ".bz2", ".xz")):
        path = f"{name}{format_suffix}{compression_suffix}"
        if Path(path).is_file():
            return TextFile(Path(path), path)
    return None


def _read_options(path: str) -> _CorpusOptions:
    """Return the options in PATH.options.yaml, or the defaults if there is no such file."""
    file = Path(f"{path}.options.yaml")
    if not file.is_file():
        return _CorpusOptions()
    try:
        return _CorpusOptions.model_validate(load_document(file.read_bytes()) or {})
    except InputError as error:
        raise InputError(f"In {file}: {error}") from None
    except ValidationError as error:
        raise InputError(f"In {file}: {FieldErrors(error.errors())}") from None

"""A document's way through the pipeline, as the service takes it."""

import shutil
import subprocess
from pathlib import Path

from tests.ml.translation.models import shouting
from tests.support.needs import need
from tolmach.ml.translation.documents.document import batch_units, translate_units
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.languages import require_languages

CASES = Path(__file__).parent / "cases"


def translate(name, content, model=None, check_languages=True, **options):
    pipeline = (model or shouting()).pipeline
    languages = pipeline.languages
    document = open_document(name, content if isinstance(content, bytes) else content.encode())
    if check_languages:
        require_languages(document, document.source_texts(), languages)
    options, translations = document.options.model_copy(update=options), []
    for units in batch_units(document.units(languages)):
        translations += translate_units(
            units, options, languages, lambda texts, syntaxes: pipeline.translate(texts, options, syntaxes=syntaxes)
        )
    return document.write(translations, languages)


def translated_text(name, content, model=None, **options):
    return translate(name, content, model, **options).content.decode()


def case(name):
    return name, (CASES / name).read_bytes()


def msgfmt_errors(content):
    """Return what gettext's own check says of a catalogue, or nothing if that passes."""
    command = [need(shutil.which("msgfmt"), "gettext"), "--check", "--use-fuzzy", "--output-file=-", "-"]
    run = subprocess.run(command, input=content, capture_output=True, check=False)
    return run.stderr.decode(errors="replace") if run.returncode else ""

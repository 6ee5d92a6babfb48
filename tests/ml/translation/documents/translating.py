"""A document's way through the pipeline, as the service takes it."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tests.ml.translation.models import shouting
from tests.support.needs import need
from tolmach.ml.translation.documents.document import batch_units, translate_units
from tolmach.ml.translation.documents.edits import checked_target
from tolmach.ml.translation.documents.formats import open_document
from tolmach.ml.translation.documents.languages import require_languages
from tolmach.ml.translation.documents.segments import segments_of, write_revised

CASES = Path(__file__).parent / "cases"


def translate(name, content, model=None, check_languages=True, memory=None, **options):
    return Translated(name, content, model, check_languages, memory, **options).written


class Translated:
    """A translated file, whose segments can be reviewed."""

    def __init__(self, name, content, model=None, check_languages=True, memory=None, **options):
        self.pipeline = (model or shouting()).pipeline
        self.languages = self.pipeline.languages
        self._file = name, content if isinstance(content, bytes) else content.encode()
        self.document = open_document(*self._file)
        if check_languages:
            require_languages(self.document, self.document.source_texts(), self.languages)
        self.options = self.document.options.model_copy(update=options)
        self._units, self._translations = self.document.units(self.languages), []
        for units in batch_units(self._units):
            self._translations += translate_units(units, self.options, self.languages, self.translator(memory), memory)
        self.written = self.document.write(self._translations, self.languages)

    def translator(self, memory):
        return lambda texts, syntaxes: self.pipeline.translate(texts, self.options, syntaxes=syntaxes, memory=memory)

    @cached_property
    def segments(self):
        return list(segments_of(self.document, self._units, self._translations))

    def review(self, number, target=None, force=False):
        """Accept or edit a segment, and return it."""
        segment = self.segments[number - 1]
        checked = checked_target(
            segment, segment.target if target is None else target, self.options, self.languages, force
        )
        provenance = segment.provenance._replace(state="accepted" if checked == segment.target else "edited")
        self.segments[number - 1] = replace(segment, target=checked, provenance=provenance, warnings=())
        return self.segments[number - 1]

    def text(self):
        """Return the file as it is now."""
        first_texts = [translation.text for translation in self._translations]
        return write_revised(open_document(*self._file), self.languages, first_texts, self.segments).decode()


def translated_text(name, content, model=None, **options):
    return translate(name, content, model, **options).content.decode()


def without_origins(text):
    """Return a PO or XLIFF file without what says its translations' origins and scores."""
    candidates = r"\s*<alt-trans .*?</alt-trans>|<mtc:matches .*?</mtc:matches>| id=\"tolmach-\d\""
    return re.sub(rf"# Tolmach: (?:msgstr\S+ )?origin=[^\n]*\n|{candidates}", "", text, flags=re.DOTALL)


def case(name):
    return name, (CASES / name).read_bytes()


def msgfmt_errors(content):
    """Return what gettext's own check says of a catalogue, or nothing if that passes."""
    command = [need(shutil.which("msgfmt"), "gettext"), "--check", "--use-fuzzy", "--output-file=-", "-"]
    run = subprocess.run(command, input=content, capture_output=True, check=False)
    return run.stderr.decode(errors="replace") if run.returncode else ""

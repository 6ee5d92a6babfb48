import itertools
from dataclasses import dataclass

import pytest

from tests.support.needs import exchange_files
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.corpora.report import ImportReport
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile


@dataclass
class Imported:
    corpus: Corpus
    report: ImportReport

    @property
    def pairs(self):
        return [(example.source, *example.references) for example in self.corpus]

    @property
    def languages(self):
        return str(self.corpus.languages)


@pytest.fixture(scope="session")
def add(tmp_path_factory):
    """Return a function that imports files, from their contents by name. `languages` is as "de en" or ""."""
    root, numbers = tmp_path_factory.mktemp("imports"), itertools.count()

    def run(files, languages="de en", limits=None, **options):
        (folder := root / str(next(numbers))).mkdir()
        uploads = [TextFile(folder / str(n), name) for n, name in enumerate(files)]
        for upload, content in zip(uploads, files.values(), strict=True):
            upload.path.write_bytes(content.encode() if isinstance(content, str) else content)
        source, target, *_ = [*languages.split(), "", ""]
        requested = LanguagePair(source=source, target=target)
        return Imported(
            *import_corpus(uploads, requested, folder / "corpus", FileLimits(**limits or {}), ImportOptions(**options))
        )

    return run


@pytest.fixture(scope="session")
def data():
    return exchange_files().parent

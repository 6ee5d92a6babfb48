"""What the fuzzer calls. A target may refuse its input as the product does; any other exception is a fault.

An input is one byte that chooses a form, then the contents of that form's files with `APART` between them. Forms that
are archives are packed here, because no mutation of a packed file would get past its checksums.
"""

import gzip
import io
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from lxml import etree

from tests.ml.data import sample_files
from tests.ml.translation.documents.translating import translate
from tests.ml.translation.models import Wild
from tests.support import shapes
from tests.support.service import ROOT
from tolmach.api.protocols.deepl import glossary_entries
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora import glossaries
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.corpora.options import ImportOptions
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.training.checkpoints import archive
from tolmach.ml.translation.documents.formats import open_document
from tolmach.store.backups import restore
from tolmach.store.errors import SetupError
from tolmach.store.installation import Store
from tolmach.store.settings import ServiceSettings

APART = b"\n=-=-=\n"


@dataclass
class Form:
    """One shape of input: the names of its files with their first contents, and how they are packed and read."""

    seed: dict  # contents by name
    packed_as: str | None = None
    options: dict = field(default_factory=dict)


@dataclass
class Target:
    """A reader of the product, with the forms of input that it is fuzzed with."""

    read: Callable
    forms: list[Form]

    def seeds(self):
        for number, form in enumerate(self.forms):
            contents = (content.encode() if isinstance(content, str) else content for content in form.seed.values())
            yield bytes([number]) + APART.join(contents)

    def __call__(self, data):
        """Read one input of the fuzzer, and return whether it was accepted."""
        form = self.forms[data[0] % len(self.forms) if data else 0]
        contents = dict(zip(form.seed, data[1:].split(APART), strict=False))
        with suppress(InputError, SetupError):
            self.read({form.packed_as: sample_files.zipped(contents)} if form.packed_as else contents, **form.options)
            return True
        return False


def read_corpus(contents, languages=("de", "en"), **options):
    with TemporaryDirectory() as folder:
        uploads = [TextFile(Path(folder, str(number)), name) for number, name in enumerate(contents)]
        for upload, content in zip(uploads, contents.values(), strict=True):
            upload.path.write_bytes(content)
        sides = LanguagePair(source=languages[0], target=languages[1])
        corpus, report = import_corpus(uploads, sides, Path(folder, "corpus"), FileLimits(), ImportOptions(**options))
        assert len(list(corpus)) == len(corpus) > 0
        report.model_dump_json()  # as it goes into the database


def read_document(contents):
    ((name, content),) = contents.items()
    written = translate(name, content, Wild(len(content), reserved=False), check_languages=False).content
    if name.endswith((".po", ".xlf")):
        try:
            open_document(name, written)
        except InputError as error:
            raise AssertionError("What was written cannot be read.") from error


def read_prose(contents, **options):
    text = contents["text"].decode(errors="ignore").replace("\0", "")  # as a request would have been checked
    (translation,) = Wild(len(text), reserved=len(text) % 2 == 0)(text, glossary={"dog": "<Köter>"}, **options)
    translation.text.encode()
    if options.get("format") == "xml" and _is_well_formed(text):
        assert _is_well_formed(translation.text)


def _is_well_formed(text):
    with suppress(etree.XMLSyntaxError):
        return etree.fromstring(f"<_>{text}</_>") is not None
    return False


def read_recipe(contents):
    recipe = parse_recipe(contents["recipe"])
    stored = json.dumps(recipe.model_dump(mode="json", exclude_unset=True), ensure_ascii=False, allow_nan=False)
    assert type(recipe).model_validate_json(stored.encode()) == recipe  # as a worker reads it


def read_glossary(contents, form=None):
    if form:
        table = glossary_entries.read_terms(contents["table"].decode(errors="ignore"), ("de", "en"), form)
    else:
        with suppress(InputError):
            assert glossaries.read_multilingual_glossary(contents["table"], "table").table.rows
        table = glossaries.read_glossary(contents["table"], "table", LanguagePair(source="de", target="en")).table
    assert all(all(row.terms) or row.forbidden for row in table.rows)


def read_archive(contents):
    ((name, content),) = contents.items()
    with TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        try:
            if name == "model.zip":
                archive.unpack(path, name, Path(folder, "a", "out"))
            else:
                restore.unpack(Store(ServiceSettings(home=Path(folder, "a", "home"))), path, Path(folder, "a", "out"))
        finally:
            assert {entry.name for entry in Path(folder).iterdir()} <= {name, "a"}
            assert {entry.name for entry in Path(folder).glob("a/*")} <= {"out", "home"}


def _members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


_TEXTS = sample_files.in_every_text_format(sample_files.PAIRS)
_WORKBOOK = sample_files.workbook(pairs=[("de", "en"), *sample_files.PAIRS, (1.5, "=A1")])
_DETECTED = {"languages": ("", "")}
_INLINE = 'go <g id="1">now</g> <bpt id="2">&lt;b&gt;</bpt>fast<ept id="2">&lt;/b&gt;</ept> <ph id="3">br</ph> &amp; %s'
_XLIFF_2 = (
    '<xliff version="2.0" srcLang="de" trgLang="en"><file><unit translate="yes"><segment state="initial">'
    '<source>go <pc id="1">now</pc><cp hex="0001"/> <mrk translate="no">me</mrk></source><target>{}</target>'
    "</segment></unit></file></xliff>"
)
_PLURALS = sample_files.po(
    '#, fuzzy\nmsgctxt "a"\nmsgid "go %(n)d\\n\\033[1m"\nmsgstr ""\n\n'
    'msgid "one"\nmsgid_plural "%d more"\nmsgstr[0] "eins"\nmsgstr[1] ""\n\n#~ msgid "gone"\n#~ msgstr ""\n',
    more='"Plural-Forms: nplurals=2; plural=n != 1;\\n"\n',
)
_PAGE = (
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>A dog</title><script>a < b</script><ul><li>One. '
    '<a href="x">my <b>good</b> dog</a> &amp; <span translate=no>{name}</span><br><!-- c --><li>H<sub>2</sub>O</ul>'
)
_SENTENCES = (
    "Dr. Ana sent %1$s to ana@example.org. See https://example.com/a_(b)!\n\n“The dog” has {{n}} 😀 <b>猫</b>。"
)
_XML = '<?xml version="1.0"?><r><a n="1">one <b>dog</b>.</a> <k>x</k><![CDATA[a < b]]> &#160;<?p i?><!-- c --></r>'
_MARKDOWN = (
    '# A *good* dog\n\n> 1. See [my **dog**](a.md "Its page") and `code`,\n>    ![a cat][c].\n\n'
    "| A dog | 100 |\n|---|--:|\n| ~~One~~ | <b>Two</b> |\n\n```sh\nls\n```\n\n- [x] Done[^1]\n\n[c]: c.png\n"
)
_ICU = "{who, select, me {I have} other {It''s got}} {n, plural, offset:1 =0 {no dog} one {# dog} other {# '{'dogs}}."
_MESSAGE = (
    "USAGE: dog [--force] <file>...\n  -v, --verbose  _Print %d of %s at 7 pm,\n                 for $1,200.50\\n"
)
_PICTURES = {
    "a/1.png": shapes.file_of(shapes.images(1)[0][0]),
    "b/2.jpg": shapes.file_of(shapes.images(1)[0][0], "JPEG"),
}
_MODEL = {f"best/{name}": "x" for name in archive.NEEDED} | {"../up": "x"}
_BACKUP = {"backup.json": '{"format_version": 1}', "tolmach.db": "x", "artifacts/a": "x", "../../up": "x", "/up": "x"}

TARGETS = {
    "tables": Target(
        read_corpus,
        [
            *(Form(_TEXTS[name]) for name in ("text", "tsv", "csv", "jsonl")),
            Form({"a.txt": _TEXTS["csv"]["a.csv"].replace(",", ";").encode("cp1252")}, options=_DETECTED),
            Form({"a.txt": _TEXTS["tsv"]["a.tsv"].encode("utf-16")}, options=_DETECTED),
            Form({"a.tsv": "go\twent\tV;PST\n"}, options={"fields": {"tags": 3}}),
            Form({"a.jsonl": '{"translation": {"de": "ja", "en": ["yes", "aye"]}}\n'}),
            Form({"a.tsv.gz": gzip.compress(_TEXTS["tsv"]["a.tsv"].encode(), mtime=0)}),
            Form({"a.zip": sample_files.zipped(_TEXTS["text"])}),
            Form(_members(_WORKBOOK), "a.xlsx"),
        ],
    ),
    "exchange": Target(
        read_corpus,
        [
            *(Form(_TEXTS[name]) for name in ("tmx", "xliff", "po", "sgm", "wmt_xml")),
            *(Form(_TEXTS[name], options=_DETECTED) for name in ("tmx", "sgm", "wmt_xml")),
            Form({"a.xlf": sample_files.xliff(("de", "en", sample_files.trans_unit(_INLINE, _INLINE)))}),
            Form({"a.xlf": _XLIFF_2.format("los").replace("initial", "final")}),
            Form({"a.po": _PLURALS}),
        ],
    ),
    "images": Target(
        read_corpus,
        [
            Form({"a.npz": shapes.corpus(2, side=2)}, options=_DETECTED),
            Form(_members(shapes.corpus(2, side=2)), "a.npz", _DETECTED),
            Form({"a.zip": shapes.zipped(_PICTURES)}, options=_DETECTED),
            Form(_PICTURES, "a.zip", _DETECTED | {"resize": "4"}),
        ],
    ),
    "documents": Target(
        read_document,
        [
            Form({"a.txt": _SENTENCES}),
            Form({"a.html": _PAGE}),
            Form({"a.po": _PLURALS}),
            Form({"a.xlf": sample_files.xliff(("en", "de", sample_files.trans_unit(_INLINE, "")))}),
            Form({"a.xlf": _XLIFF_2.format("")}),
            Form({"a.md": _MARKDOWN}),
        ],
    ),
    "prose": Target(
        read_prose,
        [
            Form({"text": _SENTENCES}, options={"alignments": True}),
            Form({"text": _PAGE}, options={"format": "html", "n_best": 2}),
            Form({"text": _XML}, options={"format": "xml", "ignore_tags": ["k"]}),
            Form({"text": _INLINE}, options={"format": "xml", "split": "none"}),
            Form({"text": _MARKDOWN}, options={"format": "markdown"}),
            Form({"text": _ICU}, options={"n_best": 2}),
            Form({"text": _MESSAGE}),
        ],
    ),
    "recipes": Target(
        read_recipe, [Form({"recipe": path.read_bytes()}) for path in sorted(ROOT.glob("examples/*.yaml"))]
    ),
    "glossaries": Target(
        read_glossary,
        [
            Form({"table": 'sep=;\nen;de\n"a; b";c\r\n'}),
            Form({"table": "Hund\tdog\nKatze\tcat"}, options={"form": "tsv"}),
            Form({"table": 'Hund,"d""og"\n'}, options={"form": "csv"}),
        ],
    ),
    "archives": Target(
        read_archive,
        [
            Form({"model.zip": sample_files.zipped(_MODEL)}),
            Form({"backup.zip": sample_files.zipped(_BACKUP)}),
            Form(_BACKUP, "backup.zip"),
        ],
    ),
}

"""Exchange formats on the command line."""

import lzma

import pytest

from tests.ml.data.sample_files import PAIRS, in_every_text_format
from tests.support import toys
from tests.support.service import only_on
from tolmach.cli.corpora import add
from tolmach.cli.run_inputs import file_endings, import_corpora
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Corpus
from tolmach.ml.tasks.table import RECIPE


@only_on("sqlite")
def test_a_table_is_added_with_options_and_downloaded(service, tmp_path):
    (path := tmp_path / "a.csv").write_text("Key;Left;Right\nk;Hund;dog\nl;Katze;\n")
    done = service.run("corpus", "add", "by-options", path, "--source=de", "--target=en", "--columns=left,3")
    assert done.stdout.splitlines() == [
        "by-options: 1 pairs, de to en.",
        "Read as csv, utf-8, separator ';', with a header, columns Left | Right.",
        "Dropped 1 with a blank side (lines: 3).",
    ]
    assert service.run("corpus", "export", "by-options", tmp_path / "out.tmx").returncode == 0
    assert "<seg>Hund</seg>" in (tmp_path / "out.tmx").read_text()


@only_on("sqlite")
def test_each_field_has_a_flag(service, tmp_path):
    (path := tmp_path / "a.csv").write_text("Lemma,Form,Case,Number\nHahn,Hahnes,GEN,SG\n")
    flags = ["--source=de", "--target=de", "--field=number=4", "--field", "case=Case"]
    done = service.run("corpus", "add", "by-fields", path, *flags)
    assert done.stdout.endswith("columns Lemma | Form, fields number | case.\n")


@pytest.mark.parametrize(("flags", "message"), [(["tags"], "such as tags=3"), (["a=3", "a=4"], "'a' twice")])
def test_a_bad_field_is_refused_before_the_upload(flags, message):
    with pytest.raises(InputError, match=message):
        add("never", [], field=flags)


def test_run_reads_what_the_service_reads(tmp_path, monkeypatch):
    def imported(name, **languages):
        recipe = RECIPE.validate_python(toys.brief("m") | {"data": {"train": str(tmp_path / name), **languages}})
        (folder,) = import_corpora(recipe, file_endings(recipe), tmp_path / f"out-{name}").values()
        return str(Corpus(folder).languages), [example[1:3] for example in Corpus(folder)]

    formats = in_every_text_format(PAIRS)
    for name, text in (formats["tmx"] | formats["text"]).items():
        (tmp_path / f"{name}.xz").write_bytes(lzma.compress(text.encode()))
    (tmp_path / "b.tsv").write_text("".join(f"note\t{a}\t{b}\n" for a, b in PAIRS), encoding="utf-8")
    (tmp_path / "b.tsv.options.yaml").write_text("columns: [2, 3]")
    both = {"source_language": "de", "target_language": "en"}
    assert imported("a.tmx.xz") == imported("a", **both) == imported("b.tsv", **both) == ("de to en", PAIRS)
    monkeypatch.setenv("TOLMACH_MAX_XML_DEPTH", "2")
    with pytest.raises(InputError, match="more than 2 deep"):
        imported("a.tmx.xz")

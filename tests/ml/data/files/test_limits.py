import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest
from lxml import etree

from tests.ml.data.sample_files import in_every_text_format, tmx, workbook, zipped
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.files.xml import safe_xml_options

ROWS = b"a\tb\n" * 1000


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, lambda rows: zipped({"a.tsv": rows})])
def test_the_unpacked_size_is_bounded_and_damage_is_named(add, pack):
    assert len(add({"a": pack(ROWS)}, limits={"unpacked_bytes": 4000}).corpus) == 1000
    with pytest.raises(InputError, match="more than 3,999 bytes when unpacked"):
        add({"a": pack(ROWS)}, limits={"unpacked_bytes": 3999})
    with pytest.raises(InputError, match="damaged or incomplete"):
        add({"a": pack(ROWS)[:-12]})


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_before_its_lines_are_read(add):
    with pytest.raises(InputError, match="more than 200 times its size"):
        add({"a.gz": gzip.compress(b"\n" * 10**6) * 1000}, "de")


def test_a_workbook_is_bounded_too(add):
    content = workbook(Sheet=[["a", "b"]])
    with pytest.raises(InputError, match="bytes when unpacked"):
        add({"a.xlsx": content}, limits={"unpacked_bytes": len(content)})
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = members[name := "xl/worksheets/sheet1.xml"]
    for changed in (sheet[:-30], b'<!DOCTYPE a [<!ENTITY e "e">]>' + sheet):
        with pytest.raises(InputError, match="damaged workbook"):
            add({"a.xlsx": zipped(members | {name: changed})})


@pytest.mark.parametrize("format", in_every_text_format([("a", "b")]))
def test_a_text_is_bounded_in_every_format(add, format):
    with pytest.raises(InputError, match=r"[Ll]ine \d.* more than 200 characters"):
        add(in_every_text_format([("a" * 201, "b")])[format], limits={"line_characters": 200})


def test_xml_depth_is_bounded(add):
    def nested(depth):
        return {"a.tmx": tmx({"de": "<hi>" * depth + "a" + "</hi>" * depth, "en": "b"})}

    assert add(nested(5), limits={"xml_depth": 10}).pairs == [("a", "b")]
    with pytest.raises(InputError, match="more than 10 deep"):
        add(nested(6), limits={"xml_depth": 10})
    with pytest.raises(InputError, match="more than 100 deep"):
        add(nested(10_000))


def test_entities_never_reach_outside_the_file(add, tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    (dtd := tmp_path / "a.dtd").write_text('<!ENTITY e "hidden">')
    growing = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(9))
    for doctype in (
        f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]',
        f'SYSTEM "{dtd.as_uri()}"',
        f'[<!ENTITY % outer SYSTEM "{dtd.as_uri()}"> %outer;]',
        f'[<!ENTITY e9 "ha">{growing}<!ENTITY e "&e0;">]',
    ):
        content = tmx({"de": "a &e;", "en": "b"}, doctype=f"<!DOCTYPE tmx {doctype}>")
        with pytest.raises(InputError, match="Entities are read only from the file itself"):
            add({"a.tmx": content})
        with pytest.raises(etree.XMLSyntaxError):
            etree.fromstring(content.encode(), etree.XMLParser(**safe_xml_options()))
    internal = tmx({"de": "a &e;", "en": "b"}, doctype='<!DOCTYPE tmx [<!ENTITY e "own">]>')
    assert add({"a.tmx": internal}).pairs == [("a own", "b")]


def test_a_name_in_an_archive_is_never_a_path(add, tmp_path):
    (outside := tmp_path / "a.en").write_text("outside\n")
    imported = add({"a.zip": zipped({"../../escaped.de": "eins\n", str(outside): "one\n"})})
    assert (imported.pairs, outside.read_text()) == ([("eins", "one")], "outside\n")
    assert not list(tmp_path.parent.glob("escaped.de")) + list(imported.corpus.folder.parents[1].rglob("escaped.de"))


def test_other_containers_are_named(add):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.de"))
    with pytest.raises(InputError, match="a tar archive"):
        add({"a.tgz": content.getvalue()})
    assert len(add({"a.es": "a" * 255 + " gustar mucho\n"}, "es").corpus) == 1  # where tar has its mark
    with pytest.raises(InputError, match="an office document"):
        add({"a.docx": zipped({"[Content_Types].xml": "<Types/>"})})

import io
import zipfile

import pytest

from tolmach.ml.core.archives import SizeLimit, member_name, open_zip
from tolmach.ml.core.errors import InputError

LIMIT = SizeLimit(1000, "Split it.")


def zipped(members, **changes):
    """`changes` are made to each entry of the archive's directory."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text)
        for member in archive.infolist():
            for attribute, value in changes.items():
                setattr(member, attribute, value)
    return content.getvalue()


def read_all(content, **options):
    with open_zip(io.BytesIO(content), "a.zip", LIMIT, **options) as archive:
        return {member_name(member): archive.read(member) for member in archive.members}


def test_files_are_listed_without_folders_and_under_their_usual_names():
    assert read_all(zipped({"a/": "", "a\\e\u0301.txt": "text"})) == {"a/é.txt": b"text"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a": "text"})[:-9], "a.zip is a damaged or incomplete zip file"),
        (zipped({"a": "text"}).replace(b"text", b"test"), "a.zip is a damaged or incomplete zip file"),
        (zipped({"a": "text"}, filename=""), "a.zip is a damaged or incomplete zip file"),
        (zipped({"a": "text"}, flag_bits=1), "a.zip is encrypted"),
        (zipped({"a": "text"}, compress_type=99), "a rare method"),
        (zipped({"a": "x" * 600, "b": "x" * 401}), "more than 1,000 bytes when unpacked. Split it."),
    ],
    ids=["cut", "changed", "nameless", "encrypted", "method", "large"],
)
def test_each_refusal_has_its_message(content, message):
    with pytest.raises(InputError, match=message):
        read_all(content)


def test_only_selected_members_count():
    assert read_all(zipped({"a": "text", "b": "x" * 2000}), select=lambda name: name == "a") == {"a": b"text"}


def test_only_a_large_file_is_held_to_the_ratio():
    limit = SizeLimit(10**12, "Split it.", max_ratio=200)
    limit.check("a.gz", 1, 10**8)
    limit.check("a.gz", 10**6, 2 * 10**8)
    with pytest.raises(InputError, match="more than 200 times its size"):
        limit.check("a.gz", 10**6, 2 * 10**8 + 1)


def test_no_name_leads_out_of_the_folder(tmp_path):
    content = zipped({"../up": "", str(tmp_path / "absolute"): ""})
    with open_zip(io.BytesIO(content), "a.zip", LIMIT) as archive:
        archive.extract_all(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert (tmp_path / "out" / "up").is_file()


@pytest.mark.parametrize("names", [["a", "a/b"], ["x" * 300]])
def test_a_name_that_cannot_be_a_path_is_the_fault_of_the_archive(tmp_path, names):
    content = zipped(dict.fromkeys(names, ""))
    with pytest.raises(InputError, match="cannot be a path"), open_zip(io.BytesIO(content), "a.zip", LIMIT) as archive:
        archive.extract_all(tmp_path)


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError), open_zip(tmp_path / "absent.zip", "a.zip", LIMIT):
        pass

"""Which members of a zip archive are the corpus, and whether the archive is really a workbook."""

import re

from tolmach.ml.core.errors import InputError, join_choices
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.files.input_file import InputFile
from tolmach.ml.data.formats.language_names import choose_pair, known_tag, language_ending

# Hidden files, notes and licences, and the ids and scores of an alignment.
_NOT_CORPUS_TEXT = re.compile(
    r"(?i)(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e|copying|info|_?about|citation)(\.txt|\.md)?$)|\.(ids|scores?|dtd)$"
)
_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}
_PAIR_IN_NAME = re.compile(r"\.(\w+)-(\w+)\.\w+$")  # OPUS ships Books.de-en.de and Books.de-en.en


def is_workbook(members: list[InputFile]) -> bool:
    """Return whether these members of a zip archive make an XLSX workbook."""
    return any(member.name == "xl/workbook.xml" for member in members)


def corpus_members(
    archive_name: str, members: list[InputFile], requested_names: list[str] | None, languages: LanguagePair
) -> list[InputFile]:
    """Return the members to read, the source first: those that the user has named, or else the evident ones.

    Evident are the only file with text, or files whose endings are languages. Raises `InputError` in any other case.
    """
    by_name = {member.name: member for member in members}
    if by_name.keys() & _OFFICE_MEMBERS:
        raise InputError(
            f"{archive_name} is an office document, but not an XLSX workbook. Save it as XLSX, CSV or text."
        )
    if requested_names:
        if missing := [name for name in requested_names if name not in by_name]:
            raise InputError(f"{archive_name} has no member {missing[0]!r}. It has {join_choices(by_name)}.")
        return [by_name[name] for name in requested_names]

    text_files = [member for member in members if not _NOT_CORPUS_TEXT.search(member.name)]
    if not text_files:
        raise InputError(f"{archive_name} has no file with text. Check the archive.")
    if len(text_files) == 1:
        return text_files
    if sides := _sides_by_ending(archive_name, text_files, languages):
        return sides
    choices = join_choices(member.name for member in text_files)
    raise InputError(f"{archive_name} has {choices}. Say in `members` which to read, the source first.")


def _sides_by_ending(archive_name: str, text_files: list[InputFile], languages: LanguagePair) -> list[InputFile]:
    """Return the source's file and the target's if each file ends in another language, and otherwise nothing."""
    sides = [member for member in text_files if member.bare_name.suffix != ".xml"]
    by_ending = {language_ending(member.bare_name): member for member in sides}
    if len(sides) < 2 or len(by_ending) != len(sides):
        return []
    pair_in_name = _PAIR_IN_NAME.search(sides[0].bare_name.name)
    labels = {languages.source, languages.target, *(pair_in_name.groups() if pair_in_name else ())}
    if not all(ending in labels or known_tag(ending) for ending in by_ending):
        return []
    chosen = choose_pair(languages, by_ending, archive_name, usual_source=pair_in_name[1] if pair_in_name else "")
    return [by_ending[chosen.source], by_ending[chosen.target]]

"""Which files of a zip archive are the corpus."""

import re

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.files.input_file import InputFile
from tolmach.ml.data.formats import language_names

_BESIDE_THE_TEXT = re.compile(
    r"(?i)(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e|copying|info|_?about|citation)(\.txt|\.md)?$)|\.(ids|scores?|dtd)$"
)


def is_workbook(members: list[InputFile]) -> bool:
    return "xl/workbook.xml" in {member.name for member in members}


def corpus_members(
    name: str, members: list[InputFile], wanted: list[str] | None, given: LanguagePair
) -> list[InputFile]:
    """The source first. OPUS ships Books.de-en.de and Books.de-en.en, beside notes and the alignment's ids."""
    by_name = {member.name: member for member in members}
    if by_name.keys() & {"[Content_Types].xml", "mimetype"}:
        raise InputError(f"{name} is an office document, but not an XLSX workbook. Save it as XLSX, CSV or text.")
    if missing := [member for member in wanted or () if member not in by_name]:
        raise InputError(f"{name} has no member {missing[0]!r}. It has {language_names.listed(by_name)}.")
    if wanted:
        return [by_name[member] for member in wanted]
    texts = [member for member in members if not _BESIDE_THE_TEXT.search(member.name)]
    if not texts:
        raise InputError(f"{name} has no file with text. Check the archive.")
    if len(texts) == 1:
        return texts
    sides = [member for member in texts if member.bare_name.suffix != ".xml"]
    by_ending = {language_names.ending(member.bare_name): member for member in sides}
    pair = re.search(r"\.(\w+)-(\w+)\.\w+$", sides[0].bare_name.name) if sides else None
    named = {given.source, given.target, *(pair.groups() if pair else ())}
    if len(by_ending) == len(sides) > 1 and all(own in named or language_names.known_tag(own) for own in by_ending):
        chosen = language_names.choose_pair(given, by_ending, name, usual_source=pair[1] if pair else "")
        return [by_ending[chosen.source], by_ending[chosen.target]]
    choices = language_names.listed(member.name for member in texts)
    raise InputError(f"{name} has {choices}. Say in `members` which to read, the source first.")

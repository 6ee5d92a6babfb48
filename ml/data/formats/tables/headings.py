"""What the headings of a table's columns say: a role, such as the source, or a language."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits, folded, primary
from tolmach.ml.data.files.lines import composed
from tolmach.ml.data.formats.language_names import known_tag, named_language, named_subtag

FIELD_PREFIX = "field:"  # of the heading of a further source field
_EXPORT_HEADING = re.compile(r"(source|target|reference\d+):([A-Za-z0-9][\w-]*)")

_ROLES = {
    "source": "source src original input msgid quelle quelltext ausgangstext originaltext origen "
    "quellsatz ausgangssatz origem originale sorgente brontekst оригинал исходный 原文 원문",
    "target": "target targets tgt trg translation translations translated output msgstr ziel zieltext übersetzung "
    "cible traduction traducción traduzione tradução vertaling tłumaczenie перевод zielsatz destino doeltekst "
    "译文 譯文 訳文 翻译 翻訳 번역 번역문",
    "reference": "reference references ref refs other_targets",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
# Words that add nothing to a heading, as `text` adds nothing to `source`.
_FILLERS = frozenset(
    "text sentence sentences segment string term terms word words phrase entry message content begriff benennung satz "
    "wort terme texte mot término texto termine testo термин текст".split()
)
_KNOWN_WORD = "|".join([*_FILLERS, "source", "src", "target", "tgt", "translation", "original"])
_KNOWN_PREFIX = re.compile(rf"(?i)^({_KNOWN_WORD})[_.-]")
_KNOWN_SUFFIX = re.compile(rf"(?i)[_.-]({_KNOWN_WORD})$")
# These name a side only in a row that has nothing clearer. Beside `Source`, a `Source language` holds tags.
_VAGUE_ROLES = {
    "source": "from von ausgangssprache quellsprache quellbegriff",
    "target": "to nach zielsprache zielbegriff meaning equivalent bedeutung",
}
_VAGUE_ROLE_OF = {word: role for role, words in _VAGUE_ROLES.items() for word in words.split()}
_VAGUE_FILLERS = re.compile(r"(?i)[ _]?(?<![a-z])(language|lang|langue|idioma)(?![a-z])")
_REMARKS = re.compile(r"(?i)note|comment|kommentar|definition|description|example|beispiel|[ck]ontext|status")
_NUMBERED = re.compile(rf"(?i)(?:{'|'.join(_FILLERS)}|col|column|spalte|field|lang|language)(?:[ _]?\d|[ _][ab])")
# Flashcards, training sets and R head their first two columns like this. No pair is a word and its translation.
_USUAL_PAIRS = [
    set(pair.split("/"))
    for pair in (
        "front/back question/answer prompt/response prompt/completion instruction/response key/value old/new "
        "before/after left/right wrong/correct incorrect/correct lemma/form word/pronunciation grapheme/phoneme "
        "vorderseite/rückseite frage/antwort alt/neu vorher/nachher recto/verso question/réponse "
        "anverso/reverso pregunta/respuesta v1/v2 x1/x2"
    ).split()
]
_ROW_NUMBERS = {"id", "no", "nr"}  # which are codes of languages too
_MAX_CHARACTERS = 40  # of a heading
_MAX_VAGUE_WORDS = 4
_MAX_COLUMNS = 300  # that are looked at; FLORES has 200 languages


class Heading(NamedTuple):
    """What a cell says of its column. It is false if it says nothing."""

    role: str = ""  # `source`, `target` or `reference`
    language: str = ""

    def __bool__(self) -> bool:
        return bool(self.role or self.language)


def export_header(languages: LanguagePair, num_references: int, fields: Sequence[str]) -> list[str]:
    """Return the header of a corpus that Tolmach exports, such as `source:de`, `target:en` and `field:tags`."""
    header = [f"source:{languages.source}"]
    for number in range(1, num_references + 1):
        role = "target" if number == 1 else f"reference{number}"
        header.append(f"{role}:{languages.target}")
    return header + [FIELD_PREFIX + name for name in fields]


def is_export_header(cells: Sequence[str]) -> bool:
    """Return whether a row is an `export_header`. Only under such a header does an apostrophe escape a formula."""
    sides = [cell for cell in cells if not cell.startswith(FIELD_PREFIX)]
    return bool(sides) and all(map(_EXPORT_HEADING.fullmatch, sides))


def parse_headings(cells: Sequence[str], requested: LanguagePair) -> list[Heading]:
    """Return what each cell of a row would mean as a heading. `requested` are the languages that the user has named."""
    if len(cells) > _MAX_COLUMNS:
        return parse_headings(cells[:_MAX_COLUMNS], requested) + [Heading()] * (len(cells) - _MAX_COLUMNS)
    texts = [composed(cell).strip() for cell in cells]
    texts = [text if len(text) <= _MAX_CHARACTERS else "" for text in texts]
    clear = [_parse_heading(text, requested) for text in texts]
    row_numbers = _ROW_NUMBERS - {requested.source, requested.target}
    without_row_numbers = [
        Heading() if text.lower() in row_numbers else heading for text, heading in zip(texts, clear, strict=True)
    ]
    if _names_two_columns(without_row_numbers):
        return without_row_numbers
    vague = _parse_vague_headings(texts, without_row_numbers, requested)
    if _names_two_columns(vague):
        return vague
    return clear if len(cells) <= 2 or _names_two_columns(clear) else without_row_numbers


def are_generic_headings(cells: Sequence[str]) -> bool:
    """Return whether the cells are headings that name no role or language, such as `Column1` or `Front` and `Back`."""
    texts = [composed(cell).strip().lower() for cell in cells if cell.strip()]
    is_counted_from_zero = len(texts) >= 2 and all(text == str(n) for n, text in enumerate(texts))  # as by pandas
    numbers = {text[-1] for text in texts if _NUMBERED.fullmatch(text)}
    words = [text for text in texts if text not in _ROW_NUMBERS]
    return is_counted_from_zero or len(numbers) >= 2 or set(words[:2]) in _USUAL_PAIRS


def _names_two_columns(headings: Sequence[Heading]) -> bool:
    return len([heading for heading in headings if heading]) >= 2


def _parse_heading(cell: str, requested: LanguagePair) -> Heading:
    """Read `de`, `German`, `Source text`, `target_en`, `English term (en-US)` or `Reference 2`."""
    if exported := _EXPORT_HEADING.fullmatch(cell):
        return Heading(exported[1].rstrip("0123456789"), exported[2])
    if not cell:
        return Heading()
    if not _KNOWN_SUFFIX.search(cell) and (language := _parse_language(cell, requested)):  # `en_text` has no script
        return Heading(language=language)
    regional = re.fullmatch(r"(.+?) ?\((.+)\)", cell)  # such as `English (United States)`
    if regional and (subtag := named_subtag(regional[2])):
        language = _parse_language(regional[1], requested)
        return Heading(language=f"{language}-{subtag}") if language else Heading()
    return _parse_word_by_word(cell, requested)


def _parse_word_by_word(cell: str, requested: LanguagePair) -> Heading:
    """Return the role and the language that a cell's words name, or nothing if one of them means something else."""
    role = language = ""
    for word in _split_words(cell):
        bare = word.lower().rstrip("0123456789_")
        is_region = f"({word})" in cell and re.fullmatch(r"[A-Z]{2}", word) and word.lower() != language
        if bare in _ROLE_OF:
            role = role or _ROLE_OF[bare]
        elif language and is_region:
            language = f"{language}-{word}"
        elif bare in _ROW_NUMBERS - {requested.source, requested.target}:
            return Heading()
        else:
            tag = _parse_language(word, requested) or _parse_language(bare, requested)
            if tag and primary(tag) == primary(language or tag):
                language = tag
            elif bare and bare not in _FILLERS:
                return Heading()
    return Heading(role, language)


def _split_words(cell: str) -> list[str]:
    """Split `sourceText` and `term_pt-BR`, but not within a tag."""
    cell = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell)
    cell = _KNOWN_SUFFIX.sub(r" \1", _KNOWN_PREFIX.sub(r"\1 ", cell))
    return re.findall(r"[^\s():\[\]]+", cell)


def _parse_vague_headings(cells: Sequence[str], clear: Sequence[Heading], requested: LanguagePair) -> list[Heading]:
    """Read `Term` beside `Translation`, or `Englische Fassung` beside `Deutsche Fassung`.

    A text and its translation name the same language or role, if any, so only the first cell to name one counts.
    """
    vague: list[Heading] = []
    seen = set[Heading]()
    for cell, heading in zip(cells, clear, strict=True):
        if cell.lower() in _VAGUE_ROLE_OF:
            heading = Heading(_VAGUE_ROLE_OF[cell.lower()])
        elif not heading and not _REMARKS.search(cell):
            heading = _parse_heading(_VAGUE_FILLERS.sub("", cell).strip(), requested)
            heading = heading or Heading(language=_language_within(cell, requested))
        vague.append(Heading() if heading in seen else heading)
        seen.add(heading)
    meaningful = [heading for heading in vague if heading]
    filler_columns = [column for column, cell in enumerate(cells) if cell.lower() in _FILLERS]
    if len(meaningful) == len(filler_columns) == 1 and meaningful[0].role in {"", "target"}:
        vague[filler_columns[0]] = Heading("source")
    elif not (all(heading.language for heading in meaningful) or all(heading.role for heading in meaningful)):
        return list(clear)
    return vague


def _language_within(cell: str, requested: LanguagePair) -> str:
    """Return the one language that a few words name, if the user has asked for it or for none."""
    words = re.findall(r"[^\W\d_]+", cell)
    if len(words) > _MAX_VAGUE_WORDS or cell.endswith((".", "!", "?")):
        return ""
    requested_tags = [tag for tag in (requested.source, requested.target) if tag]
    tags = set()
    for word in words:
        tags.add(named_language(word, requested_tags))
        tags.add(named_language(re.sub(r"e[nrs]?$", "", word), requested_tags))  # the stem, as of `deutscher`
        if word.isupper() and len(word) == 2 and word != "ID":
            tags.add(known_tag(word))
    tags.discard("")
    if len(requested_tags) == 2:
        tags = {tag for tag in tags if fits(tag, requested.source) or fits(tag, requested.target)}
    return tags.pop() if len(tags) == 1 else ""


def _parse_language(text: str, requested: LanguagePair) -> str:
    """Return the language that a text is the tag or the name of, or the user's own label that it repeats."""
    requested_tags = [requested.source, requested.target]
    labels = (tag for tag in requested_tags if tag and folded(tag) == folded(text) and tag.lower() not in _ROLE_OF)
    return known_tag(text) or next(labels, "") or named_language(text, requested_tags)

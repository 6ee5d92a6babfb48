"""What the headings of a table's columns say: a role, such as the source, or a language."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import fits, folded, primary
from tolmach.ml.data.files.lines import composed
from tolmach.ml.data.formats import language_names
from tolmach.ml.data.formats.tables.formulas import OWN_HEADING

_ROLES = {
    "source": "source src original input msgid quelle quelltext ausgangstext originaltext origen "
    "quellsatz ausgangssatz origem originale sorgente brontekst оригинал исходный 原文 원문",
    "target": "target targets tgt trg translation translations translated output msgstr ziel zieltext übersetzung "
    "cible traduction traducción traduzione tradução vertaling tłumaczenie перевод zielsatz destino doeltekst "
    "译文 譯文 訳文 翻译 翻訳 번역 번역문",
    "reference": "reference references ref refs other_targets",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_FILLERS = frozenset(
    "text sentence sentences segment string term terms word words phrase entry message content begriff benennung satz "
    "wort terme texte mot término texto termine testo термин текст".split()
)
_KNOWN_WORD = "|".join([*_FILLERS, "source", "src", "target", "tgt", "translation", "original"])
_KNOWN_PREFIX, _KNOWN_SUFFIX = re.compile(rf"(?i)^({_KNOWN_WORD})[_.-]"), re.compile(rf"(?i)[_.-]({_KNOWN_WORD})$")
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
_MAX_CHARACTERS, _MAX_VAGUE_WORDS = 40, 4
_MAX_COLUMNS = 300  # that are looked at; FLORES has 200 languages


class Heading(NamedTuple):
    role: str = ""
    language: str = ""


def headings(cells: Sequence[str], given: LanguagePair) -> list[Heading]:
    """Return what each cell would mean as a heading."""
    if len(cells) > _MAX_COLUMNS:
        return headings(cells[:_MAX_COLUMNS], given) + [Heading()] * (len(cells) - _MAX_COLUMNS)
    texts = [text if len(text := composed(cell).strip()) <= _MAX_CHARACTERS else "" for cell in cells]
    clear = [_heading(text, given) for text in texts]
    numbering = _ROW_NUMBERS - {given.source, given.target}
    without_numbering = [
        Heading() if text.lower() in numbering else own for text, own in zip(texts, clear, strict=True)
    ]
    if sum(map(any, without_numbering)) >= 2:
        return without_numbering
    vague = _vague_headings(texts, without_numbering, given)
    if sum(map(any, vague)) >= 2:
        return vague
    return clear if len(cells) <= 2 or sum(map(any, clear)) >= 2 else without_numbering


def are_generic(cells: Sequence[str]) -> bool:
    """Return whether the cells are headings that name no role or language, such as `Column1` or `Front` and `Back`."""
    texts = [composed(cell).strip().lower() for cell in cells if cell.strip()]
    is_counted_from_zero = len(texts) >= 2 and all(text == str(n) for n, text in enumerate(texts))  # as by pandas
    numbers = {text[-1] for text in texts if _NUMBERED.fullmatch(text)}
    words = [text for text in texts if text not in _ROW_NUMBERS]
    return is_counted_from_zero or len(numbers) >= 2 or set(words[:2]) in _USUAL_PAIRS


def _heading(cell: str, given: LanguagePair) -> Heading:
    """Read `de`, `German`, `Source text`, `target_en`, `English term (en-US)` or `Reference 2`."""
    if own := OWN_HEADING.fullmatch(cell):
        return Heading(own[1].rstrip("0123456789"), own[2])
    if not cell:
        return Heading()
    if not _KNOWN_SUFFIX.search(cell) and (language := _language(cell, given)):  # `en_text` has no script
        return Heading(language=language)
    if (regional := re.fullmatch(r"(.+?) ?\((.+)\)", cell)) and (subtag := language_names.named_subtag(regional[2])):
        return Heading(language=f"{language}-{subtag}") if (language := _language(regional[1], given)) else Heading()
    role = language = ""
    for word in _words(cell):
        bare = word.lower().rstrip("0123456789_")
        if bare in _ROLE_OF:
            role = role or _ROLE_OF[bare]
        elif language and f"({word})" in cell and re.fullmatch(r"[A-Z]{2}", word) and word.lower() != language:
            language = f"{language}-{word}"
        elif bare in _ROW_NUMBERS - {given.source, given.target}:
            return Heading()
        elif (tag := _language(word, given) or _language(bare, given)) and primary(tag) == primary(language or tag):
            language = tag
        elif bare and bare not in _FILLERS:
            return Heading()
    return Heading(role, language)


def _words(cell: str) -> list[str]:
    """Split `sourceText` and `term_pt-BR`, but not within a tag."""
    cell = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", cell)
    cell = _KNOWN_SUFFIX.sub(r" \1", _KNOWN_PREFIX.sub(r"\1 ", cell))
    return re.findall(r"[^\s():\[\]]+", cell)


def _vague_headings(cells: Sequence[str], clear: Sequence[Heading], given: LanguagePair) -> list[Heading]:
    """Read `Term` beside `Translation`, or `Englische Fassung` beside `Deutsche Fassung`.

    A text and its translation name the same language or role, if any, so only the first cell to name one counts.
    """
    vague: list[Heading] = []
    seen = set[Heading]()
    for cell, heading in zip(cells, clear, strict=True):
        if cell.lower() in _VAGUE_ROLE_OF:
            heading = Heading(_VAGUE_ROLE_OF[cell.lower()])
        elif not any(heading) and not _REMARKS.search(cell):
            heading = _heading(_VAGUE_FILLERS.sub("", cell).strip(), given)
            heading = heading if any(heading) else Heading(language=_language_within(cell, given))
        vague.append(Heading() if heading in seen else heading)
        seen.add(heading)
    named = [heading for heading in vague if any(heading)]
    fillers = [n for n, cell in enumerate(cells) if cell.lower() in _FILLERS]
    if len(named) == len(fillers) == 1 and named[0].role in {"", "target"}:
        vague[fillers[0]] = Heading("source")
    elif not (all(heading.language for heading in named) or all(heading.role for heading in named)):
        return list(clear)
    return vague


def _language_within(cell: str, given: LanguagePair) -> str:
    """Return the one language that a few words name, if the user has asked for it or for none."""
    words = re.findall(r"[^\W\d_]+", cell)
    if len(words) > _MAX_VAGUE_WORDS or cell.endswith((".", "!", "?")):
        return ""
    wanted = [tag for tag in (given.source, given.target) if tag]
    stems = [stem for word in words for stem in (word, re.sub(r"e[nrs]?$", "", word))]  # as of `deutscher`
    languages = {language_names.named_language(stem, wanted) for stem in stems}
    languages |= {
        language_names.known_tag(word) for word in words if word.isupper() and len(word) == 2 and word != "ID"
    }
    languages = {tag for tag in languages if tag and (len(wanted) < 2 or any(fits(tag, own) for own in wanted))}
    return languages.pop() if len(languages) == 1 else ""


def _language(text: str, given: LanguagePair) -> str:
    own = [given.source, given.target]
    label = next((tag for tag in own if tag and folded(tag) == folded(text) and tag.lower() not in _ROLE_OF), "")
    return language_names.known_tag(text) or label or language_names.named_language(text, own)

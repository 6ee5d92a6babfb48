"""How each architecture is told which way to translate."""

from typing import Any

from langcodes import Language
from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import folded, primary, subtags

# By a language's three letters: what models call it instead, which is mostly its largest variety.
_OTHER_NAMES = {
    "ara": ["arb"], "aze": ["azj"], "fas": ["pes"], "fil": ["tgl", "tl"], "ful": ["fuv"], "kur": ["kmr"],
    "lav": ["lvs"], "mlg": ["plt"], "mon": ["khk"], "msa": ["zsm"], "nep": ["npi"], "nob": ["no", "nor"],
    "nor": ["nob"], "ori": ["ory"], "orm": ["gaz"], "pus": ["pbt"], "que": ["quy"], "sqi": ["als"], "swa": ["swh"],
    "uzb": ["uzn"], "yid": ["ydd"], "zho": ["cmn"],
}  # fmt: skip
_REGIONAL_NAMES = {"pt_BR": ["pob"], "fa_AF": ["prs"], "sw_CD": ["swc"]}


class Direction(BaseModel):
    """In the model's own ids."""

    source_prefix: list[int]
    target_prefix: list[int] = []  # after the decoder's start token


def direction_tokens(config: Any, tokenizer: Any, languages: LanguagePair, prefix: str | None) -> Direction:
    source, target = primary(languages.source), primary(languages.target)
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    if prefix is not None and config.model_type == "m2m_100":
        raise InputError("M2M-100 and NLLB take their direction from the languages alone. Leave 'prefix' out.")
    if prefix is not None:
        return Direction(source_prefix=tokenizer.encode(prefix.rstrip(), add_special_tokens=False))
    if config.model_type == "t5":
        tasks = getattr(config, "task_specific_params", None) or {}
        if task := tasks.get(f"translation_{source}_to_{target}"):
            return direction_tokens(config, tokenizer, languages, task["prefix"])
        known = [
            name.removeprefix("translation_").replace("_", " ") for name in tasks if name.startswith("translation_")
        ]
        raise InputError(f"This T5 does not know {languages}, only: {', '.join(known) or 'none'}. Give a 'prefix'.")
    if config.model_type == "marian":
        return _marian(vocabulary, tokenizer, languages)
    if "en" in getattr(tokenizer, "lang_code_to_id", {}):  # M2M-100's are not in its vocabulary
        vocabulary = {f"__{code}__": number for code, number in tokenizer.lang_code_to_id.items()}
    ids = [_language_id(vocabulary, tag, "__{}__", "{}") for tag in (languages.source, languages.target)]
    return Direction(source_prefix=ids[:1], target_prefix=ids[1:])


def _marian(vocabulary: dict[str, int], tokenizer: Any, languages: LanguagePair) -> Direction:
    many_targets = any(token.startswith(">>") and token.endswith("<<") for token in vocabulary)
    own = tokenizer.source_lang, tokenizer.target_lang
    if _contradicts(own[0], languages.source) or (not many_targets and _contradicts(own[1], languages.target)):
        raise InputError(f"The model translates {own[0]} to {own[1]}, not {languages}.")
    return Direction(source_prefix=[_language_id(vocabulary, languages.target, ">>{}<<")] if many_targets else [])


def _contradicts(own: str | None, wanted: str) -> bool:
    """Only a language with a code of two letters is surely one, and not a group such as `mul` or `ROMANCE`."""
    codes = _codes(own) if own and own.isalpha() else []
    return any(len(code) == 2 for code in codes) and not set(codes) & set(_codes(wanted))


def _language_id(vocabulary: dict[str, int], tag: str, *forms: str) -> int:
    """NLLB's own codes are the only ones without marks around them, and all have a script."""
    for token in (form.format(code) for code in _codes(tag) for form in forms if form != "{}" or "_" in code):
        if token in vocabulary:
            return vocabulary[token]
    raise InputError(
        f"The model has no token for the language {tag!r}. Use the model's own code for it, here and for its corpora."
    )


def _codes(tag: str) -> list[str]:
    """Return what a model may call the language, the most exact first."""
    codes, parts = [tag, tag.replace("-", "_")], subtags(tag)
    if parts.is_label:
        return codes
    regional = f"{parts.language}_{parts.region}"
    names = list(_REGIONAL_NAMES.get(regional, []))
    if parts.region:
        codes += [regional, regional.lower(), *names]
    written = Language.get(folded(tag).partition("-")[0])  # Twi has a token of its own, though it counts as Akan
    for language in filter(Language.is_valid, (written, Language.get(parts.language))):
        names += [language.to_alpha3(), *_OTHER_NAMES.get(language.to_alpha3(), [])]
    script = "Hang" if parts.script == "Kore" else parts.script or "Latn"
    return [*codes, *(f"{name}_{script}" for name in names), parts.language, *names]

"""How each architecture is told which way to translate: by a prefix of text, or by tokens for the languages."""

from typing import Any

from langcodes import Language
from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.language_tags import folded, primary, subtags

# By a language's three letters: what models call it instead, which is mostly its largest variety.
_ALTERNATIVE_NAMES = {
    "ara": ["arb"], "aze": ["azj"], "fas": ["pes"], "fil": ["tgl", "tl"], "ful": ["fuv"], "kur": ["kmr"],
    "lav": ["lvs"], "mlg": ["plt"], "mon": ["khk"], "msa": ["zsm"], "nep": ["npi"], "nob": ["no", "nor"],
    "nor": ["nob"], "ori": ["ory"], "orm": ["gaz"], "pus": ["pbt"], "que": ["quy"], "sqi": ["als"], "swa": ["swh"],
    "uzb": ["uzn"], "yid": ["ydd"], "zho": ["cmn"],
}  # fmt: skip
_REGIONAL_NAMES = {"pt_BR": ["pob"], "fa_AF": ["prs"], "sw_CD": ["swc"]}


class DirectionTokens(BaseModel):
    """The tokens that make a model translate in one direction, in the library's ids."""

    source_prefix: list[int]
    target_prefix: list[int] = []  # after the decoder's start token


def direction_tokens(config: Any, tokenizer: Any, languages: LanguagePair, prefix: str | None) -> DirectionTokens:
    """Return the tokens for this direction, or for the user's own `prefix`. Raise `InputError` if the model has none.

    `config` and `tokenizer` are the library's.
    """
    if prefix is not None:
        if config.model_type == "m2m_100":
            raise InputError("M2M-100 and NLLB take their direction from the languages alone. Leave 'prefix' out.")
        return _text_prefix(tokenizer, prefix)
    if config.model_type == "t5":
        return _t5_tokens(config, tokenizer, languages)
    if config.model_type == "marian":
        return _marian_tokens(tokenizer, languages)
    return _m2m_tokens(tokenizer, languages)


def _text_prefix(tokenizer: Any, prefix: str) -> DirectionTokens:
    return DirectionTokens(source_prefix=tokenizer.encode(prefix.rstrip(), add_special_tokens=False))


def _t5_tokens(config: Any, tokenizer: Any, languages: LanguagePair) -> DirectionTokens:
    """Return the prefix of the translation task that T5's configuration lists for this direction."""
    tasks = getattr(config, "task_specific_params", None) or {}
    if task := tasks.get(f"translation_{primary(languages.source)}_to_{primary(languages.target)}"):
        return _text_prefix(tokenizer, task["prefix"])
    known = [name.removeprefix("translation_").replace("_", " ") for name in tasks if name.startswith("translation_")]
    raise InputError(f"This T5 does not know {languages}, only: {', '.join(known) or 'none'}. Give a 'prefix'.")


def _marian_tokens(tokenizer: Any, languages: LanguagePair) -> DirectionTokens:
    """Return a token such as `>>eng<<` if the model has several target languages, and otherwise no token."""
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    has_several_targets = any(token.startswith(">>") and token.endswith("<<") for token in vocabulary)
    is_wrong_source = _contradicts(tokenizer.source_lang, languages.source)
    is_wrong_target = not has_several_targets and _contradicts(tokenizer.target_lang, languages.target)
    if is_wrong_source or is_wrong_target:
        raise InputError(f"The model translates {tokenizer.source_lang} to {tokenizer.target_lang}, not {languages}.")
    if not has_several_targets:
        return DirectionTokens(source_prefix=[])
    target_tokens = [f">>{code}<<" for code in _language_codes(languages.target)]
    return DirectionTokens(source_prefix=[_first_known_id(vocabulary, target_tokens, languages.target)])


def _m2m_tokens(tokenizer: Any, languages: LanguagePair) -> DirectionTokens:
    """Return a token for each side's language: like `__de__` for M2M-100, and like `deu_Latn` for NLLB."""
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    if "en" in getattr(tokenizer, "lang_code_to_id", {}):  # M2M-100's are not in its vocabulary
        vocabulary = {f"__{code}__": token for code, token in tokenizer.lang_code_to_id.items()}

    def language_id(tag: str) -> int:
        tokens = []
        for code in _language_codes(tag):
            tokens.append(f"__{code}__")
            if "_" in code:  # a code without a script could be an ordinary piece of a word
                tokens.append(code)
        return _first_known_id(vocabulary, tokens, tag)

    return DirectionTokens(source_prefix=[language_id(languages.source)], target_prefix=[language_id(languages.target)])


def _contradicts(model_language: str | None, tag: str) -> bool:
    """Return whether what a Marian model says of one of its sides rules this language out.

    Only a language with a code of two letters is surely one language, and not a group such as `mul` or `ROMANCE`.
    """
    codes = _language_codes(model_language) if model_language and model_language.isalpha() else []
    is_one_language = any(len(code) == 2 for code in codes)
    return is_one_language and set(codes).isdisjoint(_language_codes(tag))


def _first_known_id(vocabulary: dict[str, int], tokens: list[str], tag: str) -> int:
    """Return the id of the first of a language's possible tokens that the vocabulary has, or raise `InputError`."""
    for token in tokens:
        if token in vocabulary:
            return vocabulary[token]
    raise InputError(
        f"The model has no token for the language {tag!r}. Use the model's own code for it, here and for its corpora."
    )


def _language_codes(tag: str) -> list[str]:
    """Return what a model may call the language, the most exact first."""
    codes, parts = [tag, tag.replace("-", "_")], subtags(tag)
    if parts.is_label:
        return codes
    regional = f"{parts.language}_{parts.region}"
    names = list(_REGIONAL_NAMES.get(regional, []))
    if parts.region:
        codes += [regional, regional.lower(), *names]
    as_written = Language.get(folded(tag).partition("-")[0])  # Twi has a token of its own, though it counts as Akan
    for language in filter(Language.is_valid, (as_written, Language.get(parts.language))):
        names += [language.to_alpha3(), *_ALTERNATIVE_NAMES.get(language.to_alpha3(), [])]
    script = "Hang" if parts.script == "Kore" else parts.script or "Latn"
    return [*codes, *(f"{name}_{script}" for name in names), parts.language, *names]

"""How each architecture is told which way to translate."""

from typing import Any

from pydantic import BaseModel

from tolmach.ml.corpora.stored import Languages
from tolmach.ml.errors import InputError

# Where NLLB names one variety and not the language as a whole.
_VARIETIES = {
    "ara": "arb", "aze": "azj", "fas": "pes", "lav": "lvs", "mlg": "plt", "mon": "khk", "msa": "zsm", "nep": "npi",
    "nor": "nob", "ori": "ory", "pus": "pbt", "sqi": "als", "swa": "swh", "uzb": "uzn", "yid": "ydd",
}  # fmt: skip


class Direction(BaseModel):
    """In the model's own ids."""

    source_prefix: list[int]
    target_prefix: list[int] = []  # after the decoder's start token


def direction(config: Any, tokenizer: Any, languages: Languages, prefix: str | None) -> Direction:
    source, target = (tag.replace("_", "-").partition("-")[0].lower() for tag in (languages.source, languages.target))
    vocabulary: dict[str, int] = tokenizer.get_vocab()
    if prefix is not None and config.model_type == "m2m_100":
        raise InputError("M2M-100 and NLLB take their direction from the languages alone. Leave 'prefix' out.")
    if prefix is not None:
        return Direction(source_prefix=tokenizer.encode(prefix.rstrip(), add_special_tokens=False))
    if config.model_type == "t5":
        tasks = getattr(config, "task_specific_params", None) or {}
        if task := tasks.get(f"translation_{source}_to_{target}"):
            return direction(config, tokenizer, languages, task["prefix"])
        known = [
            name.removeprefix("translation_").replace("_", " ") for name in tasks if name.startswith("translation_")
        ]
        raise InputError(f"This T5 does not know {languages}, only: {', '.join(known) or 'none'}. Give a 'prefix'.")
    if config.model_type == "marian":
        return _marian(vocabulary, tokenizer, languages, source, target)
    if hasattr(tokenizer, "lang_code_to_id") and source in tokenizer.lang_code_to_id:
        vocabulary = {f"__{code}__": number for code, number in tokenizer.lang_code_to_id.items()}
    ids = [_language_id(vocabulary, tag, "__{}__", "{}") for tag in (languages.source, languages.target)]
    return Direction(source_prefix=ids[:1], target_prefix=ids[1:])


def _marian(vocabulary: dict[str, int], tokenizer: Any, languages: Languages, source: str, target: str) -> Direction:
    if any(token.startswith(">>") and token.endswith("<<") for token in vocabulary):
        return Direction(source_prefix=[_language_id(vocabulary, languages.target, ">>{}<<")])
    own = tokenizer.source_lang, tokenizer.target_lang
    if all(tag and len(tag) == 2 for tag in own) and own != (source, target):  # longer ones may name a group
        raise InputError(f"The model translates {own[0]} to {own[1]}, not {languages}.")
    return Direction(source_prefix=[])


def _language_id(vocabulary: dict[str, int], tag: str, *forms: str) -> int:
    """NLLB's own codes are the only ones without marks around them, and all have a script."""
    import langcodes

    codes = [tag, tag.replace("-", "_")]
    try:
        language = langcodes.Language.get(tag).maximize()
        if language.language == langcodes.Language.get(tag).language:  # it would make anything unknown English
            three = language.to_alpha3()
            codes += [f"{code}_{language.script}" for code in (three, _VARIETIES.get(three, three))]
            codes += [str(language.language), three]
    except (ValueError, LookupError):
        pass
    for token in (form.format(code) for code in codes for form in forms if form != "{}" or "_" in code):
        if token in vocabulary:
            return vocabulary[token]
    raise InputError(f"The model has no token for the language {tag!r}. Give the model's own code for it.")

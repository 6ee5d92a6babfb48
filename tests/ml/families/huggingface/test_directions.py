from types import SimpleNamespace

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.families.huggingface.directions import direction_tokens


@pytest.mark.parametrize(
    ("tag", "tokens", "expected"),
    [
        ("ko", "kor_Hang", "kor_Hang"),
        ("tl", "tgl_Latn", "tgl_Latn"),
        ("zh-TW", "zho_Hans zho_Hant", "zho_Hant"),
        ("zh", ">>cmn<< >>cmn_Hant<< >>cmn_Hans<<", ">>cmn_Hans<<"),
        ("fa", ">>pes<<", ">>pes<<"),
        ("pt-BR", ">>pt<< >>pt_BR<<", ">>pt_BR<<"),
        ("pt-BR", ">>por<< >>pob<<", ">>pob<<"),
        ("PT_br", ">>pt<< >>pob<<", ">>pob<<"),
        ("pt-br", ">>pt<< >>pt_BR<<", ">>pt_BR<<"),
        ("pt", ">>pob<< >>por<<", ">>por<<"),
        ("pt-PT", ">>pob<< >>por<<", ">>por<<"),
        ("pt-BR", ">>spa<< >>por<<", ">>por<<"),
        ("sr-Latn", ">>srp_Cyrl<< >>srp_Latn<<", ">>srp_Latn<<"),
        ("fa-AF", "pes_Arab prs_Arab", "prs_Arab"),
        ("tw", "aka_Latn twi_Latn", "twi_Latn"),
        ("quy", "quy_Latn", "quy_Latn"),
        ("nb", "__no__", "__no__"),
        ("fil", "__tl__", "__tl__"),
    ],
)
def test_a_language_is_found_under_the_models_name_for_it(tag, tokens, expected):
    direction = direction_of(
        "marian" if ">>" in tokens else "m2m_100", [*tokens.split(), "eng_Latn", "__en__"], "en", tag
    )
    assert [*direction.source_prefix, *direction.target_prefix][-1] == tokens.split().index(expected)


def direction_of(family, tokens, source, target, model_languages=(None, None)):
    vocabulary = {token: n for n, token in enumerate(tokens)}
    tokenizer = SimpleNamespace(
        get_vocab=lambda: vocabulary, source_lang=model_languages[0], target_lang=model_languages[1]
    )
    return direction_tokens(
        SimpleNamespace(model_type=family), tokenizer, LanguagePair(source=source, target=target), None
    )


def test_a_marian_model_is_held_to_its_languages_unless_they_are_groups():
    for model_languages in (
        ("zho", "eng"),
        ("zh", "en"),
        ("mul", "eng"),
        ("ROMANCE", "en"),
        ("zh+ja", "en"),
        (None, None),
    ):
        assert direction_of("marian", [], "zh-Hans", "en-GB", model_languages).source_prefix == []
    for tokens, model_languages in (([], ("eng", "zho")), ([], ("mul", "de")), ([">>eng<<"], ("de", "gem"))):
        with pytest.raises(InputError, match=f"translates {model_languages[0]} to {model_languages[1]}"):
            direction_of("marian", tokens, "zh", "en", model_languages)

import numpy as np
import pytest

from tests.ml.translation.models import Scripted, shouting, tokenizer
from tolmach.ml.core.errors import InputError
from tolmach.ml.data.tokenizers.special_ids import EOS
from tolmach.ml.serving.attention_maps import map_attention
from tolmach.ml.translation.options import TextOptions

TWO = "The dog sees the cat. The cat sleeps."


def mapped(model, source, target=None, sentence=None, **options):
    return map_attention(model.pipeline, source, target, TextOptions(**options), sentence=sentence)


def spelt(tokens):
    return "".join(tokens).replace("▁", " ").strip()


def test_the_source_is_what_the_model_was_given():
    source = "The d\N{SOFT HYPHEN}og sees %s."
    for target in (None, "Der Hund."):
        assert spelt(mapped(shouting(), source, target).source_tokens) == "The dog sees X1.</s>"
    attention = mapped(shouting(), source)
    assert (spelt(attention.target_tokens), attention.translation) == ("THE DOG SEES X1.</s>", "THE DOG SEES %s.")
    assert spelt(mapped(shouting(), "The dog sees %s.", raw=True).source_tokens) == "The dog sees %s.</s>"


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("target", [None, "Hund"])
def test_the_served_translation_has_the_tokens_that_were_written(target, raw):
    pieces = ["▁", "H", "u", "n", "d"]
    ids = [*map(tokenizer().pieces.index, pieces), EOS]
    assert ids != tokenizer().encode_target("Hund")
    assert mapped(Scripted(lambda _: [ids]), "Dog", target, raw=raw).target_tokens == [*pieces, "</s>"]


@pytest.mark.parametrize("target", [None, "Der Hund sieht die Katze. Sie ruht."])
def test_a_token_looks_only_at_its_own_sentence(target):
    whole, first, second = (mapped(shouting(), TWO, target, sentence) for sentence in (None, 1, 2))
    rows, columns = len(first.target_tokens), len(first.source_tokens)
    weights = np.array(whole.weights)
    assert (whole.num_sentences, second.num_sentences, spelt(second.source_tokens)) == (2, 2, "The cat sleeps.</s>")
    assert weights[:, rows:, columns:].tolist() == second.weights
    assert weights[:, :rows, columns:].sum() == weights[:, rows:, :columns].sum() == 0


def test_a_target_with_other_sentences_is_read_against_the_whole_source():
    attention = mapped(shouting(), TWO, "Der Hund sieht die ruhende Katze.")
    assert (attention.num_sentences, spelt(attention.source_tokens)) == (1, f"{TWO}</s>")


def test_a_text_that_is_copied_has_an_empty_map():
    attention = mapped(shouting(), "100", sentence=1)
    assert (attention.translation, attention.num_sentences, attention.weights) == ("100", 0, [])


def test_a_long_text_is_mapped_a_sentence_at_a_time():
    text = f"{TWO} " * 30
    with pytest.raises(InputError, match="Choose one of its 60 sentences"):
        mapped(shouting(), text)
    with pytest.raises(InputError, match="at most 10,000"):
        mapped(shouting(), text * 10, sentence=1)
    with pytest.raises(InputError, match="no sentence 61"):
        mapped(shouting(), text, sentence=61)
    assert spelt(mapped(shouting(), text, sentence=60).source_tokens) == "The cat sleeps.</s>"

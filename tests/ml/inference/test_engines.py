"""PyTorch and CTranslate2 give the same translations."""

import re

import pytest
import torch
from ctranslate2.specs import TransformerSpec

from tests.support import toys
from tolmach.ml.core.errors import InputError
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.inference import cublas
from tolmach.ml.inference.conversion import convert
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving import engines as loading
from tolmach.ml.serving.engines import open_translator

MODELS = {
    "pre-norm": {"num_encoder_layers": 2},
    "post-norm, untied": {"norm": "post", "tie_embeddings": False, "num_decoder_layers": 2},
}


@pytest.fixture(scope="module", params=MODELS)
def checkpoint(request, runner):
    """Half trained, so that its searches have real choices to make."""
    recipe = toys.recipe("half", max_updates=80, num_validations=1)
    return runner(recipe | {"model": toys.MODEL | MODELS[request.param]}).checkpoint()


@pytest.fixture(scope="module")
def texts(phrasebook):
    return [*toys.lines(phrasebook["test"][0])[:40], "Hund", "völlig 😀 Unbekanntes " * 9]


@pytest.fixture(scope="module")
def translators(checkpoint):
    return open_translator(checkpoint, "pytorch"), open_translator(checkpoint, "ctranslate2", "float32")


def assert_same(by_pytorch, by_ctranslate2, attribute):
    """Assert that both engines' n-best lists agree in this attribute, and nearly in their scores."""
    for expected, actual in zip(by_pytorch, by_ctranslate2, strict=True):
        assert [getattr(hyp, attribute) for hyp in actual] == [getattr(hyp, attribute) for hyp in expected]
        assert [hyp.score for hyp in actual] == pytest.approx([hyp.score for hyp in expected], abs=1e-4)


@pytest.mark.parametrize(("beam_size", "n_best"), [(1, 1), (5, 1), (4, 4)])
def test_both_engines_give_the_same_texts_and_scores(translators, texts, beam_size, n_best):
    options = SearchOptions(beam_size=beam_size, n_best=n_best)
    assert_same(*(translator.translate(texts, options) for translator in translators), "text")


@pytest.mark.parametrize("beam_size", [1, 3])
def test_both_engines_bound_each_sentence_by_itself(translators, texts, beam_size):
    sources = [translators[0].tokenizer.encode(text) for text in texts]
    max_lengths = [n % 14 + 1 for n in range(len(sources))]
    options = SearchOptions(beam_size=beam_size, n_best=beam_size)
    by_pytorch, by_ctranslate2 = (translator.engine.search(sources, max_lengths, options) for translator in translators)
    assert_same(by_pytorch, by_ctranslate2, "ids")
    assert all(
        len(hyp.ids) <= limit for n_best, limit in zip(by_ctranslate2, max_lengths, strict=True) for hyp in n_best
    )


def test_int8_stays_close(checkpoint, translators, texts):
    exact = translators[0].translate(texts, SearchOptions())
    quantised = open_translator(checkpoint, "ctranslate2").translate(texts, SearchOptions())
    differences = [abs(a[0].score - b[0].score) for a, b in zip(exact, quantised, strict=True)]
    assert 1e-5 < sum(differences) / len(differences) < 0.05


def test_a_gpu_without_cublas_12_is_served_by_pytorch_and_a_missing_gpu_is_named(checkpoint, monkeypatch):
    monkeypatch.setattr(cublas, "LIBRARY", "libnot-there.so")
    monkeypatch.setattr(loading, "load_cublas", cublas.load_cublas.__wrapped__)
    engines = [loading.engine_for(checkpoint, SearchOptions(), gpu) for gpu in (None, "0")]
    assert engines == ["ctranslate2", "pytorch"]
    with pytest.raises(InputError, match="cannot use the GPU GPU-0000"):
        open_translator(checkpoint, "pytorch", gpu="GPU-0000")


def test_blank_texts_keep_their_places_and_long_ones_are_refused(translators):
    for translator in translators:
        translations = translator.translate(["", "Hund", " \t"], SearchOptions())
        assert [hypotheses[0].text for hypotheses in translations[::2]] == ["", " \t"]
        assert translations[1][0].text
        assert translator.translate([], SearchOptions()) == []
        with pytest.raises(InputError, match="Text 2 has 1,025 tokens"):
            translator.translate(["Hund", " ".join(["Hund"] * 1024)], SearchOptions())


def test_quantised_weights_are_close_and_cannot_overflow_a_16_bit_sum(checkpoint, tmp_path, monkeypatch):
    saved = {}
    monkeypatch.setattr(TransformerSpec, "save", lambda spec, _: saved.update(spec.variables()))
    model = load_network(checkpoint)
    convert(model, checkpoint.tokenizer(), tmp_path, "int8")
    weights = [value.numpy() for name, value in saved.items() if re.search(r"(linear_\d|projection)/weight$", name)]
    assert len(weights) > 10
    assert all(weight.dtype == "int8" and 2 * 255 * abs(weight.astype(int)).max() < 2**15 for weight in weights)
    weight, scale = (saved[f"decoder/projection/{name}"].numpy() for name in ("weight", "weight_scale"))
    assert abs(weight - model.output_embedding.weight.detach().numpy() * scale[:, None]).max() <= 0.501


def test_opening_the_fast_engine_leaves_torch_its_threads(checkpoint):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        open_translator(checkpoint, "ctranslate2").translate(["Hund"], SearchOptions())
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)

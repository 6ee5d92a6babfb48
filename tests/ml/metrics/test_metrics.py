"""Each metric's scores, against sacreBLEU's command and against numbers worked by hand."""

import json
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.corpora.corpus import Example
from tolmach.ml.metrics import sacrebleu_metrics
from tolmach.ml.metrics.metric import Metric
from tolmach.ml.metrics.sacrebleu_metrics import choose_bleu_tokenizer
from tolmach.ml.metrics.scoring import measure_corpus
from tolmach.ml.metrics.significance import compare_systems
from tolmach.ml.metrics.table import (
    METRICS,
    MetricName,
    SimilarityMetricName,
    StoredMetricName,
    TextMetricName,
    get_metric,
)

OUTPUTS = ["The cat sat on the mat.", "A dog runs in the big park", "It rains."]
REFERENCES = [
    ["The cat sat on a mat.", "A cat sits on the mat."],
    ["A dog is running in the park.", "The dog runs in the big park."],
    ["It is raining.", "It rains."],
]
SACREBLEU_METRICS = ["bleu", "chrf", "ter"]
PERCENTAGES = [*SACREBLEU_METRICS, "token_accuracy", "sequence_accuracy", "cer", "wer"]
TEXT_METRICS = [*PERCENTAGES, "edit_distance"]


class LengthRatio(Metric):
    needs_sources, needs_references = True, False

    def statistics(self, segment):
        return len(segment.output), len(segment.source)

    def score(self, totals):
        return 100 * totals[0] / totals[1]


def measure(name, outputs, references, tokenizer="13a"):
    examples = [Example(1, "Quelle", first, tuple(further)) for first, *further in references]
    return measure_corpus(name, outputs, examples, tokenizer)


def choices(name_type):
    return TypeAdapter(name_type).json_schema()["enum"]


def test_scores_equal_the_sacrebleu_commands(tmp_path):
    for name, lines in zip(("output", "first", "second"), (OUTPUTS, *zip(*REFERENCES, strict=True)), strict=True):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "sacrebleu", "first", "second", "-i", "output", "-w", "6", "-m"]
    process = subprocess.run([*command, *SACREBLEU_METRICS], cwd=tmp_path, capture_output=True, check=True)
    for name, printed in zip(SACREBLEU_METRICS, json.loads(process.stdout), strict=True):
        statistics = measure(name, OUTPUTS, REFERENCES)
        assert (statistics.score, statistics.signature) == (pytest.approx(printed["score"]), printed["signature"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("token_accuracy", 100 * 3 / 6),  # a, then x and y; the missing b shifts c
        ("sequence_accuracy", 100 / 3),
        ("wer", 100 * 2 / 6),
        ("cer", 100 * 5 / 11),
        ("edit_distance", 5 / 3),
    ],
)
def test_by_hand(name, expected):
    statistics = measure(name, ["a c", "x y", ""], [["a b c"], ["far from it", "x y"], ["abc"]])
    assert (statistics.score, statistics.signature) == (pytest.approx(expected), None)


@pytest.mark.parametrize("name", TEXT_METRICS)
def test_the_references_beat_other_text_and_a_further_reference_counts(name):
    metric, second_references = get_metric(name), [second for _, second in REFERENCES]
    against_both = measure(name, second_references, [*REFERENCES[:2], ["It rains."]]).score
    against_first = measure(name, second_references, [[first] for first, _ in REFERENCES]).score
    assert against_both == pytest.approx(100 if metric.higher_is_better else 0)
    assert metric.signed(against_both) > metric.signed(against_first)


@pytest.mark.parametrize("name", TEXT_METRICS)
def test_the_bootstrap_finds_a_large_difference_and_no_other(name):
    references = REFERENCES * 10
    weak = measure(name, OUTPUTS * 10, references)
    perfect = measure(name, [first for first, _ in references], references)
    baseline, (better, same) = compare_systems(weak, [perfect, weak])
    assert baseline.interval[0] < baseline.score < baseline.interval[1]
    assert baseline.signature.startswith("nrefs:2|bs:1000|seed:12345|")
    assert (better.significant, get_metric(name).signed(better.difference) > 0) == (True, True)
    assert (same.difference, same.p_value) == (0, 1)


@pytest.mark.parametrize("name", PERCENTAGES)
def test_a_similarity_runs_from_0_to_1_whichever_way_the_metric_does(name):
    texts = ["a b c d", "a b c x", "u v w x y z 1 2 3"]
    same, near, far = (get_metric(name).similarity(text, texts[:1]) for text in texts)
    assert 1 == same > near >= far == 0


def test_a_relative_loss_is_the_share_of_a_score_that_went_or_of_the_errors_that_came():
    bleu, wer = get_metric("bleu"), get_metric("wer")
    assert [bleu.relative_loss(40, after) for after in (30, 0, 50)] == [0.25, 1, -0.25]
    assert [wer.relative_loss(before, 40) for before in (30, 0, 50)] == [0.25, 1, -0.25]


def test_a_recipe_can_name_only_the_metrics_that_suit_the_setting():
    assert choices(SimilarityMetricName) == PERCENTAGES
    assert choices(TextMetricName) == TEXT_METRICS
    assert choices(MetricName) == [*TEXT_METRICS, "loss", "perplexity", "bits_per_dim"]
    assert choices(StoredMetricName) == [*choices(MetricName), "reward"]


def test_a_new_member_can_be_named_and_is_handed_the_sources(monkeypatch):
    monkeypatch.setitem(METRICS, "length_ratio", f"{__name__}:LengthRatio")
    assert "length_ratio" in set(choices(TextMetricName)) - set(choices(SimilarityMetricName))
    assert measure("length_ratio", ["abc"], [["unread"]]).score == 50


@pytest.mark.parametrize(
    ("language", "tokenizer", "output", "reference"),
    [
        ("zh-Hant", "zh", "今天天氣很好我們去公園", "今天天氣很好我們去海邊"),
        ("JA", "ja-mecab", "今日は天気がいいので公園に行きます", "今日は天気がいいので海に行きます"),
        ("ko_KR", "ko-mecab", "오늘은 날씨가 좋아서 공원에 갑니다", "오늘은 날씨가 좋아서 바다에 갑니다"),
    ],
)
def test_the_language_chooses_a_tokenizer_that_finds_its_words(language, tokenizer, output, reference):
    segment = [output], [[reference]]
    assert choose_bleu_tokenizer(language, None) == tokenizer
    assert measure("bleu", *segment, tokenizer).score > measure("bleu", *segment).score + 20
    assert measure("ter", *segment, tokenizer).score < 50


def test_without_its_dictionary_a_language_gets_characters_and_a_request_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(sacrebleu_metrics, "find_spec", lambda _: None)
    assert [choose_bleu_tokenizer(language, None) for language in ("ja", "zh", "jam")] == ["char", "zh", "13a"]
    with pytest.raises(InputError, match=r"pip install '\.\[ko\]'"):
        choose_bleu_tokenizer("ko", "ko-mecab")

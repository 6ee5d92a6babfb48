import json
import subprocess
import sys

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.metrics import metrics
from tolmach.ml.metrics.metrics import choose_tokenizer, score
from tolmach.ml.metrics.names import merit

OUTPUTS = ["The cat sat on the mat.", "A dog runs in the big park", "It rains."]
REFERENCES = [
    ["The cat sat on a mat.", "A cat sits on the mat."],
    ["A dog is running in the park.", "The dog runs in the big park."],
    ["It is raining.", "It rains."],
]
IN_ORDER = ["bleu", "chrf", "ter", "token_accuracy", "sequence_accuracy", "cer", "wer", "edit_distance"]


def test_scores_equal_the_sacrebleu_commands(tmp_path):
    for name, lines in zip(("output", "first", "second"), (OUTPUTS, *zip(*REFERENCES, strict=True)), strict=True):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "sacrebleu", "first", "second", "-i", "output", "-m", *IN_ORDER[:3], "-w", "6"]
    printed = json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    for metric, theirs in zip(IN_ORDER[:3], printed, strict=True):
        assert score(metric, OUTPUTS, REFERENCES) == (pytest.approx(theirs["score"]), theirs["signature"])


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("token_accuracy", 100 * 3 / 6),  # a, then x and y; the missing b shifts c
        ("sequence_accuracy", 100 / 3),
        ("wer", 100 * 2 / 6),
        ("cer", 100 * 5 / 11),
        ("edit_distance", 5 / 3),
    ],
)
def test_by_hand(metric, value):
    found = score(metric, ["a c", "x y", ""], [["a b c"], ["far from it", "x y"], ["abc"]]).value
    assert found == pytest.approx(value)


@pytest.mark.parametrize("metric", IN_ORDER)
def test_the_references_beat_other_text_and_a_further_reference_counts(metric):
    seconds = [second for _, second in REFERENCES]
    uneven = [*REFERENCES[:2], ["It rains."]]
    against_both, against_first = (score(metric, seconds, r).value for r in (uneven, [r[:1] for r in REFERENCES]))
    assert against_both == pytest.approx(100 if merit(metric, 1) > 0 else 0)
    assert merit(metric, against_both) > merit(metric, against_first)


@pytest.mark.parametrize(
    ("language", "tokenizer", "output", "reference"),
    [
        ("zh-Hant", "zh", "今天天氣很好我們去公園", "今天天氣很好我們去海邊"),
        ("JA", "ja-mecab", "今日は天気がいいので公園に行きます", "今日は天気がいいので海に行きます"),
        ("ko_KR", "ko-mecab", "오늘은 날씨가 좋아서 공원에 갑니다", "오늘은 날씨가 좋아서 바다에 갑니다"),
    ],
)
def test_the_language_chooses_a_tokenizer_that_finds_its_words(language, tokenizer, output, reference):
    assert choose_tokenizer(language, None) == tokenizer
    assert score("bleu", [output], [[reference]], tokenizer).value > score("bleu", [output], [[reference]]).value + 20
    assert score("ter", [output], [[reference]], tokenizer).value < 50


def test_without_its_dictionary_a_language_gets_characters_and_a_wish_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(metrics, "find_spec", lambda _: None)
    assert [choose_tokenizer(language, None) for language in ("ja", "zh", "jam")] == ["char", "zh", "13a"]
    with pytest.raises(InputError, match=r"pip install '\.\[ko\]'"):
        choose_tokenizer("ko", "ko-mecab")

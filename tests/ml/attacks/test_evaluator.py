import pytest

from tolmach.ml.attacks.evaluator import AttackEvaluator, relative_decrease, succeeds
from tolmach.ml.attacks.perturbation import Perturbed
from tolmach.ml.data.corpora.corpus import Example

EXAMPLES = [Example(1, "Der Hund bellt laut.", "The dog barks loudly."), Example(2, "Ja", "The cat sleeps all day.")]
CLEAN = ["The dog barks loudly.", "The cat sleeps."]


def report(texts, outputs, metric="chrf"):
    evaluator = AttackEvaluator(EXAMPLES, CLEAN, 8, metric, "13a", "13a", "en", further_metrics=["wer"])
    perturbed = [Perturbed(text, int(text != example.source)) for text, example in zip(texts, EXAMPLES, strict=True)]
    return evaluator.report(evaluator.outcomes("test", perturbed, outputs)).model_dump(exclude_unset=True)


def test_the_output_must_suffer_strictly_more_than_the_input():
    decrease = relative_decrease(0.5, 0.3)
    assert decrease == pytest.approx(0.4)
    assert (succeeds(0.7, decrease), succeeds(0.55, decrease), succeeds(0.5, 0.5)) == (True, False, False)
    assert relative_decrease(0.3, 0.5) == relative_decrease(0, 0) == 0


@pytest.mark.parametrize("metric", ["chrf", "bleu", "cer"])
def test_no_change_is_no_success(metric):
    figures = report([example.source for example in EXAMPLES], CLEAN, metric)
    names = "source_chrf", "relative_decrease", "success_rate", "success_rate_without_references", "edit_rate"
    assert [figures[name] for name in names] == [100, 0, 0, 0, 0]
    assert (figures["attacked"], figures["p_value"]["bleu"], figures["worst"]) == (figures["clean"], 1, [])


def test_a_better_translation_is_no_decrease_for_its_sentence_but_a_negative_one_for_the_corpus():
    figures = report([EXAMPLES[0].source, "Jaa"], [example.target for example in EXAMPLES])
    assert (figures["relative_decrease"], figures["corpus_decrease"]["bleu"] < 0) == (0, True)


def test_an_error_rate_that_rises_is_a_decrease():
    figures = report(["Der Hnud bellt laut.", "Ja"], ["The cow barks loudly.", CLEAN[1]])
    assert (figures["clean"]["wer"], figures["attacked"]["wer"]) == pytest.approx((100 * 3 / 9, 100 * 4 / 9))
    assert figures["corpus_decrease"]["wer"] == pytest.approx(1 / 4)


def test_a_small_change_that_ruins_the_output_is_a_success_and_is_listed():
    figures = report(["Der Hnud bellt laut.", "Ja"], ["xxxx", CLEAN[1]])
    assert (figures["relative_decrease"], figures["success_rate"], figures["edit_rate"]) == (0.5, 0.5, 1 / 8)
    assert figures["spread"]["relative_decrease"] == pytest.approx(
        {"mean": 0.5, "deviation": 0.5, "p5": 0.05, "p95": 0.95}
    )
    assert [(row["line"], row["success"]) for row in figures["worst"]] == [(1, True)]


def test_results_in_embedding_space_say_so_and_claim_nothing_about_the_source():
    figures = report([None, None], ["xxxx", CLEAN[1]])
    assert (figures["space"], figures["source_chrf"], figures["success_rate"]) == ("embedding", None, None)
    assert (figures["worst"][0]["space"], figures["worst"][0]["perturbed"]) == ("embedding", None)

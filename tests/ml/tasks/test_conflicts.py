"""Combinations that make no sense, whatever the data."""

import pytest

from tolmach.ml.core.errors import InputError
from tolmach.ml.tasks.parsing import parse_recipe

LM = "model: {family: recurrent_lm}\n"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("objective: {likelihood: entmax, smoothing: szegedy}", "defined for softmax alone"),
        ("objective: {smoothing: {kind: szegedy, distribution: unigram}}", "Unknown key 'distribution'"),
        ("objective: {smoothing: szegedy}\ntraining: {label_smoothing: 0}", "nothing to spread"),
        ("objective: {likelihood: {kind: entmax, alpha: 0.5}}", "objective.likelihood.alpha"),
        ("objective: {likelihood: sparsemax}\ntraining: {selection_metric: perplexity}", "has no perplexity"),
        ("objective: {likelihood: {weight: 0}, online_distillation: {}}", "nothing to minimise"),
        ("objective: {distillation: {teacher: t, weight: 2, combine: interpolation}}", "at most 1"),
        ("objective: {distillation: {teacher: t}}\ntokenizer: {source: word}", "its teacher's tokenizer"),
        ("objective: {online_distillation: {teacher_weights: moving_average}}", "needs training.moving_average"),
        ("objective: {online_distillation: {}}\ntraining: {num_validations: 2}", "at least 3"),
        ("objective: {online_distillation: {}}\ntraining: {max_epochs: 1}", "no epoch to distil in"),
        ("objective: {risk: {}}\ntraining: {bpe_dropout: 0.1}", "even a right translation"),
        ("model: {family: recurrent}\ntraining: {precision: fp16}\nresources: {device: cpu}", "in fp16"),
        ("objective: {risk: {num_candidates: 1}}", "objective.risk.num_candidates"),
        ("objective: {risk: {schedule: mix, probability: 0}}", "objective.risk.probability"),
        ("objective: {risk: {probability: 0.2}}", "mtl has no 'probability'"),
        ("objective: {risk: {warmup_updates: 5}}", "mtl has no 'warmup_updates'"),
        ("objective: {risk: {schedule: warmup, warmup_updates: 9}}\ntraining: {max_updates: 9}", "leaves no update"),
        ("objective: {language: {}}", "needs several languages"),
        ("objective: {language: {}}\nmultilingual: {marking: embedding}", "nothing to learn"),
        ("multilingual: {mask_training: true, mask_decoding: false}", "must decode under them"),
        ("model: {family: recurrent, num_heads: 4}", "has no 'num_heads'"),
        ("model: {family: recurrent, width: 33}", "must be even"),
        ("model: {family: recurrent, combine: serial}", "cannot combine fields by serial"),
        ("model: {cell: gru}", "has no 'cell'"),
        ("model: {combine: serial, gate_alpha: 1.5}", "There is no gate"),
        ("model: {family: recurrent}\ntraining: {activation_checkpointing: true}", "a recurrent model has none"),
        ("model: {attention_alpha: 1.5}\ndecoding: {shortlist: true}", "cannot run this model"),
        ("tokenizer: {source: character, target: symbol, joint: true}", "the same level on both sides"),
        (f"{LM}objective: {{risk: {{}}}}", "Leave this out: objective.risk"),
        (f"{LM}tokenizer: {{source: word}}", "Leave this out: tokenizer.source"),
        (f"{LM}training: {{selection_metric: bleu}}", "no translations to score by bleu"),
        (f"{LM}hints: [context]", "Leave this out: hints"),
        ("model: {family: flowseq}\nhints: [terms]", "Leave it out: hints"),
        ("tokenizer: {source: character}\nhints: [matches]", "raw text, which comes without hints"),
        ("decoding: {raw: true}\nhints: [matches]", "raw text, which comes without hints"),
        ("hints: [glossary]", "'matches', 'terms' or 'context'"),
    ],
)
def test_the_reason_is_given(text, reason):
    with pytest.raises(InputError) as refusal:
        parse_recipe(f"kind: train\nname: m\ndata: {{train: a}}\n{text}".encode())
    assert reason in str(refusal.value)

"""Reading a recipe, its mistakes, and its automatic choices."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.tasks.parsing import parse_recipe
from tolmach.ml.tasks.train.defaults import RunFacts, resolve_training
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.ml.tasks.tune.defaults import resolve_tuning
from tolmach.ml.tasks.tune.inheritance import inherit
from tolmach.ml.training.optimization.schedule import Schedule
from tolmach.ml.training.progress import ModelProgress

MINIMAL = "kind: train\nname: m\ndata: {train: c}\n"
DE_EN = LanguagePair(source="de", target="en")
CAPTIONS = RunFacts("cpu", DE_EN, corpus_pairs=29_000, epoch_tokens=450_000, length_ratio=0.9, held_out_pairs=1000)


def inherited(tune_recipe):
    base = resolve_training(parsed(), CAPTIONS)
    return inherit(tune_recipe, base.checkpoint_config(), base)


def parsed(extra_lines=""):
    return parse_recipe((MINIMAL + extra_lines).encode())


@pytest.mark.parametrize(
    ("extra_lines", "message"),
    [
        ("training: {max_minuts: 5}", "training: Unknown key 'max_minuts'. Did you mean 'max_minutes'?"),
        ("max_minutes: 5", "Did you mean 'training.max_minutes'?"),
        ("zzz: 1", "The keys here are kind, name, data"),
        ("model: {width: 250}", "width is 250 and num_heads is 4. Use a width of 252"),
        ("model: {preset: base, num_heads: 7}", "width is 512 and num_heads is 7"),
        ("model: {preset: huge}", "'tiny', 'small', 'base' or 'big'; got 'huge'"),
        ("model: tiny", "model: Input should be a mapping of keys to values; got 'tiny'"),
        ("training: {max_minutes: 1e999}", "finite"),
        ("training: {max_updates: 0}", "greater than or equal to 1; got '0'"),
        ("training: {seed: true}", "training.seed"),
        ("tokenizer: {reuse: a, vocabulary_size: 900}", "not both"),
        ("resources: {processes: 65}", "resources.processes"),
        ("training: {schedule: cosin}", "training.schedule: The kind should be one of linear, noam,"),
        ("training: {clip_value: 1e39}", "training.clip_value"),
        ("training: {optimizer: {epsilon: 1e-50}}", "training.optimizer.epsilon"),
        ("training: {schedule: [a]}", "got ['a']"),
        ("training: {optimizer: {kind: sgd, momentum: 1}}", "training.optimizer.momentum: Input should be less"),
        ("training: {optimizer: {momentum: 0.5}}", "training.optimizer: Unknown key 'momentum'"),
        ("training: {moving_average: {rate: 0}}", "training.moving_average.rate: Input should be greater than 0"),
        ("training: {moving_average: two_phase}", "training.moving_average.switch_update"),
        ("validation: {batch_tokens: 99, batch_sentences: 9}", "not both"),
        ("validation: {bleu_tokenizer: flores200}", "validation.bleu_tokenizer"),
        ("training: {validate_every: 5, num_validations: 2}", "not both"),
        ('x: "\\UFFFFFFFF"', "not valid YAML"),
        ("model:\xa0{}\ntraining: {}", "no-break space"),
        ("name: again", "gives the key 'name' twice"),
        ("training: {seed: 1", "not valid YAML or JSON at line 4"),
        ("? [a]\n: b", "not valid YAML"),
        ("a: &a [*a]", "not valid YAML"),
        ('tokenizer: {reuse: "a\\0"}', "NUL"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "at most 65,536 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_the_way_out(extra_lines, message):
    with pytest.raises(InputError) as refusal:
        parsed(extra_lines)
    assert message in str(refusal.value)


SWEEP = "{kind: sweep, name: m, recipe: {kind: tune, base: b, data: {train: c}}, search: %s}"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("{kind: trian}", "The kind should be one of train, tune, attack"),
        ("{kind: attack, model: m, data: {test: t}, goal: improve}", "Did you mean 'method.goal'?"),
        ("{kind: attack, model: m, data: {test: t}, method: actor_critic}", "learns, so it needs data.train"),
        ("{kind: attack, model: m, data: {test: t, train: t}, method: actor_critic}", "that it has not seen"),
        ("{kind: attack, model: m, data: {test: t}, training: {max_updates: 1}}", "suite does not learn"),
        ("{kind: attack, model: m, data: {test: t}, resources: {nodes: 2}}", "Only actor_critic can use several"),
        ("{kind: attack, model: m, data: {test: t}, method: {kind: random, rate: 1, max_edits: 1}}", "only one of"),
        ("{kind: tune, name: m, base: b, data: {train: c}, harden: {}}", "Give harden.test or data.valid"),
        ("{kind: tune, name: m, base: b, data: {train: c}, harden: {test: c}}", "a corpus that it trains on"),
        (
            "{kind: tune, name: m, base: b, data: {train: c}, harden: {method: suite}}",
            "noise, random, gradient, trained",
        ),
        ("{kind: tune, name: m, base: b, data: {train: c}, gate: {metric: ter}}", "'withstands' or both"),
        ("{kind: train, name: m, data: {train: [a, {corpus: b, weight: 1}]}}", "every corpus of 'train', or to none"),
        ("{kind: train, name: m, data: {train: [{corpus: b, wieght: 1}]}}", "data.train.0: Unknown key 'wieght'"),
        ("{kind: tune, name: m, base: b, data: {train: c}, tokenizer: {}}", "Unknown key 'tokenizer'"),
        ("{kind: evaluate, models: [{file: f}], data: {test: t}}", "models.0.name: Field required"),
        ("{kind: evaluate, models: [a], data: {test: t}, resources: {processes: 2}}", "resources.processes"),
        ("{kind: import, name: m}", "one of 'repository', 'file' and 'folder'"),
        ("{kind: import, name: m, repository: a/b}", "its 'source_language'"),
        ("{kind: import, name: m, repository: 'http://a/b'}", "not by its address"),
        (SWEEP % "{training.learning_rat: {low: 1, high: 2}}", "Did you mean 'learning_rate'?"),
        (SWEEP % "{training.warmup_updates: {low: 1, high: 9}}", "Add 'integer: true'"),
        (SWEEP % "{model.dropout: {choices: [0.1, 2]}}", "model.dropout: Input should be less"),
        (SWEEP % "{model.dropout: {low: 0, high: 0.5, log: true}}", "must be above 0"),
        (SWEEP % "{training.seed: {choices: [1, 2]}}", "Give data.valid"),
        (
            SWEEP % "{training.optimizer: {choices: [adam, adamw]}, training.optimizer.beta2: {low: 0, high: 0.9}}",
            "lies within",
        ),
        (SWEEP % ("{model" + ".a" * 400 + ": {choices: [1, 2]}}"), "Cannot search 'model.a.a"),
        (
            SWEEP.replace("base: b", "base: b, tuning: {keep: [best_score]}") % "{model.dropout: {low: 0, high: 0.5}}",
            "base's metric",
        ),
        (SWEEP % "{objective.distillation.teacher: {choices: [a, b]}}", "Cannot search 'objective.dist"),
        (
            SWEEP.replace("base: b", "base: b, training: {selection_metric: loss}")
            % "{objective.likelihood: {choices: [entmax, sparsemax]}}",
            "changes what the loss measures",
        ),
        (SWEEP % "{base: {choices: [a, b]}}", "Cannot search 'base'"),
        (SWEEP % "{data.train.1.weight: {low: 1, high: 2}}", "has no field 'data.train.1.weight'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_another_kind_is_named_too(document, message):
    with pytest.raises(InputError) as refusal:
        parse_recipe(document.encode())
    assert message in str(refusal.value)


def test_all_mistakes_are_reported_at_once_with_their_paths():
    with pytest.raises(FieldErrors) as refusal:
        parse_recipe(b"{kind: train, nam: m, data: {train: c}, training: {sed: 1, max_updates: -1}}")
    assert [error.field for error in refusal.value.items] == ["", "name", "training", "training.max_updates"]


def test_yaml_does_not_guess_types():
    recipe = parse_recipe(b"{kind: train, name: 007, data: {train: no, valid: null}, training: {learning_rate: 1e-3}}")
    assert (recipe.name, recipe.data.train, recipe.data.valid) == ("007", "no", None)
    assert recipe.training.learning_rate == 0.001


def test_a_section_whose_lines_are_commented_out_is_empty():
    assert parsed("training:\n  # max_minutes: 5\n") == parsed()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_and_yaml_read_alike_however_they_were_saved(encoding):
    with_tabs = json.dumps(yaml.safe_load(MINIMAL), indent="\t")
    for text in (with_tabs, MINIMAL.replace("\n", "\r\n")):
        assert parse_recipe(text.encode(encoding)) == parsed()


_KEYS = st.sampled_from(["kind", "name", "data", "train", "model", "width", "training", "seed", "schedule", "\ud800"])
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)


@given(st.recursive(_LEAVES, lambda inner: st.lists(inner) | st.dictionaries(_KEYS, inner)) | st.binary())
def test_any_refusal_is_a_message_that_can_be_sent(document):
    with pytest.raises(InputError) as refusal:
        parse_recipe(document if isinstance(document, bytes) else json.dumps(document).encode())
    assert str(refusal.value).encode()


def test_fields_override_the_preset():
    model = resolve_training(parsed("model: {preset: big, width: 512}"), CAPTIONS).model
    assert (model.width, model.num_heads, model.num_encoder_layers) == (512, 16, 6)


def test_a_resolved_recipe_is_complete_and_proof_against_other_data_and_devices():
    recipe = resolve_training(parsed(), CAPTIONS)
    sections = [section for section in recipe.model_dump().values() if isinstance(section, dict)]
    unset = {name for section in sections for name, value in section.items() if value is None}
    assert unset == {
        "valid", "reuse", "max_minutes", "max_epochs", "validate_every", "checkpoint_every", "batch_sentences",
        "early_stopping", "min_learning_rate", "clip_value", "moving_average", "wandb", "combine",
        "joint", "target", "temperature", "distillation", "online_distillation", "risk", "language",
        "fields", "variational",
    }  # fmt: skip
    stored = TrainRecipe.model_validate_json(recipe.model_dump_json())
    assert (
        resolve_training(stored, RunFacts("cuda", DE_EN, 10**7, 10**9, 5.0, "bf16", "zh")).model_dump()
        == recipe.model_dump()
    )


def test_defaults_follow_corpus_and_device():
    small, large = (
        resolve_training(parsed(), CAPTIONS),
        resolve_training(parsed(), RunFacts("cuda", DE_EN, 10**7, 10**9, 3.33)),
    )
    assert (small.model.preset, small.tokenizer.vocabulary_size, small.decoding.max_length_ratio) == ("tiny", 8000, 2)
    assert (large.model.preset, large.tokenizer.vocabulary_size, large.decoding.max_length_ratio) == (
        "base",
        32000,
        3.4,
    )


@pytest.mark.parametrize(
    ("extra_lines", "speed", "expected"),
    [
        ("training: {max_minutes: 2}", 1e11, ("micro", 0, 0)),
        ("training: {max_minutes: 15}", 1e11, ("micro", 0.2, 0)),
        ("training: {max_minutes: 15}", 3e11, ("tiny", 0.1, 0)),
        ("training: {max_minutes: 15}\nresources: {processes: 3}", 1e11, ("tiny", 0.1, 0)),
        ("training: {max_minutes: 600, max_epochs: 2}", 1e11, ("micro", 0, 0)),
        ("training: {max_updates: 2000, batch_tokens: 4000}", 1e11, ("tiny", 0.2, 0)),
        ("", 1e11, ("tiny", 0.3, 0)),
        ("model: {dropout: 0.4}", 1e11, ("tiny", 0.4, None)),
        ("training: {max_minutes: 1}\nmodel: {preset: small}", 1e11, ("small", 0.1, None)),
        ("training: {max_minutes: 1}\nmodel: {num_heads: 2}", 1e11, ("tiny", 0.1, None)),
    ],
)
def test_the_budget_decides_size_and_dropout_unless_the_recipe_does(extra_lines, speed, expected):
    model = resolve_training(parsed(extra_lines), replace(CAPTIONS, operations_per_second=speed)).model
    assert (model.preset, model.dropout, model.inner_dropout) == expected


def test_a_corpus_too_large_to_be_repeated_gets_no_dropout():
    assert resolve_training(parsed(), RunFacts("cuda", DE_EN, 10**7, 10**9, 3)).model.dropout == 0


def test_a_kept_rate_comes_with_its_optimiser():
    recipe = parse_recipe(b"{kind: tune, name: m, base: b, data: {train: c}, tuning: {keep: [schedule]}}")
    training = resolve_tuning(inherited(recipe), CAPTIONS).training
    assert (training.optimizer.kind, training.learning_rate) == ("muon", 0.0045)


@pytest.mark.parametrize(("width", "expected"), [(64, "fp32"), (128, "bf16")])
def test_a_cpu_uses_bfloat16_only_for_a_model_that_gains_by_it(width, expected):
    recipe = resolve_training(parsed(f"model: {{width: {width}}}"), replace(CAPTIONS, precision="bf16"))
    assert recipe.training.precision == expected


@pytest.mark.parametrize("schedule", ["noam", "rsqrt", "inverse_sqrt"])
def test_the_automatic_rate_reaches_the_same_peak_under_any_schedule(schedule):
    settings = resolve_training(parsed(f"training: {{schedule: {schedule}}}"), CAPTIONS).training
    assert Schedule(settings, 256).rate(ModelProgress(step=99)) == pytest.approx(4.5e-3, rel=0.02)


def test_the_automatic_budget_counts_all_batches_of_an_update():
    shared = parsed("training: {accumulation: 3}\nresources: {processes: 3}")
    assert [resolve_training(recipe, CAPTIONS).training.max_updates for recipe in (parsed(), shared)] == [6_750, 750]


@pytest.mark.parametrize(("pairs", "expected"), [(600, (0.001, 300, 240)), (600_000, (0.002, 500, 50_000))])
def test_tuning_defaults_follow_the_size_of_the_corpus(pairs, expected):
    recipe = inherited(parse_recipe(b"{kind: tune, name: m, base: b, data: {train: c}}"))
    recipe = resolve_tuning(recipe, RunFacts("cpu", DE_EN, pairs, 15 * pairs, 1))
    assert (recipe.training.learning_rate, recipe.training.batch_tokens, recipe.training.max_updates) == expected
    assert recipe.validation.batch_tokens == 4000


def test_without_a_kind_no_other_key_is_blamed():
    with pytest.raises(InputError, match=r"^kind: Field required\.$"):
        parse_recipe(b"{models: [a], data: {test: t}}")


def test_a_run_and_the_api_start_without_torch():
    code = "import sys, tolmach.cli.run_attempt, tolmach.api.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0


def test_a_command_of_the_client_loads_neither_torch_nor_the_recipes():
    code = "import sys, tolmach.cli.main; assert not {'torch', 'tolmach.ml.tasks.train.recipe'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0

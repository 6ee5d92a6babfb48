import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import tolmach
from tests.ml.training.trainers import cross_entropy
from tests.support.needs import need
from tests.support.runner import stop_at
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.attacks.vocabulary import EditableVocabulary
from tolmach.ml.core.events import Failed, Measured, RecipeResolved, Saved
from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.families.checkpoint import load_network
from tolmach.ml.families.huggingface import architectures
from tolmach.ml.families.huggingface.hub import WEIGHT_FILES
from tolmach.ml.inference.options import SearchOptions
from tolmach.ml.serving.attention_maps import map_attention
from tolmach.ml.serving.engines import open_translator
from tolmach.ml.serving.export import export
from tolmach.ml.serving.served_checkpoint import ServedCheckpoint
from tolmach.ml.tasks.tune.initialization import copy_weights
from tolmach.ml.training.devices import best_precision
from tolmach.ml.translation.options import TextOptions
from tolmach.ml.translation.sentences.alphabet import Alphabet

DE_EN = {"kind": "import", "name": "m", "source_language": "de", "target_language": "en"}
PAIRS = pairs(6)
SOURCES = [source for source, _ in PAIRS]
PREFIXES = {"marian": ">>eng<< ", "t5": "the cat: "}


@dataclass
class Imported:
    family: str
    folder: Path
    model: object
    tokenizer: object
    checkpoint: object


@pytest.fixture(scope="module")
def imports(runner, tmp_path_factory):
    from tests.ml.families.huggingface import hub_models

    runner.add_corpus("six", PAIRS)
    root, by_family = tmp_path_factory.mktemp("hub"), {}
    for family in ("marian", "m2m", "nllb", "t5"):
        saved = hub_models.save(getattr(hub_models, family), root / family)
        run = runner(DE_EN | {"folder": family, "decoding": {"max_length_ratio": 0.5}}, import_folder=root)
        assert run.result["parameters"]
        by_family[family] = Imported(family, root / family, *saved, run.checkpoint())
    return by_family


@pytest.fixture(params=["marian", "m2m", "nllb", "t5"])
def imported(request, imports):
    return imports[request.param]


def tune(runner, imported, training=None, on_event=None, after=None, **sections):
    settings = {"max_updates": 12, "num_validations": 1, "selection_metric": "loss", "learning_rate": 0.01}
    recipe = {"kind": "tune", "name": "m", "base": "b", "data": {"train": "val", "valid": "six"}}
    recipe |= {
        "training": settings | (training or {}),
        "decoding": {"max_length_ratio": 0.5},
        "resources": {"device": "cpu"},
    }
    return runner(recipe | sections, on_event, after, checkpoints={"b": imported.checkpoint.folder})


def assert_engines_agree(checkpoint, options):
    plain, fast = (
        open_translator(checkpoint, engine, "float32").translate(SOURCES, options)
        for engine in ("pytorch", "ctranslate2")
    )
    assert [best.text for (best,) in plain] == [best.text for (best,) in fast]
    assert [best.score for (best,) in plain] == pytest.approx([best.score for (best,) in fast], abs=2e-3)


def test_the_loss_is_the_librarys_own_with_its_language_tokens_and_prefixes(imported):
    prefixed = [PREFIXES.get(imported.family, "") + source for source in SOURCES]
    inputs = imported.tokenizer(
        prefixed, text_target=[target for _, target in PAIRS], padding=True, return_tensors="pt"
    )
    labels = inputs.pop("labels")
    labels[labels == imported.tokenizer.pad_token_id] = -100
    logits = imported.model(**inputs, labels=labels).logits
    skip = imported.family in {"m2m", "nllb"}  # the target's language token is given, not learned
    library_loss = torch.nn.functional.cross_entropy(logits[:, skip:].mT, labels[:, skip:], reduction="sum")

    tokenizer = imported.checkpoint.tokenizer()
    batch = PairBatch.of([(tokenizer.encode(source), tokenizer.encode_target(target)) for source, target in PAIRS])
    torch.testing.assert_close(cross_entropy(load_network(imported.checkpoint), 0)(batch).total, library_loss)
    assert tokenizer.decode(tokenizer.encode_target(PAIRS[0][1])) == PAIRS[0][1]
    assert not {0, 3} & set(tokenizer.encode("<pad> </s>")[:-1])


def test_it_is_attacked_like_our_own(runner, imported):
    tokenizer, model = imported.checkpoint.tokenizer(), load_network(imported.checkpoint)
    batch = PairBatch.of([(tokenizer.encode(source), tokenizer.encode_target(target)) for source, target in PAIRS])
    from_embeddings = model(batch.source, batch.prefix, model.source_embedding_matrix()[batch.source.ids])
    torch.testing.assert_close(from_embeddings, model(batch.source, batch.prefix))

    sentence = EditableVocabulary(tokenizer).tokenize(SOURCES[0])  # without the prefix and the language
    assert "".join(SOURCES[0][start:end] for start, end in sentence.spans.values()) == SOURCES[0].replace(" ", "")
    method = {"kind": "gradient", "max_edits": 1, "verify": 2}
    recipe = {"kind": "attack", "model": "m", "method": method, "data": {"test": "six"}, "search": {"beam_size": 1}}
    result = runner(recipe, checkpoints={"m": imported.checkpoint.folder}).result
    assert (result["engine"], result["queries_per_sentence"], 50 < result["source_chrf"] < 100) == (
        "ctranslate2",
        4,
        True,
    )


@pytest.mark.parametrize("lora", [None, {"rank": 4}], ids=["full", "lora"])
def test_it_tunes_and_both_engines_then_agree(runner, imported, lora):
    run = tune(runner, imported, {"activation_checkpointing": bool(lora)}, tuning={"lora": lora})
    assert run.result["best"]["score"] < run.result["base"]["score"] - 0.05
    checkpoint = run.checkpoint(step=12)
    for beam_size in (1, 3):
        assert_engines_agree(checkpoint, SearchOptions(beam_size=beam_size))

    # What is stored is what was scored, with any adapters merged in.
    tokenizer = checkpoint.tokenizer()
    loss = cross_entropy(load_network(checkpoint), 0)(
        PairBatch.of([(tokenizer.encode(s), tokenizer.encode_target(t)) for s, t in PAIRS])
    )
    assert loss.total.item() / loss.count == pytest.approx(checkpoint.metadata().score, rel=1e-4)
    before, after = (load_file(c.folder / "model.safetensors") for c in (imported.checkpoint, checkpoint))
    moved = {name for name in before if not before[name].equal(after[name])}
    assert (before.keys() == after.keys(), "source_embedding.weight" in moved) == (True, lora is None)
    assert not [name for name in moved if "embed_positions" in name or (lora and "norm" in name)]


@pytest.mark.parametrize("lora", [None, {"rank": 4}], ids=["full", "lora"])
def test_a_tuning_adds_the_characters_that_its_targets_need(runner, imported, lora):
    targets = ["Öthe <dog> sees", "the cat{}Ö", "sees ÖÖ the ∑"]
    if "marked" not in runner.corpora:
        runner.add_corpus("marked", zip(SOURCES, targets, strict=False))
    old = imported.checkpoint.tokenizer()
    assert all(old.decode(old.encode_target(target)) != target for target in targets)

    run = tune(runner, imported, {"max_updates": 2}, data={"train": "marked"}, tuning={"lora": lora})
    new = run.checkpoint().tokenizer()
    assert set(new.added.characters) == set("Ö<>{}∑")
    assert [new.decode(new.encode_target(target)) for target in targets] == targets
    for source, target in PAIRS:  # all other text is cut as before
        assert (new.encode(source), new.encode_target(target)) == (old.encode(source), old.encode_target(target))
    before, start = load_network(imported.checkpoint), load_network(run.checkpoint(step=0))
    assert start.projection()[: len(old)].equal(before.projection())
    assert len(start.projection()[len(old) :].unique(dim=0)) == 6
    assert_engines_agree(run.checkpoint(), SearchOptions(beam_size=2))
    assert Alphabet(new).normal_form("∑") is None  # it has not learned to read that, so it is still copied


def test_a_tuning_adds_no_character_if_its_gates_attacker_needs_the_old_vocabulary(runner, imports):
    runner.add_corpus("with-a-sum", [(SOURCES[0], "the ∑")])
    gate = {"withstands": [{"corpus": "six", "method": {"kind": "trained", "job": "an-attack"}}]}
    run = tune(runner, imports["t5"], {"max_updates": 1}, data={"train": "with-a-sum"}, gate=gate)
    assert run.checkpoint().shares_tokenizer(imports["t5"].checkpoint)


def test_it_learns_to_write_added_characters_and_a_further_tuning_keeps_them(runner, imports):
    examples = [(SOURCES[0], "Ö <the>"), (SOURCES[1], "{ the } Ω")]
    runner.add_corpus("to-write", examples)
    runner.add_corpus("greek", [(f"λ {source}", f"{target} π") for source, target in pairs(20)])
    sections = {"data": {"train": "to-write"}, "model": {"dropout": 0}, "tuning": {"replay": 0}}
    tuned = tune(runner, imports["marian"], {"max_updates": 150, "warmup_updates": 5}, **sections).checkpoint(150)
    answers = tolmach.load_translator(tuned.folder).translate(SOURCES[:2], raw=True)
    assert [answer["text"] for answer in answers] == [target for _, target in examples]

    further = tune(runner, replace(imports["marian"], checkpoint=tuned), {"max_updates": 1}, data={"train": "greek"})
    tokenizer = further.checkpoint().tokenizer()
    assert tokenizer.added.characters == f"{tuned.tokenizer().added.characters}πλ"
    assert Alphabet(tokenizer).normal_form("λ") == "λ"  # a common letter of the sources


@pytest.mark.parametrize("family", ["marian", "m2m"])
def test_a_stray_output_projection_beside_a_tied_embedding_is_not_used(runner, imports, tmp_path, family):
    folder = shutil.copytree(imports[family].folder, tmp_path / "stray", ignore=shutil.ignore_patterns(*WEIGHT_FILES))
    weights = {name: tensor.clone() for name, tensor in imports[family].model.state_dict().items()}
    save_file(weights | {"lm_head.weight": torch.randn_like(weights["lm_head.weight"])}, folder / "model.safetensors")
    run = runner(DE_EN | {"folder": "stray"}, import_folder=tmp_path)
    assert load_network(run.checkpoint()).projection().equal(load_network(imports[family].checkpoint).projection())


def test_with_lora_an_interpolated_checkpoint_lies_between_the_base_and_the_trained_weights(runner, imports):
    base, settings = imports["marian"], {"max_updates": 4, "warmup_updates": 1}
    free, mixed = (
        tune(runner, base, settings, tuning={"lora": {"rank": 4}, "interpolation": share}).checkpoint(4)
        for share in (0, 0.5)
    )
    weights = (load_network(checkpoint).parameters() for checkpoint in (base.checkpoint, free, mixed))
    for start, end, between in zip(*weights, strict=True):
        torch.testing.assert_close(between, (start + end) / 2)


def test_lora_resumes_exactly_and_its_checkpoints_average(runner, imports):
    settings, sections = (
        {"moving_average": {"rate": 0.5}, "num_validations": 2},
        {"tuning": {"lora": {"dropout": 0.1}, "freeze": ["encoder"]}},
    )
    stopped, unbroken = (tune(runner, imports["marian"], settings, stop, **sections) for stop in (stop_at(10), None))
    resumed = tune(runner, imports["marian"], after=stopped, **stopped.all(RecipeResolved)[0].recipe)
    assert resumed.all(Saved) == [saved for saved in unbroken.all(Saved) if saved.step > 10]
    losses = [
        value
        for event in unbroken.all(Measured)
        for name, value in event.values.items()
        if name in {"valid/loss", "average/loss"}
    ]
    assert losses[2] < losses[3] < losses[0]  # the mean of all three lies between them

    further = {"kind": "tune", "name": "m", "base": "b", "data": {"train": "val"}, "tuning": {"keep": ["optimizer"]}}
    assert "adapters are merged" in runner(further, checkpoints={"b": unbroken.checkpoint().folder}).events[-1].error


def test_an_export_of_it_loads_and_imports(runner, imports, tmp_path):
    checkpoint = imports["m2m"].checkpoint
    export(checkpoint, "m:1", {}, path := tmp_path / "m.zip")
    assert tolmach.load_translator(path).translate(SOURCES) == tolmach.load_translator(checkpoint.folder).translate(
        SOURCES
    )
    again = runner({"kind": "import", "name": "m", "file": "f"}, files={"f": TextFile(path, "m.zip")})
    assert again.checkpoint().manifest == checkpoint.manifest
    with pytest.raises(tolmach.TolmachError, match="reads at most 127"):
        tolmach.load_translator(path).translate("Hund " * 200, raw=True)


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("t5", {"target_language": "fr"}, "does not know de to fr, only: de to en"),
        ("marian", {"target_language": "fi"}, "no token for the language 'fi'"),
        ("nllb", {"source_language": "ipa"}, "no token for the language 'ipa'"),
        ("m2m", {"source_language": "tlh"}, "no token for the language 'tlh'"),
        ("m2m", {"prefix": "x"}, "Leave 'prefix' out"),
        ("m2m", {"source_language": None}, "its source_language"),
    ],
)
def test_a_direction_that_the_model_lacks_is_refused(runner, imports, family, change, message):
    run = runner(DE_EN | {"folder": family} | change, import_folder=imports[family].folder.parent)
    assert message in run.events[-1].error


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"width": 64}}, "The family pretrained has no 'width'"),
        ({"data": {"train": [{"corpus": "val", "tag": "x"}]}}, "no reserved tokens"),
        ({"data": {"train": "val", "source_language": "en"}}, "Import it again"),
        ({"tuning": {"keep": ["schedule"]}}, "an imported model"),
        ({"tuning": {"lora": {}, "reinitialize": ["decoder"]}}, "would never train"),
    ],
)
def test_what_cannot_be_tuned_so_is_refused(runner, imports, sections, message):
    assert message in tune(runner, imports["t5"], **sections).events[-1].error


def test_its_tokenizer_is_not_reused_for_a_new_model(runner, imports):
    recipe = {"kind": "train", "name": "m", "data": {"train": "val"}, "tokenizer": {"reuse": "b"}}
    assert (
        "Tune that model instead" in runner(recipe, checkpoints={"b": imports["t5"].checkpoint.folder}).events[-1].error
    )


def test_naming_a_stack_leaves_the_embedding_out(imported):
    base, model = (load_network(imported.checkpoint) for _ in range(2))
    for parameter in model.parameters():
        parameter.detach().fill_(7)
    copy_weights(model, base, ["decoder"])
    fresh = {name.split(".")[0] for name, parameter in model.named_parameters() if (parameter == 7).all()}
    assert fresh == {"decoder"}


def test_t5_is_kept_from_float16(imported, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    chosen = best_precision(torch.device("cuda"), load_network(imported.checkpoint).fits_float16)
    assert chosen == ("fp32" if imported.family == "t5" else "fp16")


def test_without_the_extra_the_error_names_the_install_command(runner, monkeypatch):
    monkeypatch.setattr(architectures, "find_spec", lambda _: None)
    assert "pip install '.[pretrained]'" in runner(DE_EN | {"repository": "google-t5/t5-small"}).events[-1].error


@pytest.mark.slow
def test_t5_small_from_the_hub_translates_as_in_transformers(runner):
    import transformers

    run = runner(DE_EN | {"repository": "google-t5/t5-small", "source_language": "en", "target_language": "de"})
    need(
        not (isinstance(run.events[-1], Failed) and "Could not download" in run.events[-1].error),
        "the Hugging Face hub",
    )
    folder, texts = run.plan.folder / "scratch" / "download", [target for _, target in PAIRS[:4]]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer([f"translate English to German: {text}" for text in texts], padding=True, return_tensors="pt")
    generated = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).generate(**inputs, max_new_tokens=60)
    for engine in ("pytorch", "ctranslate2"):
        n_best_lists = open_translator(run.checkpoint(), engine, "float32").translate(texts, SearchOptions(beam_size=1))
        assert [best.text for (best,) in n_best_lists] == tokenizer.batch_decode(generated, skip_special_tokens=True)
    shutil.rmtree(run.plan.folder)  # nearly a gigabyte


def test_an_attention_map_has_a_row_of_shares_for_each_token_of_the_target(imported):
    served = ServedCheckpoint(imported.checkpoint.folder)
    pipeline = served.pipeline(options := TextOptions())
    attention = map_attention(pipeline, *PAIRS[0], options)
    weights = torch.tensor(attention.weights)
    assert weights.shape[1:] == (len(attention.target_tokens), len(attention.source_tokens))
    assert torch.allclose(weights.sum(dim=2), torch.tensor(1.0), atol=0.01)
    # A row is where the model looks before it writes that token, so the first does not depend on the target.
    assert torch.allclose(
        torch.tensor(map_attention(pipeline, PAIRS[0][0], PAIRS[1][1], options).weights)[:, 0], weights[:, 0], atol=2e-4
    )


def test_placeholders_and_tags_survive_a_model_that_has_never_seen_any(imported):
    (answer,) = tolmach.load_translator(imported.checkpoint.folder).translate(
        f"%s <b>{SOURCES[0]}</b> so", format="xml"
    )
    assert [answer["text"].count(part) for part in ("%s", "<b>", "</b>")] == [1, 1, 1]

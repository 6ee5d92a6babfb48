"""What an import makes of files that are damaged, or that point elsewhere."""

import json
from pathlib import Path

import pytest
import torch

DE_EN = {"kind": "import", "name": "m", "source_language": "de", "target_language": "en"}


def saved(family, root):
    from tests.ml.families.huggingface import hub_models

    hub_models.save(getattr(hub_models, family), root / "m")
    return root / "m"


def edit(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def untie(folder):
    weights = torch.load(folder / "pytorch_model.bin")
    name = "model.decoder.embed_tokens.weight"
    torch.save(weights | {name: weights[name] + 1}, folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("family", "spoil", "message"),
    [
        ("t5", lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer"),
        ("t5", lambda folder: edit(folder / "config.json", vocab_size=2 * 10**9), "may be at most 1,000,000"),
        ("t5", lambda folder: edit(folder / "tokenizer_config.json", extra_ids=10**9), "may be at most 10,000"),
        ("t5", lambda folder: edit(folder / "config.json", d_ff=10**10), "but the files hold"),
        ("t5", lambda folder: (folder / "config.json").write_text("{"), "do not make a model"),
        ("t5", lambda folder: (folder / "model.safetensors").write_text("version https://git-lfs"), "git lfs pull"),
        ("marian", untie, "two that differ"),
    ],
)
def test_a_damaged_model_is_refused(runner, tmp_path, family, spoil, message):
    spoil(saved(family, tmp_path))
    assert message in runner(DE_EN | {"folder": "m"}, import_folder=tmp_path).events[-1].error


@pytest.mark.parametrize("name", ["tokenizer_config.json", "special_tokens_map.json"])
def test_a_tokenizers_settings_name_no_other_file(runner, tmp_path, name):
    folder = saved("marian", tmp_path)
    (folder / "tokenizer_config.json").unlink()
    missing = str(tmp_path / "elsewhere")
    edit(
        folder / name, vocab=missing, source_spm=missing, init_inputs=[missing], sp_model_kwargs={"model_file": missing}
    )
    assert runner(DE_EN | {"folder": "m"}, import_folder=tmp_path).result["parameters"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_code_of_a_model_is_run(runner, tmp_path):
    folder, sprung = saved("marian", tmp_path), tmp_path / "sprung"
    (folder / "own.py").write_text(f"open({str(sprung)!r}, 'w')")

    def bring_in(**changes):
        for name in ("config.json", "tokenizer_config.json"):
            edit(folder / name, **changes)
        return runner(DE_EN | {"folder": "m"}, import_folder=tmp_path)

    assert bring_in(auto_map={"AutoConfig": "own.X", "AutoTokenizer": ["own.X", None]}).result["parameters"]
    assert "fc1.bias is [48], not [50]" in bring_in(encoder_ffn_dim=50).events[-1].error
    torch.save({"x": Trap(sprung)}, folder / "pytorch_model.bin")
    assert "could run code" in bring_in().events[-1].error
    assert "of the type 'own'" in bring_in(model_type="own").events[-1].error
    assert not sprung.exists()

import pytest

from tests.support import toys
from tolmach.ml.data.files.lines import TextFile


@pytest.mark.parametrize("inner", ["\r", "\u2028"])
def test_two_pairs_stay_two_from_import_to_scoring(add, runner, tmp_path, inner):
    runner.corpora["broken"] = add({"a.de": f"a{inner}b\nc\n", "a.en": "x\ny\n"}).corpus.folder
    run = runner(toys.brief("m", max_updates=1) | {"data": {"train": "broken", "valid": "broken"}})
    assert (run.result["train_pairs"], run.result["valid_pairs"]) == (2, 2)

    (path := tmp_path / "other").write_bytes(f"x{inner}z\ny\n".encode())
    systems = ["m", {"name": "other", "file": "f"}]
    recipe = {"kind": "evaluate", "models": systems, "data": {"test": "broken"}, "metrics": ["chrf"]}
    scored = runner(recipe, checkpoints={"m": run.checkpoint().folder}, files={"f": TextFile(path, "other")})
    rows = (scored.plan.folder / "artifacts" / "sentences.jsonl").read_bytes().splitlines()
    assert (scored.result["sentences"], len(rows), len(scored.result["systems"])) == (2, 2, 2)

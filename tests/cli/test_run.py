import pytest
import yaml

import tolmach as public
from tests.support import toys
from tests.support.service import tolmach


@pytest.fixture
def run(phrasebook, tmp_path):
    def start(recipe, out):
        data = recipe["data"] | {"source_language": "de", "target_language": "en"}
        (path := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe | {"data": data}))
        return tolmach("run", path, "--out", tmp_path / out, cwd=phrasebook["train"][0].parent)

    return start


def test_a_recipe_runs_on_files_and_its_model_loads_in_process(run, tmp_path):
    best = tmp_path / "first" / "best"
    assert run(toys.recipe("local"), "first").stdout == f"{best}\n"
    translator = public.load_translator(best)
    (translation,) = translator.translate("Heute sieht der kleine Hund die alte Katze.", n_best=2)
    assert (translation["text"], len(translation["alternatives"])) == ("Today the small dog sees the old cat.", 1)
    with pytest.raises(public.TolmachError, match="Did you mean 'beam_size'"):
        translator.translate("Hund", beamsize=1)

    assert "is not empty" in run(toys.brief("local"), "first").stderr
    borrowing = toys.brief("second") | {"data": {"train": "val"}, "tokenizer": {"reuse": str(best)}}
    assert run(borrowing, "second").returncode == 0
    assert (tmp_path / "second/best/tokenizer.model").read_bytes() == (best / "tokenizer.model").read_bytes()


def test_a_missing_file_is_named_and_the_folder_stays_usable(run, tmp_path):
    done = run(toys.brief("m") | {"data": {"train": "train", "valid": "dev"}}, "out")
    assert done.returncode == 1
    assert "Found neither dev.de nor dev.de.gz" in done.stderr
    assert list((tmp_path / "out").iterdir()) == []


def test_an_output_cut_by_its_bound_carries_a_warning(run, tmp_path):
    assert run(toys.brief("looping", max_updates=1) | {"decoding": {"max_length_ratio": 0.1}}, "out").returncode == 0
    (translation,) = public.load_translator(tmp_path / "out" / "best").translate("Hund")
    assert "length bound" in translation["warnings"][0]

"""The `evaluate` job, on files."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import toys
from tolmach.cli.demo.phrasebook import pairs
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.corpus import Corpus, Example
from tolmach.ml.data.files.lines import TextFile


@pytest.fixture(scope="module")
def models(runner):
    return {
        name: runner(toys.recipe(name, max_updates=updates, num_validations=1)).checkpoint().folder
        for name, updates in [("weak", 40), ("strong", 90)]
    }


@pytest.fixture
def evaluate(runner, models, tmp_path):
    def run(systems, test="test", output=None, raw=False, settings=None, **plan):
        path = tmp_path / "other.txt"
        path.write_bytes((output or "").encode())
        recipe = {"kind": "evaluate", "models": systems, "data": {"test": test}, "resources": {"device": "cpu"}}
        return runner(
            recipe | {"raw": raw} | (settings or {}), checkpoints=models, files={"f": TextFile(path, path.name)}, **plan
        )

    return run


def sentence_rows(run):
    return list(map(json.loads, (run.plan.folder / "artifacts" / "sentences.jsonl").read_bytes().splitlines()))


def test_scores_intervals_and_p_values_equal_the_sacrebleu_commands(evaluate, phrasebook, tmp_path):
    run = evaluate(["weak", "strong"])
    rows, systems = sentence_rows(run), run.result["systems"]
    for index in range(2):
        (tmp_path / str(index)).write_text("".join(f"{row['outputs'][index]}\n" for row in rows))
    options = ["-i", "0", "1", "-m", "bleu", "chrf", "ter", "--paired-bs", "-f", "text", "-w", "4"]
    command = [sys.executable, "-m", "sacrebleu", phrasebook["test"][1], *options]
    printed = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout.decode()
    printed_scores = [tuple(map(float, cell)) for cell in re.findall(r"([\d.]+) \(([\d.]+) ± ([\d.]+)\)", printed)]
    scores = [score for system in systems for score in system["scores"].values()]
    for score, (value, mean, spread) in zip(scores, printed_scores, strict=True):
        assert [score["score"], *score["interval"]] == pytest.approx([value, mean - spread, mean + spread], abs=2e-4)
    assert [f"{score['p_value']:.4f}" for score in scores[3:]] == re.findall(r"\(p = ([\d.]+)\)", printed)
    assert systems[1]["scores"]["bleu"]["significant"]
    assert "bs:1000|seed:12345" in systems[1]["scores"]["bleu"]["signature"]
    assert sum(bucket["sentences"] for bucket in systems[0]["by_length"]) == len(rows)
    assert systems[0]["sentences_per_second"] > 0
    gains = sorted((row["chrf"][1] - row["chrf"][0] for row in rows), reverse=True)
    assert [row["chrf_difference"] for row in systems[1]["largest_gains"]] == gains[:10]


def test_every_metric_of_text_is_tested_against_the_baseline_in_its_own_direction(evaluate):
    directions = {"token_accuracy": True, "cer": False, "wer": False, "edit_distance": False}
    result = evaluate(["weak", "strong"], "val", settings={"metrics": list(directions)}).result
    strong = result["systems"][1]
    assert result["higher_is_better"] == directions
    assert {name: score["difference"] > 0 for name, score in strong["scores"].items()} == directions
    assert all(score["significant"] for score in strong["scores"].values())
    assert directions.keys() <= strong["by_length"][0].keys()


def test_a_model_does_not_differ_significantly_from_itself(evaluate):
    _, again = evaluate(["weak", "weak"], "val").result["systems"]
    assert {(score["p_value"], score["significant"]) for score in again["scores"].values()} == {(1, False)}
    assert again["largest_gains"] == again["largest_losses"] == []


@pytest.mark.parametrize(
    "output",
    [
        "a b c d\nw x y z",
        "a b c d\nw x y z\n \n",
        "a b c d\n\nw x y z\n\n\n",
        "\ufeffa b c d\r\ndropped\r\nw x y z\r\ndropped too\r\n",
    ],
)
def test_a_file_has_a_line_for_each_pair_or_for_each_line_of_the_import(runner, evaluate, output, tmp_path):
    examples = [Example(1, "eins", "a b c d"), Example(3, "zwei", "w x y z")]
    runner.corpora["gappy"] = Corpus.write(
        tmp_path / "gappy", examples, LanguagePair(source="de", target="en"), count_lines=lambda: 4
    ).folder
    systems = [{"name": "rival", "file": "f"}, "weak"]
    from_file, from_model = evaluate(systems, "gappy", output).result["systems"]
    assert (from_file["name"], from_file["scores"]["ter"]["score"]) == ("rival", 0)
    assert len(from_model["largest_losses"]) == 2
    assert "Give exactly 2 lines" in evaluate(systems, "gappy", "a\nb\n\n\n").events[-1].error
    assert "other.txt has 3 lines, but the test corpus has 2" in evaluate(systems, "gappy", "a\nb\nc").events[-1].error


def test_seen_and_overlong_sentences_are_warned_of(runner, evaluate):
    (source, target), (unseen, _) = pairs(2)
    runner.add_corpus(
        "leaky", [(f"{source} Wirklich", "x"), (source.upper().rstrip("."), target), (unseen, "y"), ("a " * 2000, "z")]
    )
    runner.add_corpus("turned", [(target, source)], "de", "en")
    run = evaluate(["weak", "strong"], "leaky", raw=True, learned_from={"strong": {"turned": runner.corpora["turned"]}})
    (too_long,), (_, seen, near) = (system["warnings"] for system in run.result["systems"])
    assert too_long.startswith("Line 4 has ")
    assert too_long.endswith("scored as blank: 1.")
    assert seen.startswith("1 of the 4 test sentences occur in 'turned', which it has trained on (lines: 2)")
    assert near.startswith("1 of the 4 test sentences have a near duplicate in 'turned'")
    assert run.result["systems"][1]["overlap"] == {"exact": 1, "near": 1}

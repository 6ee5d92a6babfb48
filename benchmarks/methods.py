"""The methods in examples/, each beside a plain baseline with the same budget, through a running service.

python benchmarks/methods.py DATA g2p g2p_risk online inflection recurrent risk rerank

A model that the service has already trained from the same recipe is used again.
"""

import argparse
import json
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from tolmach import Client
from tolmach.ml.tasks.table import RECIPE

EXAMPLES = Path(__file__).parents[1] / "examples"
SPLITS = ("train", "val", "test")
G2P = {"fr": "fre", "hu": "hun"}
INFLECTION = {"de": "german", "tr": "turkish", "fi": "finnish"}

Document = dict[str, Any]


def example(file: str, **changes: Any) -> Document:
    """Return a recipe from examples/ with changes. A section is merged into the example's, and None removes a key."""

    def merged(original: Any, change: Any) -> Any:
        if not (isinstance(original, dict) and isinstance(change, dict)):
            return change
        both = original | {key: merged(original.get(key), value) for key, value in change.items()}
        return {key: value for key, value in both.items() if value is not None}

    return dict(merged(yaml.safe_load((EXAMPLES / f"{file}.yaml").read_bytes()), changes))


def in_full(recipe: Document) -> Document:
    """Return a recipe with all its defaults, so that two recipes can be compared."""
    return RECIPE.validate_python(recipe).model_dump()


class ExperimentSuite:
    """The base of a set of experiments on a running service. Each public method of a subclass is one."""

    def __init__(self, data: Path, split: str) -> None:
        self._client, self._data, self._split = Client(), data, split

    def _captions(self) -> None:
        """Add the three splits of Multi30k de-en, unless the service has them."""
        names = ("train", "val", "test_2016_flickr")
        files = [[f"multi30k/raw/{name}.{language}.gz" for language in ("de", "en")] for name in names]
        self._add("multi30k", files, "de", "en")

    def _add(
        self, name: str, files: list[list[str]], source: str, target: str, options: Document | None = None
    ) -> None:
        """Add the corpora NAME-train, NAME-val and NAME-test from these files, unless the service has them."""
        existing = {corpus["name"] for corpus in self._client.corpora()}
        for split, split_files in zip(SPLITS, files, strict=True):
            if (corpus := f"{name}-{split}") not in existing:
                paths = [self._data / path for path in split_files]
                self._client.add_corpus(corpus, paths, source_language=source, target_language=target, options=options)

    def _run(self, recipe: Document) -> Document:
        return self._client.wait(self._client.submit(recipe)["id"])

    def _train(self, recipe: Document) -> Document:
        """Run a recipe unless a job has run it before, promote that job's version, and return the job."""
        earlier = (self._client.job(job["id"]) for job in self._client.jobs(state="succeeded", name=recipe["name"]))
        job = next((job for job in earlier if in_full(job["recipe"]) == in_full(recipe)), None) or self._run(recipe)
        versions = self._client.model(job["name"])["versions"]
        self._client.promote(
            job["name"], next(version["version"] for version in versions if version["job"] == job["id"])
        )
        return job

    def _curve(self, job: Document, name: str) -> dict[int, float]:
        return {point["step"]: point["value"] for point in self._client.metrics(job["id"])[name]}


class Experiments(ExperimentSuite):
    def g2p(self) -> Document:
        """Compare sparse attention and loss with plain ones, on pronunciations."""
        figures = {}
        for language in G2P:
            data, name = self._pronunciations(language), "pronunciation" + ("" if language == "fr" else f"-{language}")
            plain = {"objective": None, "model": {"attention_alpha": None}, "training": {"label_smoothing": None}}
            runs = [
                self._train(example("g2p", name=f"{name}-plain", data=data, validation={"diagnostics": True}, **plain)),
                self._train(example("g2p", name=name, data=data)),
            ]
            figures[language] = self._compare(runs, f"g2p-{language}", "sequence_accuracy")
        return figures

    def g2p_risk(self) -> Document:
        """Compare minimum risk training with plain tuning, on pronunciations."""
        base = self._train(example("g2p", data=self._pronunciations("fr")))
        plain = self._train(example("g2p-risk", name="pronunciation-tuned", objective=None))
        runs = [plain, self._train(example("g2p-risk"))]
        costs = {run["name"]: self._curve(run, "valid/wer") for run in runs}
        return {"validation_cost": costs} | self._compare([base, *runs], "g2p-fr", "sequence_accuracy")

    def online(self) -> Document:
        """Compare online distillation with plain training, on pronunciations."""
        self._pronunciations("fr")
        plain = self._train(example("g2p-online-distillation", name="pronunciation-offline", objective=None))
        online = self._train(example("g2p-online-distillation"))
        points = self._curve(online, "train/online_distillation_on").items()
        switches = {
            next(run_of_points)[0]: "on" if on else "off"
            for on, run_of_points in groupby(points, lambda point: point[1] > 0)
        }
        return {"switches": switches} | self._compare([plain, online], "g2p-fr", "sequence_accuracy")

    def inflection(self) -> Document:
        """Compare the sparse model of two encoders with a plain one of one, on inflection."""
        for language, name in INFLECTION.items():
            files = [[f"inflection/{name}-{split}.tsv"] for split in ("train-high", "dev", "test")]
            self._add(f"inflection-{language}", files, language, language, {"columns": [1, 2], "fields": {"tags": 3}})
        one_encoder = {"combine": "joined", "attention_alpha": None, "gate_alpha": None}
        plain = example("inflection", name="inflection-plain", objective=None, model=one_encoder)
        runs = [self._train(plain), self._train(example("inflection"))]
        return {language: self._compare(runs, f"inflection-{language}", "sequence_accuracy") for language in INFLECTION}

    def recurrent(self) -> Document:
        """Compare the recurrent model with the Transformer, on Multi30k."""
        self._captions()
        runs = [self._train(example("recurrent"))]
        runs.insert(0, self._train(example("recurrent", name="captions-transformer", model=None)))
        return self._compare(runs, "multi30k", "bleu")

    def risk(self) -> Document:
        """Compare minimum risk training with plain tuning, on Multi30k."""
        self._captions()
        base = self._train(example("recurrent"))
        runs = [self._train(example("risk", name="captions-tuned", objective=None)), self._train(example("risk"))]
        scores = {run["name"]: self._curve(run, "valid/bleu") for run in runs}
        return {"validation_bleu": scores} | self._compare([base, *runs], "multi30k", "bleu")

    def rerank(self) -> Document:
        """Measure what reranking with a language model gains, on Multi30k."""
        self._captions()
        self._train(example("recurrent"))
        perplexity = self._curve(self._train(example("language-model")), "valid/perplexity")
        # Until the settings are final, the test corpus stays unseen, and the weight is all there is to report.
        if self._split != "test":
            return {"perplexity": perplexity}
        systems = self._run(example("rerank"))["result"]["systems"]
        scores = {system["name"]: system["scores"]["bleu"] for system in systems}
        return {"perplexity": perplexity, "rerank": systems[1]["rerank"]} | scores

    def _pronunciations(self, language: str) -> Document:
        """Add a language's corpora of pronunciations, and return a recipe's section `data` for them."""
        files = [[f"g2p/{G2P[language]}_{split}.tsv"] for split in ("train", "dev", "test")]
        self._add(f"g2p-{language}", files, language, "ipa")
        return {"train": f"g2p-{language}-train", "valid": f"g2p-{language}-val"}

    def _compare(self, jobs: list[Document], corpus: str, metric: str) -> Document:
        """Evaluate the jobs' models on a corpus, and return each one's score beside its size and its time."""
        models, test = [job["name"] for job in jobs], f"{corpus}-{self._split}"
        report = self._run(
            {"kind": "evaluate", "raw": True, "models": models, "data": {"test": test}, "metrics": [metric]}
        )
        return {
            job["name"]: {
                metric: system["scores"][metric],
                "warnings": system["warnings"],
                **{name: job["result"][name] for name in ("parameters", "updates", "minutes")},
                "diagnostics": job["result"]["best"]["diagnostics"],
            }
            for job, system in zip(jobs, report["result"]["systems"], strict=True)
        }


def main(suite: type[ExperimentSuite], description: str | None) -> None:
    """Run the experiments of `suite` that the command line names, and print a line of JSON for each."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=[name for name in vars(suite) if name[0] != "_"])
    parser.add_argument("--split", choices=SPLITS[1:], default="test", help="val, while choosing settings")
    arguments = parser.parse_args()
    experiments = suite(arguments.data, arguments.split)
    for name in arguments.experiments:
        print(json.dumps({name: getattr(experiments, name)()}), flush=True)


if __name__ == "__main__":
    main(Experiments, __doc__)

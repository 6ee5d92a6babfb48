"""How the time to prepare a corpus, and the trainer's memory, grow with its size.

    python benchmarks/large_corpus.py DATA/tatoeba/train.de.gz DATA/tatoeba/train.en.gz

It imports the corpus once as it is and once repeated, and runs a short job with the defaults on each, in a process
of its own. Preparing is the import, and all that the job does before its first update, without the time that Python
takes to start. Private memory is what no file backs, sampled from outside: the system can drop mapped pages.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from tolmach.ml.core.events import Failed, Pruned, Started, Succeeded
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.corpora.importer import import_corpus
from tolmach.ml.data.files.input_file import FileLimits
from tolmach.ml.data.files.lines import TextFile, read_lines
from tolmach.ml.tasks.plan import Plan
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.workers.process import JobProcess, Node


def repeated(path: Path, times: int, copy: Path) -> TextFile:
    """Write the lines of `path` so many times over into `copy`, and return that file."""
    text = "".join(f"{line}\n" for line in read_lines(TextFile(path, path.name), FileLimits()))
    with copy.open("w", encoding="utf-8") as file:
        file.writelines([text] * times)
    return TextFile(copy, copy.name)


def measure(source: Path, target: Path, times: int, updates: int, folder: Path) -> dict[str, float]:
    """Import the repeated corpus and train on it briefly. Return the times and the peak memory."""
    files = [repeated(source, times, folder / "source"), repeated(target, times, folder / "target")]
    began = time.perf_counter()
    corpus, _ = import_corpus(files, LanguagePair(source="source", target="target"), folder / "corpus", FileLimits())
    import_seconds = time.perf_counter() - began

    recipe = TrainRecipe.model_validate(
        {
            "kind": "train",
            "name": "large",
            "data": {"train": "corpus", "cleaning": False},  # which would drop the repeats
            "training": {"max_updates": updates, "num_validations": 1},
            "resources": {"device": "cpu"},
        }
    )
    plan = Plan(job_id="large", recipe=recipe, folder=folder, corpora={"corpus": corpus.folder})
    moments: dict[type, float] = {}
    peaks = {"preparing": 0, "training": 0}
    with closing(JobProcess(plan, Node())) as job:
        (process,) = psutil.Process().children()
        while not job.outcome and not job.has_ended():
            for event in job.new_events():
                moments.setdefault(type(event), time.perf_counter())
            memory, phase = process.memory_info(), "training" if Started in moments else "preparing"
            peaks[phase] = max(peaks[phase], memory.rss - memory.shared)
            time.sleep(0.02)
        job.new_events()
    if not isinstance(job.outcome, Succeeded):
        sys.exit(job.outcome.error if isinstance(job.outcome, Failed) else job.cause_of_death())
    return {
        "pairs": len(corpus),
        "vocabulary_size": job.outcome.result["vocabulary_size"],
        "import_seconds": round(import_seconds, 1),
        # A job's first event comes when it has loaded its code and looked for earlier checkpoints.
        "job_seconds": round(moments[Started] - moments[Pruned], 1),
        **{f"{phase}_private_mb": round(peak / 1e6) for phase, peak in peaks.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--updates", type=int, default=30)
    arguments = parser.parse_args()
    runs = []
    for times in (1, arguments.times):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(measure(arguments.source, arguments.target, times, arguments.updates, Path(folder)))
    seconds = [run["import_seconds"] + run["job_seconds"] for run in runs]
    peaks = [max(run["preparing_private_mb"], run["training_private_mb"]) for run in runs]
    growth = {"time_ratio": round(seconds[1] / seconds[0], 1), "private_mb_added": peaks[1] - peaks[0]}
    print(json.dumps({"once": runs[0], "repeated": runs[1], **growth}, indent=2))


if __name__ == "__main__":
    main()

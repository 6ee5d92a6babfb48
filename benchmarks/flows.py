"""The three flow and likelihood models of examples/, through a running service.

python benchmarks/flows.py DATA flowseq latency cifar10 mnist fashion

A model that the service has already trained from the same recipe is used again.
"""

import gzip
import io
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np
from methods import Document, ExperimentSuite, example, main
from PIL import Image

from tolmach.ml.data.images import pictures

FASHION = Path("/usr/share/datasets/fashion-mnist")  # of Debian's dataset-fashion-mnist
DOCS = Path(__file__).parents[1] / "docs" / "images"
RESCORER, FLOWSEQ = "captions-transformer", "captions-flowseq"
CANDIDATES = {"num_lengths": 3, "num_draws": 5}
SEARCHES: dict[str, Document] = {
    "argmax": {},
    "importance_weighted": {"parallel": {"method": "importance_weighted", **CANDIDATES}, "temperature": 0.4, "seed": 1},
    "noisy": {"parallel": {"method": "noisy", "judge": RESCORER, **CANDIDATES}, "temperature": 0.4, "seed": 1},
}


def _medians(times: dict[int, list[float]]) -> dict[int, float]:
    return {min_words: round(median(milliseconds), 1) for min_words, milliseconds in times.items()}


class Flows(ExperimentSuite):
    """The experiments on FlowSeq and on the models of images."""

    def flowseq(self) -> Document:
        """Return FlowSeq's BLEU with each of its searches."""
        job = self._translators()
        figures = {}
        for name, search in SEARCHES.items():
            recipe = {"kind": "evaluate", "raw": True, "models": [FLOWSEQ], "data": {"test": f"multi30k-{self._split}"}}
            (system,) = self._run(recipe | {"metrics": ["bleu"], "search": search})["result"]["systems"]
            figures[name] = system["scores"]["bleu"]["score"]
        return figures | {name: job["result"][name] for name in ("parameters", "updates", "minutes", "best")}

    def latency(self) -> Document:
        """Return the median milliseconds of a request for one sentence, by the length of its reference."""
        self._translators()
        on_pytorch: Document = {"length_penalty": "gnmt"}  # which CTranslate2 does not have
        searches = {name: (FLOWSEQ, search) for name, search in SEARCHES.items()} | {
            "pytorch_greedy": (RESCORER, on_pytorch | {"beam_size": 1}),
            "pytorch_beam": (RESCORER, on_pytorch),
            "ctranslate2_greedy": (RESCORER, {"beam_size": 1}),
            "ctranslate2_beam": (RESCORER, {}),
        }
        by_length = defaultdict(list)
        for pair in self._client.examples(f"multi30k-{self._split}"):
            by_length[min(len(pair["target"].split()) // 8, 3) * 8].append(pair["source"])
        times: dict[str, dict[int, list[float]]] = {name: defaultdict(list) for name in searches}
        for min_words, sources in sorted(by_length.items()):
            for source in sources[:40]:
                for name, (model, search) in searches.items():
                    started = time.perf_counter()
                    self._client.translate(model, source, **search)
                    times[name][min_words].append(1000 * (time.perf_counter() - started))
        return {name: _medians(by_words) for name, by_words in times.items()}

    def cifar10(self) -> Document:
        return self._densities("cifar10", flip=True)

    def mnist(self) -> Document:
        return self._densities("mnist", flip=False)

    def fashion(self) -> Document:
        """Train both models of images on Fashion-MNIST, and write their pictures into the docs."""
        images = np.frombuffer(gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8)
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "fashion.npz"), images=images.reshape(-1, 28, 28))
            self._add_images("fashion", path)
        figures = {}
        for family in ("wolf", "pixelcnn"):
            recipe = example(family, name=f"fashion-{family}", data={"train": "fashion"}, training={"max_minutes": 5})
            recipe |= {"objective": {"variational": {"free_bits": 48}}} if family == "wolf" else {}
            job = self._train(recipe)
            figures[family] = best = job["result"]["best"]
            for sheet in ["samples", "switches"] if family == "wolf" else ["samples"]:
                small = Image.open(io.BytesIO(self._client.artifact(job["id"], f"{sheet}-{best['step']}.png")))
                large = small.resize((2 * small.width, 2 * small.height), Image.Resampling.NEAREST)
                large.save(DOCS / f"{family}-{sheet}.png", optimize=True)
        return figures

    def _translators(self) -> Document:
        """Train FlowSeq and the Transformer that rescores it, and return FlowSeq's job."""
        self._captions()
        self._train(example("recurrent", name=RESCORER, model=None))
        return self._train(example("flowseq"))

    def _add_images(self, name: str, path: Path) -> None:
        if name not in {corpus["name"] for corpus in self._client.corpora()}:
            self._client.add_corpus(name, path)

    def _densities(self, name: str, flip: bool) -> Document:
        """Train both models on a set of images, and return their bits per dimension.

        The best checkpoint is chosen on images that are held out of the training file.
        """
        self._add_images(name, self._data / "images" / f"{name}_train.npz")
        test = [pictures.png(image) for image in np.load(self._data / "images" / f"{name}_test.npz")["images"]]
        batches = [test[n : n + 50] for n in range(0, len(test), 50)]
        images = self._client.images
        figures = {}
        for family in ("wolf", "pixelcnn"):
            model = f"{name}-{family}"
            result = self._train(example(family, name=model, data={"train": name, "flip": flip}))["result"]
            figures[family] = family_figures = {key: result[key] for key in ("parameters", "epochs", "minutes", "best")}
            if self._split == "test":
                family_figures["test"] = fmean(
                    bits for batch in batches for bits in images.score(model, batch)["bits_per_dim"]
                )
            if self._split == "test" and family == "wolf":
                decoded = [
                    file
                    for batch in batches
                    for file in images.decode(model, images.encode(model, batch)["codes"])["images"]
                ]
                family_figures["decoded_exactly"] = sum(
                    original == copy for original, copy in zip(test, decoded, strict=True)
                )
        return figures


if __name__ == "__main__":
    main(Flows, __doc__)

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
from methods import Document, Trials, example, main
from PIL import Image

from tolmach.ml.data.images import pictures

FASHION = Path("/usr/share/datasets/fashion-mnist")  # of Debian's dataset-fashion-mnist
DOCS = Path(__file__).parents[1] / "docs" / "images"
JUDGE, FLOWSEQ = "captions-transformer", "captions-flowseq"
CANDIDATES = {"num_lengths": 3, "num_draws": 5}
SEARCHES: dict[str, Document] = {
    "argmax": {},
    "importance_weighted": {"parallel": {"method": "importance_weighted", **CANDIDATES}, "temperature": 0.4, "seed": 1},
    "noisy": {"parallel": {"method": "noisy", "judge": JUDGE, **CANDIDATES}, "temperature": 0.4, "seed": 1},
}


class Flows(Trials):
    def flowseq(self) -> Document:
        job, figures = self._translators(), {}
        for name, search in SEARCHES.items():
            recipe = {"kind": "evaluate", "raw": True, "models": [FLOWSEQ], "data": {"test": f"multi30k-{self._split}"}}
            (system,) = self._run(recipe | {"metrics": ["bleu"], "search": search})["result"]["systems"]
            figures[name] = system["scores"]["bleu"]["score"]
        return figures | {name: job["result"][name] for name in ("parameters", "updates", "minutes", "best")}

    def latency(self) -> Document:
        """Median milliseconds of a request for one sentence, by the words of the reference."""
        self._translators()
        on_pytorch: Document = {"length_penalty": "gnmt"}  # which CTranslate2 does not have
        ways = {name: (FLOWSEQ, search) for name, search in SEARCHES.items()} | {
            "pytorch_greedy": (JUDGE, on_pytorch | {"beam_size": 1}),
            "pytorch_beam": (JUDGE, on_pytorch),
            "ctranslate2_greedy": (JUDGE, {"beam_size": 1}),
            "ctranslate2_beam": (JUDGE, {}),
        }
        by_length = defaultdict(list)
        for pair in self._client.examples(f"multi30k-{self._split}"):
            by_length[min(len(pair["target"].split()) // 8, 3) * 8].append(pair["source"])
        times: dict[str, dict[int, list[float]]] = {name: defaultdict(list) for name in ways}
        for least, sources in sorted(by_length.items()):
            for source in sources[:40]:
                for name, (model, search) in ways.items():
                    started = time.perf_counter()
                    self._client.translate(model, source, **search)
                    times[name][least].append(1000 * (time.perf_counter() - started))
        return {name: {least: round(median(own), 1) for least, own in found.items()} for name, found in times.items()}

    def cifar10(self) -> Document:
        return self._densities("cifar10", flip=True)

    def mnist(self) -> Document:
        return self._densities("mnist", flip=False)

    def fashion(self) -> Document:
        """Makes the pictures of the docs."""
        images = np.frombuffer(gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8)
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "fashion.npz"), images=images.reshape(-1, 28, 28))
            self._add_images("fashion", path)
        figures = {}
        for family in ("wolf", "pixelcnn"):
            recipe = example(family, name=f"fashion-{family}", data={"train": "fashion"}, training={"max_minutes": 5})
            recipe |= {"objective": {"variational": {"free_bits": 48}}} if family == "wolf" else {}
            figures[family] = best = (job := self._train(recipe))["result"]["best"]
            for sheet in ["samples", "switches"] if family == "wolf" else ["samples"]:
                small = Image.open(io.BytesIO(self._client.artifact(job["id"], f"{sheet}-{best['step']}.png")))
                large = small.resize((2 * small.width, 2 * small.height), Image.Resampling.NEAREST)
                large.save(DOCS / f"{family}-{sheet}.png", optimize=True)
        return figures

    def _translators(self) -> Document:
        self._captions()
        self._train(example("recurrent", name=JUDGE, model=None))
        return self._train(example("flowseq"))

    def _add_images(self, name: str, path: Path) -> None:
        if name not in {corpus["name"] for corpus in self._client.corpora()}:
            self._client.add_corpus(name, path)

    def _densities(self, name: str, flip: bool) -> Document:
        """The best checkpoint is chosen on images that are held out of the training file."""
        self._add_images(name, self._data / "images" / f"{name}_train.npz")
        test = [pictures.png(image) for image in np.load(self._data / "images" / f"{name}_test.npz")["images"]]
        batches, figures, images = [test[n : n + 50] for n in range(0, len(test), 50)], {}, self._client.images
        for family in ("wolf", "pixelcnn"):
            model = f"{name}-{family}"
            result = self._train(example(family, name=model, data={"train": name, "flip": flip}))["result"]
            figures[family] = own = {key: result[key] for key in ("parameters", "epochs", "minutes", "best")}
            if self._split == "test":
                own["test"] = fmean(bits for some in batches for bits in images.score(model, some)["bits_per_dim"])
            if self._split == "test" and family == "wolf":
                back = [
                    file
                    for some in batches
                    for file in images.decode(model, images.encode(model, some)["codes"])["images"]
                ]
                own["decoded_exactly"] = sum(one == other for one, other in zip(test, back, strict=True))
        return figures


if __name__ == "__main__":
    main(Flows, __doc__)

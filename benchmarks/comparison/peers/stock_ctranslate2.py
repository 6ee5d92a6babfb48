"""CTranslate2 as its documentation uses it. This file runs in an environment that has nothing else.

python stock_ctranslate2.py MODEL WORKERS THREADS BATCH_SIZE < pieces.json
"""

import json
import sys
import time

import ctranslate2


def main() -> None:
    model, (workers, threads, batch_size) = sys.argv[1], map(int, sys.argv[2:])
    sources = json.load(sys.stdin)
    translator = ctranslate2.Translator(model, compute_type="int8", inter_threads=workers, intra_threads=threads)
    translator.translate_batch(sources[: workers * batch_size], max_batch_size=batch_size, beam_size=5)
    start = time.perf_counter()
    results = translator.translate_batch(sources, max_batch_size=batch_size, beam_size=5)  # it sorts them by length
    print(json.dumps({"seconds": time.perf_counter() - start, "outputs": [result.hypotheses[0] for result in results]}))


if __name__ == "__main__":
    main()

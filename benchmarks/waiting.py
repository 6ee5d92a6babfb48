"""How long one sentence takes on an idle service, and while it translates a long document.

python benchmarks/waiting.py MODEL SENTENCES.gz
"""

import argparse
import gzip
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tolmach import Client

IDLE_REQUESTS = 100


def measure(model: str, lines: list[str]) -> dict[str, object]:
    """Return the milliseconds of single sentences, while idle and while `lines` are translated as a document."""
    client = Client()

    def milliseconds(line: str) -> float:
        start = time.perf_counter()
        client.translate(model, line)
        return 1000 * (time.perf_counter() - start)

    def summary(times: list[float]) -> dict[str, int]:
        return {"requests": len(times), "median": round(statistics.median(times)), "slowest": round(max(times))}

    milliseconds(lines[0])  # which loads the model
    idle = list(map(milliseconds, lines[:IDLE_REQUESTS]))
    busy: list[float] = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        source = Path(folder, "long.txt")
        source.write_text("\n".join(lines), encoding="utf-8")
        start = time.perf_counter()
        document = pool.submit(Client().translate_document, source, Path(folder, "out.txt"), model=model)
        while not document.done():
            busy.append(milliseconds(lines[len(busy) % len(lines)]))
        document.result()
    return {"idle": summary(idle), "busy": summary(busy), "document_seconds": round(time.perf_counter() - start, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("sentences", type=Path)
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.model, gzip.decompress(arguments.sentences.read_bytes()).decode().splitlines())))


if __name__ == "__main__":
    main()

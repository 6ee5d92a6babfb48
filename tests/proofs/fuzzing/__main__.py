"""Fuzzes one target: `python -m tests.proofs.fuzzing TARGET SECONDS FOLDER`.

It goes on after a fault, and keeps the shortest input of each in FOLDER/faults.
"""

import re
import sys
import time
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tolmach"], enable_loader_override=False):
    import tolmach.ml.data.images.importer  # noqa: F401  (which is otherwise imported late, and so not watched)
    from tests.proofs.fuzzing.targets import APART, TARGETS

SLOW_SECONDS = 5  # of processor time, for a few thousand bytes
ODD_BYTES = [
    APART,
    b"\0",
    b"\r",
    b"\xef\xbb\xbf",
    b"\xed\xa0\x80",
    b"\\ud800",
    b"\\u0000",
    b"&#0;",
    b"&#xD800;",
    b"&a;",
]
ODD_BYTES += [
    b"1e999",
    b"NaN",
    b"-1",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b"&a ",
    b"*a",
    b"<<: ",
    b"? ",
    b"../",
    "²İ\u2028".encode(),
]

name, seconds, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
target, inputs, faults = TARGETS[name], folder / "inputs", folder / "faults"


def save_fault(label, data, description):
    path = faults / re.sub(r"\W+", "-", label)
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text(description, errors="replace")


def run(data):
    began = time.process_time()
    try:
        target(data)
    except Exception as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        save_fault(f"{type(error).__name__} {Path(last.filename).stem} {last.lineno}", data, traceback.format_exc())
    if (took := time.process_time() - began) > SLOW_SECONDS:
        save_fault("slow", data, f"{took:.0f} seconds")


for subfolder in (inputs, faults):
    subfolder.mkdir(parents=True, exist_ok=True)
words = set(ODD_BYTES)
for number, seed in enumerate(target.seeds()):
    assert target(seed), f"Seed {number} is refused."  # which also loads what is loaded only once
    (inputs / f"seed-{number}").write_bytes(seed)
    words.update(re.findall(rb"<[^<>]{1,60}>|[\w.-]{2,40}[:=]?", seed))
spelled = ('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word)) for word in sorted(words))
(folder / "words").write_text("".join(spelled))

options = [f"-max_total_time={seconds}", "-seed=1", "-timeout=120", "-rss_limit_mb=4000", "-len_control=0"]
atheris.Setup([sys.argv[0], *options, f"-dict={folder / 'words'}", f"-artifact_prefix={faults}/", str(inputs)], run)
atheris.Fuzz()

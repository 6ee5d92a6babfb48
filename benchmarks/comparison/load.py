"""Clients that each send a request as soon as they have the last one's answer.

They share the cores with the service, so they speak HTTP by themselves: a library would cost as much as the server.
"""

import asyncio
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from comparison.ours import Service


@dataclass(frozen=True)
class Answers:
    """The translations of a load test, with the seconds that it took."""

    outputs: list[str]
    seconds: float
    waits: list[float]  # the seconds of each request


def send(service: Service, options: Mapping[str, Any], texts: list[str], clients: int, per_request: int) -> Answers:
    """Translate each text once, in requests of `per_request` texts from `clients` concurrent connections."""
    address = urlsplit(service.url)
    head = (
        f"POST /api/v1/translate HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {service.key}\r\n"
        "Content-Type: application/json\r\nContent-Length: "
    )
    bodies = [json.dumps({**options, "text": texts[n : n + per_request]}) for n in range(0, len(texts), per_request)]
    requests = [f"{head}{len(body)}\r\n\r\n{body}".encode() for body in bodies]
    answers, waits = [b""] * len(requests), [0.0] * len(requests)

    async def client(indices: Iterator[int]) -> None:
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        for n in indices:
            start = time.perf_counter()
            writer.write(requests[n])
            headers = await reader.readuntil(b"\r\n\r\n")
            if not (headers.startswith(b"HTTP/1.1 200") and (length := re.search(rb"content-length: (\d+)", headers))):
                raise RuntimeError(f"The service refused a request: {headers.decode()}")
            answers[n] = await reader.readexactly(int(length[1]))
            waits[n] = time.perf_counter() - start
        writer.close()

    async def run_clients() -> float:
        start, indices = time.perf_counter(), iter(range(len(requests)))
        await asyncio.gather(*(client(indices) for _ in range(clients)))
        return time.perf_counter() - start

    seconds = asyncio.run(run_clients())
    return Answers(
        [translation["text"] for answer in answers for translation in json.loads(answer)["translations"]],
        seconds,
        waits,
    )

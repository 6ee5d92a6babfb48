"""The clients share the cores with the service, so they speak HTTP by themselves: a library would cost as much."""

import asyncio
import json
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random
from statistics import median, quantiles
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.support import toys
from tests.support.service import Service
from tolmach.cli.demo.phrasebook import pairs

SECONDS = int(os.environ.get("LOAD_SECONDS", 600))
MOST_CONNECTIONS = 2000


class Clients:
    def __init__(self, service):
        self._address, self._key = urlsplit(service.url), service.key
        self._random, self._sentences = Random(1), [source for source, _ in pairs(30_000)]
        self._idle = []
        self.statuses, self.waits = Counter(), []

    async def ask(self):
        """Send one request, of one sentence or of twenty, and record its status and its time."""
        texts = self._random.sample(self._sentences, self._random.choice([1, 20]))
        body, began = json.dumps({"model": "toy", "text": texts}).encode(), time.monotonic()
        head = f"POST /api/v1/translate HTTP/1.1\r\nHost: {self._address.netloc}\r\nContent-Length: {len(body)}\r\n"
        head += f"Authorization: Bearer {self._key}\r\nContent-Type: application/json\r\n\r\n"
        try:
            reader, writer = await self._connection()
            writer.write(head.encode() + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        except (OSError, EOFError) as error:
            self.statuses[type(error).__name__] += 1
            return
        self._idle.append((reader, writer, time.monotonic()))
        self.statuses[status := int(headers.split()[1])] += 1
        if status == 200:
            assert len(json.loads(answer)["translations"]) == len(texts)
            self.waits.append(time.monotonic() - began)
        else:
            assert b"retry-after" in headers

    async def _connection(self):
        while self._idle:
            reader, writer, since = self._idle.pop()
            if time.monotonic() - since < 2:  # the server closes it after five seconds
                return reader, writer
            writer.close()
        return await asyncio.open_connection(self._address.hostname, self._address.port)

    async def capacity(self, seconds):
        """Return the answers a second to 64 clients, each of which waits for one before it asks again."""

        async def keep_asking():
            while time.monotonic() < began + seconds:
                await self.ask()

        began = time.monotonic()
        await asyncio.gather(*(keep_asking() for _ in range(64)))
        return self.statuses[200] / (time.monotonic() - began)

    async def flood(self, rate, seconds):
        """Send `rate` requests a second at random moments, whether or not the earlier ones have been answered."""
        due = began = time.monotonic()
        places = asyncio.Semaphore(MOST_CONNECTIONS)
        async with asyncio.TaskGroup() as group:
            while (due := due + self._random.expovariate(rate)) < began + seconds:
                await asyncio.sleep(due - time.monotonic())
                if places.locked():
                    self.statuses["not sent, since too many have no answer"] += 1
                    continue
                await places.acquire()
                group.create_task(self.ask()).add_done_callback(lambda _: places.release())


def watch(service, seconds):
    """Poll `/health`, and return how long each answer took and the API's megabytes at that moment."""
    waits, megabytes, end = [], [], time.monotonic() + seconds
    with httpx.Client(timeout=30) as http:
        while (began := time.monotonic()) < end:
            assert http.get(f"{service.url}/health").status_code == 200
            waits.append(time.monotonic() - began)
            megabytes.append(psutil.Process(service.process.pid).memory_info().rss / 1e6)
            time.sleep(max(began + 0.5 - time.monotonic(), 0))
    return waits, megabytes


def spread(waits):
    return {
        "median": round(median(waits), 3),
        "p99": round(quantiles(waits, n=100)[-1], 3),
        "max": round(max(waits), 3),
    }


@pytest.mark.proof
@pytest.mark.timeout(SECONDS + 600)
def test_twice_the_capacity_is_shed_in_good_order(tmp_path, phrasebook, postgres, redis, report):
    servers = {"TOLMACH_DATABASE_URL": postgres.new_database(), "TOLMACH_BROKER_URL": redis.url}
    with Service(tmp_path / "home", **servers) as service, ThreadPoolExecutor() as pool:
        service.add_corpora(phrasebook)
        service.client.wait(service.client.submit(toys.recipe("toy"))["id"])
        service.client.translate("toy", "Heute")
        job_id = service.client.submit(toys.endless("beside"))["id"]
        service.job_when(job_id, lambda job: job["progress"]["step"])
        capacity = asyncio.run(Clients(service).capacity(30))

        first_step = service.client.job(job_id)["progress"]["step"]
        watching = pool.submit(watch, service, SECONDS)
        asyncio.run((clients := Clients(service)).flood(2 * capacity, SECONDS))
        health, megabytes = watching.result()
        job = service.client.job(job_id)
        tenth = len(megabytes) // 10
        memory = [round(median(megabytes[n * tenth : (n + 1) * tenth])) for n in range(10)]
        report(
            capacity=round(capacity, 1),
            statuses=clients.statuses,
            answered_a_second=round(clients.statuses[200] / SECONDS, 1),
            seconds_to_answer=spread(clients.waits),
            health_seconds=spread(health),
            megabytes_by_tenth=memory,
            updates=job["progress"]["step"] - first_step,
        )
        assert {200, 429} <= clients.statuses.keys() <= {200, 429, 503}
        assert max(health) < 1
        assert max(memory[2:]) < 1.03 * memory[1]
        assert (job["state"], job["attempt"]) == ("running", 1)
        assert job["progress"]["step"] > first_step
        assert service.client.translate("toy", "Heute")["translations"]

"""HTTP calls for tests. They wait longer than httpx's default of five seconds, which a busy machine can exceed."""

from functools import partial

import httpx

PATIENCE = 120  # seconds; it only ends a test that hangs

client = partial(httpx.Client, timeout=PATIENCE)
get = partial(httpx.request, "GET", timeout=PATIENCE)
post = partial(httpx.request, "POST", timeout=PATIENCE)

"""httpx with a longer limit than its five seconds, which a busy machine can take to answer."""

from functools import partial

import httpx

PATIENCE = 120  # seconds; it only ends a test that hangs

client = partial(httpx.Client, timeout=PATIENCE)
get = partial(httpx.request, "GET", timeout=PATIENCE)
post = partial(httpx.request, "POST", timeout=PATIENCE)

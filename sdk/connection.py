"""Finding the service, sending it requests, repeating those whose answer is lost, and raising its refusals."""

import json
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from tolmach.errors import TolmachError

DEFAULT_URL = "http://127.0.0.1:8000"
_POLL_SECONDS = 0.5
_PATIENCE_SECONDS = 60  # with a service that has stopped answering, while waiting
_PAGE_SIZE = 1000
_CHUNK_BYTES = 1 << 20
_RETRY_PAUSES = (0.2, 1, 2, 4)  # seconds
# These only compute an answer. Every other route that is not read by GET is an action.
_READ_ONLY_ROUTES = re.compile(r"translate|score|attention|jobs/check|(images|language-models|session)(/.*)?")
# These are about the whole installation, so they must work even if the chosen project does not exist.
_INSTALLATION_ROUTES = {"projects", "people"}

PROJECT_HEADER = "Tolmach-Project"
PROJECT_VARIABLE = "TOLMACH_PROJECT"


@dataclass
class FileBody:
    """A file as the body of a request, read from its start each time that it is sent."""

    path: Path
    on_chunk: Callable[[int], object] | None = None
    _reported_bytes: int = 0

    def __iter__(self) -> Iterator[bytes]:
        sent_bytes = 0
        try:
            with self.path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
                    sent_bytes += len(chunk)
                    self._report(sent_bytes)
        except OSError as error:
            raise TolmachError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _report(self, sent_bytes: int) -> None:
        """Tell `on_chunk` of each byte once, however often it is sent."""
        if self.on_chunk and sent_bytes > self._reported_bytes:
            self.on_chunk(sent_bytes - self._reported_bytes)
            self._reported_bytes = sent_bytes


class Connection:
    """The address of a service, a key for it, the project to act in, and the HTTP connections to it.

    Each method takes a route as the parts of its path below `/api/v1`, and passes its `options` on to httpx.
    """

    def __init__(self, url: str | None, key: str | None, timeout: float | None, project: str | None) -> None:
        local_url = _read_home_file("url") or DEFAULT_URL
        self.url = (url or os.environ.get("TOLMACH_URL") or local_url).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise TolmachError(f"The service's address must start with http:// or https://; got {self.url!r}.")
        key = key or os.environ.get("TOLMACH_KEY")
        is_local_service = self.url.replace("//localhost", "//127.0.0.1") == local_url
        if not key and is_local_service:
            key = os.environ.get("TOLMACH_ADMIN_KEY") or _read_home_file("admin.key")  # never sent anywhere else
        if not key:
            raise TolmachError(
                f"There is no key for {self.url}. Set TOLMACH_KEY, or start a service with `tolmach up`."
            )
        key = key.strip()
        if not (key.isascii() and key.isprintable()):
            raise TolmachError("The key has characters that no key has. Copy it again.")
        self.project = project or chosen_project()
        if self.project and not re.fullmatch(r"[!-~]+", self.project):  # or it could not be sent in a header
            raise TolmachError(f"No project can be named {self.project!r}. `tolmach projects` lists yours.")
        try:
            self._new_client = partial(
                httpx.Client,
                base_url=f"{self.url}/api/v1",
                headers={"Authorization": f"Bearer {key}"},
                timeout=httpx.Timeout(timeout, connect=10),
                trust_env=httpx.URL(self.url).host not in {"127.0.0.1", "localhost", "::1"},  # no proxy for these
            )
            self._idle_clients = [self._new_client()]
        except httpx.InvalidURL as error:
            raise TolmachError(f"{self.url!r} is not an address: {error}.") from None

    def send(self, method: str, *path: str, **options: Any) -> httpx.Response:
        """Send a request and return its response. Raises `TolmachError` unless that is a success."""
        if method == "GET" or _READ_ONLY_ROUTES.fullmatch("/".join(path)):
            return self._send_once(method, path, options)
        return self._send_action(method, path, options)

    def _send_action(self, method: str, path: tuple[str, ...], options: dict[str, Any]) -> httpx.Response:
        """Send a request that changes something. If its answer is lost, ask again under the same idempotency key."""
        options["headers"] = {"Idempotency-Key": str(uuid.uuid4()), **options.get("headers", {})}
        body = options.get("content")
        is_pipe = isinstance(body, FileBody) and not body.path.is_file()
        pauses = [] if is_pipe else list(_RETRY_PAUSES)
        is_in_doubt = False  # whether any sending may have been carried out
        while True:
            try:
                return self._send_once(method, path, options)
            except TolmachError as error:
                is_in_doubt = is_in_doubt or _may_have_arrived(error)
                if not is_in_doubt or error.status not in {None, 429, 502, 503, 504}:
                    raise
                if not pauses or isinstance(error.__cause__, httpx.ReadTimeout):  # the caller will wait no longer
                    advice = "The request may have been carried out, so look before you repeat it."
                    raise TolmachError(f"{error} {advice}", error.status) from error
            time.sleep(pauses.pop(0))

    def _send_once(self, method: str, path: tuple[str, ...], options: dict[str, Any]) -> httpx.Response:
        with self._stream(method, path, options) as response:
            response.read()
        return response

    def download(self, destination: Path, *path: str, **options: Any) -> None:
        """Save the answer to a GET as a file, which appears whole or not at all."""
        draft = destination.with_name(f".{destination.name}.part")
        try:
            with draft.open("wb") as file, self._stream("GET", path, options) as response:
                file.writelines(response.iter_bytes())
            draft.replace(destination)
        except OSError as error:
            raise TolmachError(f"Cannot write {destination}: {error.strerror}.") from None
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def _stream(self, method: str, path: tuple[str, ...], options: dict[str, Any]) -> Iterator[httpx.Response]:
        """Yield a successful response whose body is still to be read, or raise `TolmachError`.

        Each part of the path is quoted, so that a name cannot lead to another route.
        """
        route = "/".join(quote(part, safe="", errors="replace").replace(".", "%2E") for part in path)
        if self.project and path[0] not in _INSTALLATION_ROUTES:
            options = options | {"headers": {PROJECT_HEADER: self.project, **options.get("headers", {})}}
        try:
            with self._borrow_client() as client, client.stream(method, route, **options) as response:
                if response.is_success:
                    yield response
                    return
                response.read()
        except httpx.TransportError as error:
            raise TolmachError(f"No answer from {self.url} ({error}). Is the service running?") from error
        try:
            detail = response.json()["detail"]
        except (ValueError, LookupError, TypeError):
            detail = f"{self.url} answered {response.status_code} {response.reason_phrase}."
        raise TolmachError(detail, response.status_code)

    @contextmanager
    def _borrow_client(self) -> Iterator[httpx.Client]:
        """Yield an httpx client that no other request is using.

        Threads cannot share one, because its pool may close a connection that it has just given to another thread.
        """
        try:
            client = self._idle_clients.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle_clients.append(client)

    def call(self, method: str, *path: str, body: object = None, **options: Any) -> dict[str, Any]:
        """Send a request, with `body` as JSON if there is one, and return the JSON of its answer."""
        if body is not None:  # as ASCII, so that even a broken string reaches the service, which names the fault
            options["content"] = json.dumps(body)
            options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        try:
            answer: dict[str, Any] = self.send(method, *path, **options).json()
        except json.JSONDecodeError:
            raise TolmachError(f"{self.url} did not answer in JSON. Is that Tolmach's address?") from None
        return answer

    def list_all(
        self, *path: str, limit: int | None = None, offset: int = 0, **filters: str | None
    ) -> list[dict[str, Any]]:
        """Return the items of a paged list, up to `limit`, in as many requests as that takes."""
        items: list[dict[str, Any]] = []
        query = {name: value for name, value in filters.items() if value is not None}
        while limit is None or len(items) < limit:
            size = _PAGE_SIZE if limit is None else min(_PAGE_SIZE, limit - len(items))
            page = self.call("GET", *path, params={**query, "limit": size, "offset": offset + len(items)})
            items += page["items"]
            if offset + len(items) >= page["total"] or not page["items"]:
                break
        return items

    def close(self) -> None:
        """Close the HTTP connections."""
        for client in self._idle_clients:
            client.close()


def chosen_project() -> str | None:
    """Return the project that the environment names, if it names one."""
    return os.environ.get(PROJECT_VARIABLE) or None


def dashboard_link(url: str, token: str, project: str | None) -> str:
    """Return the address that signs a browser in, and opens the project if one is given.

    The token is in the link's fragment, which a browser sends to no server.
    """
    query = f"?project={quote(project, safe='')}" if project else ""
    return f"{url}/{query}#token={token}"


def poll(fetch: Callable[[], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield what `fetch` returns, again and again. Once the service has answered, a short restart is waited out."""
    answer = fetch()
    answered_at = time.monotonic()
    while True:
        yield answer
        time.sleep(_POLL_SECONDS)
        try:
            answer = fetch()
            answered_at = time.monotonic()
        except TolmachError as error:
            is_unreachable = error.status in {None, 502, 503, 504}
            if not is_unreachable or time.monotonic() - answered_at > _PATIENCE_SECONDS:
                raise


def _may_have_arrived(error: TolmachError) -> bool:
    """Return whether the request may have reached the service, though no answer of the service has come back."""
    broken = (httpx.ReadError, httpx.WriteError, httpx.ReadTimeout, httpx.RemoteProtocolError)
    return isinstance(error.__cause__, broken) or error.status in {502, 504}


def _read_home_file(name: str) -> str | None:
    """Return the text of a file that a service on this machine has left in its home folder, if it has."""
    path = Path(os.environ.get("TOLMACH_HOME") or "~/.tolmach").expanduser() / name
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError:
        return None

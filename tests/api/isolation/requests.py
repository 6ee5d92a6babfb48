"""A request with placeholders, and the routes that the application really has."""

import re
from dataclasses import dataclass
from functools import partial

from fastapi.routing import iter_route_contexts
from starlette.routing import Mount

from tolmach.api.app import PREFIX

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_DASHBOARD = {"GET /", "GET /docs"}  # files that are the same for everyone, or a note if they have not been built


@dataclass(frozen=True)
class Request:
    """One line of the table in `routes.py`."""

    method: str
    url: str
    options: dict
    """Further arguments for httpx, such as `json`."""
    refused: int | None
    """The status with which even a project's admin is refused, when it names its own things."""

    @property
    def route(self):
        return _route(self.method, self.url.partition("?")[0])

    @property
    def placeholders(self):
        return list(dict.fromkeys(_PLACEHOLDER.findall(f"{self.url} {self.options}")))

    def filled(self, values):
        """Return the request with these values in place of its placeholders."""
        return Request(self.method, _fill(self.url, values), _fill(self.options, values), self.refused)

    def __str__(self):
        return f"{self.method} {self.url} {self.options or ''}"[:400]


def _request(method, path, json=None, *, root=PREFIX, refused=None, **options):
    return Request(method, root + path, options if json is None else options | {"json": json}, refused)


get, post, put, patch, delete = (partial(_request, method) for method in ("GET", "POST", "PUT", "PATCH", "DELETE"))


def get_and_post(path, parameters, **options):
    """Return both requests for a route that takes its parameters in the query or in a form."""
    query = "&".join(f"{name}={value}" for name, value in parameters.items())
    return get(f"{path}?{query}", **options), post(path, data=parameters, **options)


def routes_of(app, root=""):
    """Return the routes of an application and of all that are mounted in it, in the form of `Request.route`."""
    routes = set()
    for route in iter_route_contexts(app.routes):
        if isinstance(route.original_route, Mount):
            routes |= routes_of(route.original_route.app, root + route.path) or {f"MOUNT {root}{route.path}"}
        else:
            methods = set(route.methods or ["WEBSOCKET"])
            if "GET" in methods:
                methods.discard("HEAD")  # the same answer without its body
            routes |= {_route(method, root + route.path) for method in methods}
    return routes - _DASHBOARD


def _route(method, path):
    """Return a route with a star for each of its parameters, as in `GET /api/v1/jobs/*/logs`."""
    return f"{method} " + "/".join("*" if "{" in segment else segment for segment in path.split("/"))


def _fill(template, values):
    match template:
        case str():
            return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], template)
        case list():
            return [_fill(item, values) for item in template]
        case dict():
            return {name: _fill(item, values) for name, item in template.items()}
    return template

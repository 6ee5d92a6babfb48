"""The session cookie, and the rule that keeps other sites from using it."""

from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response

from tolmach.store.auth.sign_ins import LIFETIMES


def session_token(request: Request) -> str | None:
    return request.cookies.get(_name(request))


def set_session(request: Request, response: Response, token: str) -> None:
    # A proxy may have ended TLS. The browser's own word for where the page came from is the surest.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    seconds = round(LIFETIMES["session"].total_seconds())
    response.set_cookie(_name(request), token, seconds, path="/api/", secure=secure, httponly=True, samesite="strict")


def clear_session(request: Request, response: Response) -> None:
    response.delete_cookie(_name(request), path="/api/", httponly=True, samesite="strict")


def require_own_origin(request: Request) -> None:
    """Of a request that may change something. SameSite is not enough: another port is the same site."""
    if request.method in {"GET", "HEAD"}:
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    # Browsers send Sec-Fetch-Site over TLS and to loopback only. Whoever sends neither header is no browser.
    if site in {"same-origin", "none"} or (site is None and (origin is None or _is_own(origin, request))):
        return
    raise HTTPException(
        403,
        "This request comes from another origin than the dashboard's, and is refused. "
        "If a proxy is in between, have it pass the Host header on unchanged.",
    )


def _is_own(origin: str, request: Request) -> bool:
    try:
        return urlsplit(origin).netloc.lower() == request.headers.get("host", "").lower() != ""
    except ValueError:
        return False


def _name(request: Request) -> str:
    """Cookies know no ports, so two installations on one host would sign each other out."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"tolmach_{port}" if port.isascii() and port.isdecimal() else "tolmach"

"""Who may call a route: the bearer token, and the checks that keep other sites' pages out."""

import hmac
from http import HTTPStatus

from aiohttp import web

from dkde_node._api.routes import Access
from dkde_node._daemon.addresses import ip_of
from dkde_node._daemon.secret_file import SecretFile
from dkde_node._daemon.settings import Settings
from dkde_node._daemon.web.problems import HttpError


class Guard:
    def __init__(self, settings: Settings, tokens: SecretFile | None) -> None:
        self._tokens = tokens
        self._public_read = settings.public_read
        # A page can point its own name at 127.0.0.1, and so pass for the same origin.
        self._checks_host = settings.listen.is_loopback or bool(settings.allowed_hosts)
        own = (address.host for address in (settings.listen, settings.advertise) if address)
        self._names = {"localhost", *own, *(name.lower() for name in settings.allowed_hosts)}
        self._last_good_host: str | None = None

    def check(self, request: web.Request, access: Access) -> None:
        headers = request.headers
        host, origin = headers.get("Host"), headers.get("Origin")
        if origin is not None and origin.partition("://")[2].lower() != (host or "").lower():
            raise HttpError(HTTPStatus.FORBIDDEN, "a page of another origin may not call this node")
        if access == "open" or self._has_token(headers.get("Authorization")):
            return
        if self._tokens is not None and not (access == "read" and self._public_read):
            cause = "is wrong" if "Authorization" in headers else "is missing"
            raise HttpError(
                HTTPStatus.UNAUTHORIZED,
                f"the API token {cause}; send `Authorization: Bearer TOKEN`, or give the command "
                "--api-token-file",
            )
        if self._checks_host and host is not None and host != self._last_good_host:
            self._check_host(host)

    def _has_token(self, authorization: str | None) -> bool:
        if authorization is None or self._tokens is None:
            return False
        scheme, _, given = authorization.encode(errors="surrogateescape").partition(b" ")
        return scheme.lower() == b"bearer" and any(
            hmac.compare_digest(given.strip(), token) for token in self._tokens.secrets
        )

    def _check_host(self, host: str) -> None:
        name = host_name(host)
        if not (name in self._names or name.endswith(".localhost") or ip_of(name)):
            raise HttpError(
                HTTPStatus.FORBIDDEN,
                f"this node does not answer to the host name {name[:100]!r}; use its address, or "
                "start it with --allowed-host",
            )
        self._last_good_host = host


def host_name(header: str) -> str:
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    return name.lower()

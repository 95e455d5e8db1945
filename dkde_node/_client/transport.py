"""One call over HTTP: the request, its retries, and its problem as a typed error."""

import asyncio
import io
import os
import random
import ssl
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from urllib.parse import urlsplit

import aiohttp
import msgspec

from dkde_node import _errors as errors
from dkde_node._api.shapes.operations import Problem
from dkde_node._certificates import refusal_of_certificate
from dkde_node._client.calls import RouteCall
from dkde_node._client.proxies import Proxy, proxy_for
from dkde_node._version import VERSION

DEFAULT_PORT = 7420

_USER_AGENT = f"dkde-node/{VERSION}"  # without one, a node answers as for release 0.1.0
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 1.0
_CONNECT_S = 10.0
# Done twice, these could hit what came after the first time. Samples are safe by their key.
_ONCE_ONLY = ("leave", "delete")
_MAY_CONFLICT = ("define", "samples", "delete", "join", "sync", "retire")  # others lack data
_PROXY_REMEDY = "check that variable, or add the node to NO_PROXY"

_ERRORS: dict[int, type[errors.DkdeError]] = {
    HTTPStatus.BAD_REQUEST: errors.InputError,
    HTTPStatus.UNAUTHORIZED: errors.AccessError,
    HTTPStatus.FORBIDDEN: errors.AccessError,
    HTTPStatus.PROXY_AUTHENTICATION_REQUIRED: errors.AccessError,
    HTTPStatus.NOT_FOUND: errors.UnknownStreamError,
    HTTPStatus.CONFLICT: errors.ConflictError,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: errors.LimitError,
    HTTPStatus.UNPROCESSABLE_ENTITY: errors.InputError,
    HTTPStatus.TOO_MANY_REQUESTS: errors.BusyError,
    HTTPStatus.SERVICE_UNAVAILABLE: errors.BusyError,
    HTTPStatus.INSUFFICIENT_STORAGE: errors.StorageError,
    # What a proxy says while the node behind it restarts.
    HTTPStatus.BAD_GATEWAY: errors.UnreachableError,
    HTTPStatus.GATEWAY_TIMEOUT: errors.UnreachableError,
}


class Transport:
    def __init__(
        self,
        url: str,
        token: str | None,
        tls_ca: str | os.PathLike[str] | None,
        timeout_s: float,
        retry_s: float,
    ) -> None:
        if not (timeout_s > 0 and retry_s >= 0):
            raise errors.InputError("`timeout_s` must be above 0, and `retry_s` 0 or more")
        self.url = node_url(url, tls=tls_ca is not None)
        self._proxy = proxy_for(self.url)
        self._headers = {} if token is None else {"Authorization": f"Bearer {_checked(token)}"}
        self._tls = True if tls_ca is None else _trusting(tls_ca)
        self._timeout = aiohttp.ClientTimeout(timeout_s, sock_connect=_CONNECT_S)
        self._retry_s = retry_s

    async def send(self, session: aiohttp.ClientSession, call: RouteCall) -> object:
        retry_s = 0 if call.route.access == "open" else self._retry_s
        started, since, pause_s = time.monotonic(), None, _FIRST_PAUSE_S
        while True:
            try:
                return await self._attempt(session, call)
            except (errors.BusyError, errors.UnreachableError) as error:
                now = time.monotonic()
                if since is None:  # a long upload that breaks off deserves its retries too
                    since = started if isinstance(error, _SilentError) else now
                left_s = retry_s - (now - since)
                asked_s = error.wait_s if isinstance(error, _DeferredError) else 0.0
                if asked_s > max(left_s, 0):
                    raise errors.BusyError(
                        f"{error} (it asks for a wait of {asked_s:g} s, and {max(left_s, 0):.1f} s "
                        "are left for retries; allow more with --retry, or `retry_s` in Python)"
                    ) from None
                if left_s <= 0 or not _may_repeat(call, error):
                    raise error from None
            await asyncio.sleep(min(asked_s + pause_s * random.uniform(0.5, 1), left_s))
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _attempt(self, session: aiohttp.ClientSession, call: RouteCall) -> object:
        headers = self._headers | {"Content-Type": "application/json", "User-Agent": _USER_AGENT}
        if call.idempotency_key is not None:
            headers["Idempotency-Key"] = call.idempotency_key
        failure: errors.DkdeError
        try:
            async with session.request(
                call.route.method,
                self.url + call.route.path.format(stream=call.stream),
                params=call.parameters,
                data=None if call.body is None else io.BytesIO(call.body),
                headers=headers,
                ssl=self._tls,
                proxy=self._proxy.url if self._proxy else None,
                timeout=self._timeout,
                allow_redirects=False,
                middlewares=[_unrepeated] if call.route.name in _ONCE_ONLY else [],
            ) as response:
                status, body = response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            failure = self._unreachable(error)
        else:
            try:
                return self._decoded(call, status, body)
            except errors.BusyError as error:
                wait_s = _asked_wait_s(response.headers)
                failure = _DeferredError(str(error), wait_s) if wait_s else error
        # Raised out here, since aiohttp's own error holds the headers, and with them the token.
        raise failure

    def _unreachable(self, error: Exception) -> errors.DkdeError:
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            why = refusal_of_certificate(error.certificate_error)
            return _LastingError(
                f"the certificate of {self.url} is not trusted: {why}; name "
                "its authority with --tls-ca (`tls_ca` in Python), and use a name that it lists"
            )
        if isinstance(error, aiohttp.ClientSSLError):
            return _LastingError(f"{self.url} does not speak TLS; try http://")
        if self._proxy and isinstance(error, aiohttp.ClientHttpProxyError):
            return self._stopped_by(self._proxy, error.status, error.headers or {})
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            if self._proxy:
                return _NotSentError(
                    f"{self._proxy.title} makes no connection to {self.url} "
                    f"({cause or 'no answer'}); {_PROXY_REMEDY}"
                )
            return _NotSentError(
                f"no node answers at {self.url} ({cause or 'no connection'}); start one with "
                "`dkde serve`, or give another address"
            )
        if isinstance(error, TimeoutError):
            return _SilentError(f"the node at {self.url} did not answer in time")
        return errors.UnreachableError(
            f"the connection to {self.url} broke before the answer came; the node may have "
            "stopped, or may need https://"
        )

    def _stopped_by(
        self, proxy: Proxy, status: int, headers: Mapping[str, str]
    ) -> errors.DkdeError:
        """For a tunnel that was refused, so the node has seen nothing."""
        message = f"{proxy.title} answered HTTP {status} for {self.url}; {_PROXY_REMEDY}"
        kind = _ERRORS.get(status)
        if kind is errors.BusyError and (wait_s := _asked_wait_s(headers)):
            return _DeferredError(message, wait_s)
        if kind in (errors.BusyError, errors.UnreachableError):
            return _NotSentError(message)
        return errors.AccessError(message) if kind is errors.AccessError else _LastingError(message)

    def _decoded(self, call: RouteCall, status: int, body: bytes) -> object:
        shape = call.route.answer
        try:
            if status != HTTPStatus.OK:
                raise _error_type(call, status)(msgspec.json.decode(body, type=Problem).detail)
            return (
                body.decode() if isinstance(shape, str) else msgspec.json.decode(body, type=shape)
            )
        except (msgspec.DecodeError, UnicodeError):
            kind = errors.DkdeError if status == HTTPStatus.NOT_FOUND else _error_type(call, status)
            proxy = self._proxy.title if self._proxy else "any proxy before it"
            raise kind(
                f"{self.url} answered HTTP {status}, but not as a node of this version does; "
                f"check the address, and {proxy}"
            ) from None


class _NotSentError(errors.UnreachableError):
    """No connection was made, so this attempt changed nothing."""


class _SilentError(errors.UnreachableError):
    """The wait ran out, and counts towards the time for retries."""


class _LastingError(errors.UnreachableError):
    """TLS or a proxy's tunnel failed, and would fail again."""


class _DeferredError(errors.BusyError):
    """The answer says how long to wait."""

    def __init__(self, message: str, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.wait_s = wait_s


def node_url(text: str, *, tls: bool = False) -> str:
    """A URL, from itself or from `host:port` or `host`."""
    if "@" in text:
        raise errors.InputError("a node's address takes no user or password; give a token instead")
    bare = "://" not in text
    try:
        parts = urlsplit(f"{'https' if tls else 'http'}://{text.strip()}" if bare else text.strip())
        if parts.scheme not in ("http", "https") or parts.query or parts.fragment:
            raise ValueError
        if not (parts.hostname or "").encode("idna") or " " in parts.netloc or parts.port == 0:
            raise ValueError
    except ValueError:
        raise errors.InputError(
            f"{text.partition('?')[0][:100]!r} is not a node's address, such as "
            "http://127.0.0.1:7420 or node1:7420"
        ) from None
    port = f":{DEFAULT_PORT}" if bare and parts.port is None else ""
    return f"{parts.scheme}://{parts.netloc}{port}{parts.path.rstrip('/')}"


async def _unrepeated(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """On these errors aiohttp would send a DELETE again, unasked."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionError from None


def _asked_wait_s(headers: Mapping[str, str]) -> float:
    """`Retry-After`, or 0. A date is read by the sender's own clock, since ours may differ."""
    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    until, sent = parsedate_tz(asked), parsedate_tz(headers.get("Date", ""))
    try:
        return max(mktime_tz(until) - (mktime_tz(sent) if sent else time.time()), 0) if until else 0
    except (ValueError, OverflowError):
        return 0


def _may_repeat(call: RouteCall, error: Exception) -> bool:
    if call.route.name in _ONCE_ONLY:
        return isinstance(error, _NotSentError | errors.BusyError)
    return not isinstance(error, _LastingError)


def _error_type(call: RouteCall, status: int) -> type[errors.DkdeError]:
    if status == HTTPStatus.CONFLICT and call.route.name not in _MAY_CONFLICT:
        return errors.NoDataError
    if status == HTTPStatus.SERVICE_UNAVAILABLE and call.route.name == "sync":
        return errors.UnreachableError
    return _ERRORS.get(status, errors.DkdeError)


def _checked(token: str) -> str:
    if not isinstance(token, str) or not token.strip() or not token.strip().isprintable():
        raise errors.InputError("the token must be one line of text")
    return token.strip()


def _trusting(authority: str | os.PathLike[str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise errors.InputError(f"{authority} is not a PEM certificate: {error.strerror}") from None

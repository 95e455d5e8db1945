"""Make the protocol's calls over HTTP."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

import aiohttp

from dkde_node import _limits as limits
from dkde_node._certificates import refusal_of_certificate
from dkde_node._daemon.addresses import url_of
from dkde_node._daemon.gossip import envelope, signing
from dkde_node._daemon.secret_file import SecretFile
from dkde_node._daemon.tls import Certificates
from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.gateways.visits import Declined, Visit, Visited
from dkde_node._protocol.messages import Reply
from dkde_node._protocol.wire import codec

_Answer = TypeVar("_Answer")

_IDLE_CONNECTION_S = 15  # well under the server's, so that it is always this side that closes


class Mismatch(Failure):
    """The peer answered, but its key, version or certificate needs an operator."""


class Dialler:
    def __init__(
        self,
        keys: SecretFile | None,
        certificates: Certificates,
        name_of: Callable[[str], str | None],
        traffic: Counter[str],
    ) -> None:
        self.moved: Counter[str] = Counter()  # its own share of the traffic
        self._keys = keys
        self._certificates = certificates
        self._name_of = name_of
        self._traffic = traffic
        connector = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_IDLE_CONNECTION_S, use_dns_cache=False
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            auto_decompress=False,
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def make(self, call: Call) -> Reply | Failure:
        body = codec.encode(call.request, call.reader_speaks)
        return await self._ask(
            call.address, envelope.PATH, body, call.timeout_s, codec.decode_reply
        )

    async def visit(
        self, address: str, visit: Visit, timeout_s: float
    ) -> Visited | Declined | Failure:
        body = codec.encode_visit(visit)
        return await self._ask(
            address, envelope.GATEWAY_PATH, body, timeout_s, codec.decode_visited
        )

    async def _ask(
        self,
        address: str,
        path: str,
        body: bytes,
        timeout_s: float,
        decode: Callable[[bytes], _Answer],
    ) -> _Answer | Failure:
        try:
            async with asyncio.timeout(timeout_s):
                data = await self._post(address, path, body)
            return data if isinstance(data, Failure) else decode(data)
        except codec.MessageError as error:
            return Mismatch(str(error))
        except TimeoutError:
            return Failure(f"no answer within {timeout_s:.2g} s")
        except aiohttp.ClientSSLError as error:
            why = "it may not speak TLS"
            if isinstance(error, aiohttp.ClientConnectorCertificateError):
                why = refusal_of_certificate(error.certificate_error)
            return Mismatch(f"TLS failed ({why}); check --tls-ca and --tls-cert", undelivered=True)
        except aiohttp.ClientConnectorError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            return Failure(str(cause or "cannot connect").lower(), undelivered=True)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Failure(f"the connection broke ({type(error).__name__}); is it using TLS?")

    async def _post(self, address: str, path: str, body: bytes) -> bytes | Failure:
        headers = {"Content-Type": envelope.CONTENT_TYPE}
        key = self._keys.secrets[0] if self._keys else None
        if key is not None:
            headers[signing.HEADER] = signing.sign_request(key, body)
        async with self._session.post(
            url_of(address) + path,
            data=body,
            headers=headers,
            allow_redirects=False,
            ssl=self._certificates.dialling or True,
            server_hostname=self._name_of(address),
        ) as response:
            self._count("sent", body)
            length = response.content_length
            if length is None or length > limits.MAX_MESSAGE_BYTES:
                return Failure("its answer has no length, or is too long; is it a dkde node?")
            data = await response.read()
        self._count("received", data)
        # An unsigned refusal could be forged, so it does not prove that nothing was applied.
        if response.status == HTTPStatus.UNAUTHORIZED:
            return Mismatch(envelope.UNKNOWN_KEY)
        if response.status == HTTPStatus.BAD_REQUEST and b"protocol version" in data:
            return Mismatch("it speaks another protocol version; upgrade the older node")
        if response.status == HTTPStatus.NOT_FOUND and path == envelope.GATEWAY_PATH:
            return Mismatch("it takes no gateways; if it runs release 0.1.0, upgrade it")
        if response.status == HTTPStatus.CONFLICT:
            return Mismatch(envelope.IS_A_GATEWAY)
        if response.status != HTTPStatus.OK:
            return Failure(f"it answered HTTP {response.status}")
        if key is not None:
            expected = signing.sign_reply(key, headers[signing.HEADER], data)
            if not signing.matches(expected, response.headers.get(signing.HEADER, "")):
                return Mismatch(f"its reply is not signed as it must be: {envelope.UNKNOWN_KEY}")
        return data

    def _count(self, direction: str, body: bytes) -> None:
        self._traffic[direction] += len(body)
        self.moved[direction] += len(body)

"""A file of secrets, one a line, read again while the node runs, so that they can rotate."""

import logging
from pathlib import Path

from dkde_node import _limits as limits
from dkde_node._errors import UnusableCredentialError

_log = logging.getLogger(__name__)


class SecretFile:
    def __init__(self, path: Path, option: str) -> None:
        self._path = path
        self._option = option
        self.secrets = self._read()
        self.fault: str | None = None  # why the last reading failed

    def refresh(self) -> None:
        """A file that is missing or half written leaves the secrets as they were."""
        try:
            secrets = self._read()
        except UnusableCredentialError as error:
            self.fault = f"{error}; the secrets read before stay in use"
            return
        if secrets != self.secrets:
            _log.info("%s has changed, and now holds %d secret(s)", self._option, len(secrets))
        self.secrets, self.fault = secrets, None

    def _read(self) -> tuple[bytes, ...]:
        where = f"{self._option} {self._path}"
        try:
            with self._path.open(encoding="utf-8-sig") as file:
                text = file.read(limits.MAX_SMALL_REQUEST_BYTES)
        except OSError as error:
            raise UnusableCredentialError(f"{where} cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise UnusableCredentialError(f"{where} is not UTF-8 text") from None
        lines = [line for line in map(str.strip, text.splitlines()) if line]
        secrets = tuple(line.encode() for line in lines if not line.startswith("#"))
        if not 1 <= len(secrets) <= limits.MAX_SECRETS:
            raise UnusableCredentialError(
                f"{where} must hold 1 to {limits.MAX_SECRETS} secrets, one a line, and holds "
                f"{len(secrets)}; `dkde keygen` prints one"
            )
        return secrets

    @property
    def weakness(self) -> str | None:
        if min(map(len, self.secrets)) >= limits.SHORT_SECRET_CHARS:
            return None
        return f"{self._option} holds a secret short enough to guess; use `dkde keygen`"

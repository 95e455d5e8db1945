"""TLS contexts from the `--tls-*` files, which can be read again while the node runs."""

import ssl

from dkde_node._daemon.settings import Settings
from dkde_node._errors import UnusableCredentialError


class Certificates:
    """Ask for a context at each new connection, since `refresh` replaces them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.serving = _server_context(settings)
        self.dialling = _peer_context(settings)
        self.fault: str | None = None  # why the last reading failed

    def refresh(self) -> None:
        """All files or none: a new authority may not trust the old certificate."""
        try:
            contexts = _server_context(self._settings), _peer_context(self._settings)
        except UnusableCredentialError as error:
            self.fault = f"{error}; the certificates read before stay in use until the next SIGHUP"
        else:
            (self.serving, self.dialling), self.fault = contexts, None


def _server_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        key = f" and --tls-key {settings.tls_key} are" if settings.tls_key else " is"
        raise UnusableCredentialError(
            f"--tls-cert {settings.tls_cert}{key} not a PEM certificate and its unencrypted key: "
            f"{error.strerror}"
        ) from None
    return context


def _peer_context(settings: Settings) -> ssl.SSLContext | None:
    """None stands for the system's authorities, and a check of the peer's name.

    With `--tls-ca`, any certificate from that authority will do: peers are dialled at addresses
    that change, which a certificate cannot list.
    """
    if settings.tls_ca is None:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise UnusableCredentialError(
            f"--tls-ca {settings.tls_ca} is not a PEM certificate: {error.strerror}"
        ) from None
    context.check_hostname = False
    return context

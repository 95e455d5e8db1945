"""TLS contexts from the `--tls-*` settings."""

import ssl

from dkde_node._daemon.settings import Settings
from dkde_node._errors import InputError


def server_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise InputError(
            f"--tls-cert {settings.tls_cert} and --tls-key {settings.tls_key} are not a PEM "
            f"certificate and its unencrypted key: {error.strerror}"
        ) from None
    return context


def peer_context(settings: Settings) -> ssl.SSLContext | None:
    """None stands for the system's authorities, and a check of the peer's name.

    With `--tls-ca`, any certificate from that authority will do: peers are dialled at addresses
    that change, which a certificate cannot list.
    """
    if settings.tls_ca is None:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise InputError(
            f"--tls-ca {settings.tls_ca} is not a PEM certificate: {error.strerror}"
        ) from None
    context.check_hostname = False
    return context

"""Why a certificate was refused, in words that the node and the client share."""

# OpenSSL's codes for what only its strict mode refuses, which Python turns on from 3.13.
_STRICT_ONLY = range(80, 94)


def refusal_of_certificate(error: BaseException) -> str:
    cause = getattr(error, "verify_message", None) or str(error)
    if getattr(error, "verify_code", None) not in _STRICT_ONLY:
        return cause
    return (
        f"{cause}; from Python 3.13 an authority needs the key usage extension, which a plain "
        "`openssl req -x509` leaves out, and certificates need key identifiers, so make them by "
        'the recipe under "Making certificates" in docs/security.md'
    )

"""Errors, typed by who can put them right. Each message names the cause and, if any, the remedy."""


class AnswerWarning(UserWarning):
    """The node doubts an answer, which the client returns in a form that cannot say so."""


class DkdeError(Exception):
    """The base of every error that this package raises on purpose."""


class InputError(DkdeError, ValueError):
    """A request, file, argument or setting is wrong."""


class LimitError(InputError):
    """The input is well formed, but past a stated limit."""


class UnusableCredentialError(InputError):
    """A file of secrets, a certificate or its key is of no use until someone mends it."""


class UnknownStreamError(DkdeError, LookupError):
    """The node neither holds nor has heard of the stream."""


class ConflictError(DkdeError):
    """The request is sound, but contradicts what the node holds."""


class NoDataError(ConflictError):
    """There is no data to answer from."""


class BusyError(DkdeError):
    """The node has too much work in hand; the same request may succeed later."""


class StorageError(DkdeError):
    """The data directory cannot be opened or written."""


class UnusableStorageError(StorageError):
    """The database is damaged, newer or another program's, so starting again cannot help."""


class AccessError(DkdeError):
    """The node refuses the caller: the token is missing or wrong, or the host name is."""


class UnreachableError(DkdeError, ConnectionError):
    """No node answered at the address, even after retries."""

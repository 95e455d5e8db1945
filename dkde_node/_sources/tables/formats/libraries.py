"""The libraries of the extra `tables`, which are loaded only for a file that needs one."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from dkde_node._errors import DkdeError, InputError


def library(module: str, what: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"reading {what} needs {module.partition('.')[0]}: pip install 'dkde-node[tables]'"
        ) from None


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """For a damaged file, these libraries raise errors of almost every type."""
    try:
        yield
    except DkdeError:
        raise
    except Exception as error:
        raise InputError(
            f"it cannot be read as {what} ({ascii(str(error))[1:-1][:200]}); "
            "copy or save it again, or name its true format with --format"
        ) from None

"""One JSON array, whose items are the rows. It is held whole, and handed on as lines of JSON."""

import re

import msgspec
import webencodings

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.formats.chunks import CHUNK_BYTES, Chunks, in_chunks, whole
from dkde_node._sources.tables.json_values import BROKEN, parsed, with_quoted_specials
from dkde_node._sources.tables.lines import encoding_of
from dkde_node._sources.tables.options import ReadOptions

_OPENING = re.compile(r"\[\s*([\[{]|$)|\[[-+.\deE, ]*,$|\{$")
_LONG_LIST = re.compile(r"\[[-+.\deE, ]*")
_TOO_LARGE = (
    f"a JSON array is read whole, so it may have {limits.MAX_JSON_ARRAY_BYTES // limits.MIB} MiB "
    f"and {limits.MAX_JSON_ARRAY_VALUES:,} values; put a row on each line, as jq -c '.[]' does"
)


def is_one_document(start: bytes, options: ReadOptions) -> bool:
    """By its first bytes. Lines that are each a whole value are NDJSON."""
    try:
        text = webencodings.decode(start, encoding_of(options), errors="replace")[0]
    except UnicodeError:
        return False
    first, _, rest = text.lstrip().partition("\n")
    if options.skip_rows or (rest.strip() and parsed(first) is not BROKEN):
        return False
    is_long = len(start) == CHUNK_BYTES and _LONG_LIST.fullmatch(first)
    return bool(is_long or _OPENING.match(first.strip()))


def lines_of(chunks: Chunks, options: ReadOptions) -> Chunks:
    items = _items(chunks, options)
    # JSON has line ends only between its values.
    return in_chunks(bytes(item).translate(None, b"\r\n") for item in items)


def _items(chunks: Chunks, options: ReadOptions) -> list[msgspec.Raw]:
    try:
        text = webencodings.decode(
            bytes(whole(chunks, limits.MAX_JSON_ARRAY_BYTES, _TOO_LARGE)),
            encoding_of(options),
            errors="strict",
        )[0]
        if text.count(",") > limits.MAX_JSON_ARRAY_VALUES:
            raise LimitError(_TOO_LARGE)
        try:
            return msgspec.json.decode(text.encode(), type=list[msgspec.Raw])
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return msgspec.json.decode(with_quoted_specials(text).encode(), type=list[msgspec.Raw])
    except UnicodeError as error:
        raise InputError(f"{error}; name the encoding with --encoding, such as cp1252") from None
    except msgspec.ValidationError:
        raise InputError(
            "it is not a JSON array of rows; pick one out of it, as jq '.data' does, or put each "
            "object on a line of its own, as jq -c . does"
        ) from None
    except msgspec.DecodeError as error:
        raise InputError(
            f"it is not one whole JSON array ({error}); if each line is a row, give --format ndjson"
        ) from None
    except RecursionError:
        raise LimitError(f"it is nested deeper than {limits.MAX_JSON_DEPTH} levels") from None

"""Read the pairs of a query string into a struct, by the types of its fields.

A list is written with commas, by repeating its name, or both. A list of text takes repeats only,
since text may hold commas; in a list of lists each repeat is one inner list. A dict, such as
`given`, is written as `given.KEY=VALUE`.
"""

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar, get_args

import msgspec
from msgspec import inspect

from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule

P = TypeVar("P", bound=msgspec.Struct)

_KEYS = {"given": "COLUMN", "where": "TAG"}
# As the command line reads them in variables and settings files.
_TRUTHS = dict.fromkeys(("true", "1", "yes", "on", "t", "y"), True) | dict.fromkeys(
    ("false", "0", "no", "off", "f", "n"), False
)


def _truth(text: str) -> bool:
    return _TRUTHS[text.lower()]


def _numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def _word_or_numbers(text: str) -> str | list[float]:
    return text if text in get_args(BandwidthRule) else _numbers(text)


# How a field's text is read, whether repeats add to it, and what it is called in an error.
_Reader = tuple[Callable[[str], Any], bool, str]


def _reader(kind: inspect.Type) -> _Reader:
    match kind:
        case inspect.Metadata(type=inner):
            return _reader(inner)
        case inspect.UnionType(types=types):
            options = [option for option in types if not isinstance(option, inspect.NoneType)]
            if len(options) == 1:
                return _reader(options[0])
            rules = ", ".join(get_args(BandwidthRule))
            return _word_or_numbers, False, f"{rules}, or numbers with commas between"
        case inspect.ListType(item_type=inspect.StrType()):
            return lambda text: [text], True, "text"
        case inspect.ListType(item_type=inspect.ListType()):
            return lambda text: [_numbers(text)], True, "numbers with commas between"
        case inspect.ListType():
            return _numbers, True, "numbers with commas between"
        case inspect.IntType():
            return int, False, "a whole number"
        case inspect.BoolType():
            return _truth, False, "true or false"
        case inspect.FloatType():
            return float, False, "a number"
        case inspect.DictType(value_type=inner):
            return _reader(inner)
    return str, False, "text"


class QueryString(Generic[P]):
    def __init__(self, shape: type[P]) -> None:
        self._shape = shape
        info = inspect.type_info(shape)
        assert isinstance(info, inspect.StructType)
        self._readers = {field.name: _reader(field.type) for field in info.fields}
        self._keyed = {name: self._readers.pop(name) for name in _KEYS if name in self._readers}

    def parse(self, pairs: Iterable[tuple[str, str]]) -> P:
        fields: dict[str, Any] = {}
        for name, text in pairs:
            key = name.replace("-", "_")  # as in the flag --skip-rows
            target, reader = fields, self._readers.get(key)
            if reader is None:
                field, dot, key = name.partition(".")
                if not dot or field not in self._keyed:
                    known = [*self._readers, *(f"{own}.{_KEYS[own]}" for own in self._keyed)]
                    raise InputError(
                        f"unknown parameter {name[:80]!r}; this query takes {', '.join(known)}"
                    )
                target, reader = fields.setdefault(field, {}), self._keyed[field]
            read, adds, expected = reader
            try:
                value = read(text)
            except (ValueError, KeyError):
                raise InputError(f"`{name[:80]}` must be {expected}, not {text[:80]!r}") from None
            if key not in target:
                target[key] = value
            elif adds:
                target[key] += value
            else:
                raise InputError(f"`{name[:80]}` is given twice; give it once")
        try:
            return msgspec.convert(fields, self._shape)
        except msgspec.ValidationError as error:
            raise InputError(self._explained(str(error))) from None

    def _explained(self, error: str) -> str:
        """msgspec's complaint, followed by what the parameter is for."""
        complaint = error.replace("`$.", "`").replace("Object missing required field", "missing")
        properties = msgspec.json.schema(self._shape)["$defs"][self._shape.__name__]["properties"]
        name = complaint.rpartition(" `")[2].rstrip("`").partition("[")[0]
        field = properties.get(name, {})
        return f"bad parameter: {complaint[:300]}. {field.get('description', '')}".rstrip()

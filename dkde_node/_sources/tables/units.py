"""Numbers that have their unit beside them, as in `35 %`, `1200 MiB` and `$4.50`."""

import re
from typing import NamedTuple

_NUMBER = r"[-+−]?[.,]?\d(?:[\d.,' \u2019\u00a0\u202f]*\d)?(?:[eE][-+]?\d+)?"
_SIGNS = "$€£¥₹"
_BEHIND = re.compile(
    rf"({_NUMBER})\s*((?:[^\W\d_]|[%‰°℃℉{_SIGNS}])(?:[^\W\d_]|[/·°²³]|(?<=m)[23]){{0,11}})"
)
_BEFORE = re.compile(rf"([-+−]?)([{_SIGNS}])\s*({_NUMBER})")
_LONGEST_CELL = 60
# Only these make a column count as numbers unasked, since `12ab` may as well be a name.
_USUAL = re.compile(
    rf"[%‰°℃℉{_SIGNS}]|°[CF]|%RH|[nuµμm]?s|sec|min|h|[kKMGTP]i?[Bb]?|B|bytes|[kKMG]?(?:bps|bit)"
    r"|[uµμmkMG]?(?:W|Wh|V|VA|A|Ah|Hz|J|Pa|Ω|bar)|hPa|psi|[uµμmck]?m|[uµμmk]?g|lbs?|m?[lL]|m[23²³]"
    r"|C|F|dBm?|dBA|pp[mb]|lu?x|rpm|RPM|mph|fps|EUR|USD|GBP|CHF|req|ops"
)


class Quantity(NamedTuple):
    number: str
    unit: str

    @property
    def is_usual(self) -> bool:
        return all(map(_USUAL.fullmatch, self.unit.split("/")))


def quantity_in(cell: object) -> Quantity | None:
    if not isinstance(cell, str) or len(cell) > _LONGEST_CELL:
        return None
    if cell.replace(".", "").lstrip("-").isdecimal():  # as most are, and quicker to see
        return None
    if found := _BEHIND.fullmatch(cell.strip()):
        return Quantity(found[1], found[2])
    found = _BEFORE.fullmatch(cell.strip())
    return found and Quantity(found[1] + found[3], found[2])

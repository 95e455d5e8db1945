"""How a check says that the protocol did what it must never do."""


class BrokenInvariantError(AssertionError):
    pass


def require(condition: bool, breach: str) -> None:
    if not condition:
        raise BrokenInvariantError(breach)

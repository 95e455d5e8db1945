"""Write a method once, as `Steps`: it blocks on one kind of object, and is awaited on the other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from dkde_node._client.calls import RouteCall, Steps
from dkde_node._errors import DkdeError

P = ParamSpec("P")
T = TypeVar("T")


class Blocking(ABC):
    @abstractmethod
    def _answer(self, call: RouteCall) -> object: ...


class Awaiting(ABC):
    @abstractmethod
    async def _answer(self, call: RouteCall) -> object: ...


class operation(Generic[P, T]):
    def __init__(self, steps_of: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        @wraps(steps_of)
        def blocking(target: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return _run(target, steps_of(target, *args, **kwargs))
            except DkdeError as error:
                raise error.with_traceback(None) from None  # the plumbing would bury the message

        @wraps(steps_of)
        async def awaited(target: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await _run_async(target, steps_of(target, *args, **kwargs))

        self._blocking, self._awaited = blocking, awaited
        self.__doc__ = steps_of.__doc__

    @overload
    def __get__(self, target: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, target: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, target: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, target: object, owner: type) -> Callable[..., Any]:
        function: Callable[..., Any] = (
            self._awaited if issubclass(owner, Awaiting) else self._blocking
        )
        return function if target is None else MethodType(function, target)


def _run(target: Blocking, steps: Steps[T]) -> T:
    try:
        call = next(steps)
        while True:
            try:
                answer = target._answer(call)
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result


async def _run_async(target: Awaiting, steps: Steps[T]) -> T:
    try:
        call = next(steps)
        while True:
            try:
                answer = await target._answer(call)
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result

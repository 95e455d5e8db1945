"""Print what the installed package offers to programs and shells, as [subject, fact] pairs."""

import dataclasses
import inspect
import json
import pkgutil
import re
import typing
from importlib import import_module
from importlib.metadata import distribution

import click

import dkde_node

PACKAGE = dkde_node.__name__
VARIADIC = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(PACKAGE)


def modules():
    names = [found.name for found in pkgutil.iter_modules(dkde_node.__path__)]
    return [dkde_node, *(import_module(f"{PACKAGE}.{n}") for n in names if not n.startswith("_"))]


def of_name(subject, thing):
    yield subject, "exists"
    if inspect.isclass(thing):
        yield from of_class(subject, thing)
    elif callable(thing):
        yield from of_function(subject, thing)


def of_class(subject, kind):
    for base in kind.__mro__[1:]:
        if not is_ours(base) or base.__name__ in dkde_node.__all__:
            yield subject, f"is a {base.__name__}"
    if not issubclass(kind, Exception):
        yield from of_signature(f"{subject}()", kind)
    yield from of_fields(subject, kind)
    for name in dir(kind):
        member = getattr(kind, name, None)
        if inspect.isroutine(member) and is_ours(member):
            is_protocol = name.startswith("__") and name not in ("__init__", "__post_init__")
            if is_protocol or not name.startswith("_"):
                yield from of_name(f"{subject}.{name}", member)
        elif not name.startswith("_"):
            yield f"{subject}.{name}", "exists"


def of_function(subject, function):
    yield subject, "is awaited" if inspect.iscoroutinefunction(function) else "blocks"
    yield from of_signature(subject, function)
    if not isinstance(returned := inspect.signature(function).return_annotation, str):
        yield from of_fields(f"{subject}()", returned)


def of_signature(subject, function):
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name == "self":
            continue
        if typing.get_origin(one.annotation) is typing.Unpack:
            for name in typing.get_args(one.annotation)[0].__annotations__:
                yield subject, f"takes `{name}` by name"
        elif one.kind in VARIADIC:
            yield subject, f"takes {VARIADIC[one.kind]}"
        else:
            if one.kind is not one.KEYWORD_ONLY:
                yield subject, f"takes `{one.name}` at position {position}"
            if one.kind is not one.POSITIONAL_ONLY:
                yield subject, f"takes `{one.name}` by name"
            if one.default is one.empty:
                yield subject, f"needs `{one.name}`"
            else:
                yield subject, f"has `{one.name}` = {one.default!r}"


def of_fields(subject, annotation):
    """The fields of the records that a type holds, though their own names are private."""
    for inner in typing.get_args(annotation):
        if getattr(inner, "__name__", "") != "Call":  # what a method yields to its transport
            yield from of_fields(subject, inner)
    is_record = dataclasses.is_dataclass(annotation) or hasattr(annotation, "__struct_fields__")
    if inspect.isclass(annotation) and is_ours(annotation) and is_record:
        hints = typing.get_type_hints(annotation)
        properties = inspect.getmembers(annotation, lambda member: isinstance(member, property))
        for name in (*hints, *dict(properties)):
            if not name.startswith("_"):
                yield f"{subject}.{name}", "exists"
                yield from of_fields(f"{subject}.{name}", hints.get(name))


def of_command(subject, command):
    context = click.Context(command, **command.context_settings)
    yield subject, "exists"
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for one in command.get_params(context):
        is_argument = one in arguments
        spellings = [f"argument {arguments.index(one)}"] if is_argument else one.opts
        for spelling in (*spellings, *one.secondary_opts):
            if one.required:
                yield subject, f"needs {spelling}"
            for fact in of_parameter(one, context):
                yield f"{subject} {spelling}", fact
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from of_command(f"{subject} {name}", command.get_command(context, name))


def of_parameter(parameter, context):
    described = parameter.to_info_dict()
    yield "is a flag" if described.get("is_flag") else f"takes {parameter.nargs} values"
    yield f"defaults to {described['default']!r}"
    if parameter.multiple:
        yield "repeats"
    shown = re.fullmatch(r"\[(.+\|.+)\]", parameter.metavar or "")  # choices that are checked later
    for choice in described["type"].get("choices", shown[1].split("|") if shown else ()):
        yield f"accepts {choice!r}"
    if parameter.envvar:
        yield f"reads {parameter.envvar}"
    if context.auto_envvar_prefix and getattr(parameter, "allow_from_autoenv", False):
        yield f"reads {context.auto_envvar_prefix}_{parameter.name.upper()}"


def facts():
    for module in modules():
        for name in module.__all__:
            yield from of_name(f"{module.__name__}.{name}", getattr(module, name))
    for script in distribution("dkde-node").entry_points:
        yield from of_command(script.name, script.load())


print(json.dumps({"file": dkde_node.__file__, "facts": sorted(set(facts()))}))

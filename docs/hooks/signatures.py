"""Completes the signatures in the reference."""

import importlib
import inspect
from typing import TypeVar

import attrs
import griffe

_KINDS = griffe.ParameterKind


class Constructors(griffe.Extension):
    """The `__init__` of an attrs class or a NamedTuple is generated, so it is read at run time."""

    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.parent is None or not cls.parent.is_module or ".engine." in cls.path:
            return
        runtime = griffe.dynamic_import(cls.path)
        if "__init__" in cls.members or not (attrs.has(runtime) or hasattr(runtime, "_fields")):
            return
        parameters = [
            griffe.Parameter(
                name,
                annotation=_accepted(cls, runtime, name),
                kind=_KINDS[parameter.kind.name.lower()],
                default=_default(parameter),
            )
            for name, parameter in inspect.signature(runtime).parameters.items()
        ]
        own = griffe.Parameter("self", kind=_KINDS.positional_or_keyword)
        init = griffe.Function("__init__", parameters=griffe.Parameters(own, *parameters))
        cls.set_member("__init__", init)


def _default(parameter: inspect.Parameter) -> str | None:
    """A default that depends on other arguments is left to the text."""
    if parameter.default is parameter.empty:
        return None
    return "..." if parameter.default is attrs.NOTHING else repr(parameter.default)


def _accepted(cls: griffe.Class, runtime: type, name: str) -> str | griffe.Expr | None:
    """The type of a field, or of its converter's argument, which is what a caller passes."""
    fields = {field.alias: field for field in attrs.fields(runtime)} if attrs.has(runtime) else {}
    converter = getattr(fields.get(name), "converter", None)
    if inspect.isfunction(converter) and converter.__qualname__.isidentifier():
        function = cls.modules_collection[f"{converter.__module__}.{converter.__qualname__}"]
        return function.parameters[0].annotation
    return getattr(cls.all_members.get(name) or cls.members.get(f"_{name}"), "annotation", None)


class Slashes(griffe.Extension):
    """The template writes `/` only before another parameter, so a last one becomes a parameter."""

    def on_function(self, *, func: griffe.Function, **_: object) -> None:
        named = [parameter for parameter in func.parameters if parameter.name != "self"]
        if named and named[-1].kind is _KINDS.positional_only and named[-1].name != "/":
            func.parameters.add(griffe.Parameter("/", kind=_KINDS.positional_only))


class TypeVariables(griffe.Extension):
    """Each type variable links to its line in reference/types.md, whatever its variance."""

    def on_module_members(self, *, mod: griffe.Module, **_: object) -> None:
        if not mod.path.startswith("mcframework.") or ".engine." in mod.path:
            return
        for name, value in vars(importlib.import_module(mod.path)).items():
            if isinstance(value, TypeVar):
                # A signature shows the last word of the target, so that must be the name.
                plain = name.removesuffix("_co").removesuffix("_contra")
                mod.set_member(name, griffe.Alias(name, f"variables.{plain}"))

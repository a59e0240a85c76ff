"""Compiles a function with its components, moving to Python those that won't compile."""

import contextlib
import contextvars
import functools
import gc
import linecache
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from mcframework._support import origins, validation
from mcframework._support.roles import name_of
from mcframework.engine.fallback.bridges import BRIDGES, PolicyBridge
from mcframework.engine.fallback.components import Component, Diverged, Refusal
from mcframework.engine.fallback.recording import Recording
from mcframework.engine.fallback.remembering import RowBridge, StateBridge
from mcframework.engine.fallback.sharing import sharers
from mcframework.engine.inspection.nodes import Node
from mcframework.engine.inspection.survey import Survey
from mcframework.errors import NotCompiledError, NotCompiledWarning

Engine: TypeAlias = Literal["auto", "compiled", "python"]
"""`"auto"` compiles what it can, `"compiled"` insists on all, and `"python"` compiles none."""

already_said = contextvars.ContextVar("already_said", default=False)
"""Set where the user has been told what does not compile: in the workers of a sweep."""

_TABULATE = (
    " If its draws are discrete, `mcframework.tabulate(env)` gives a model of it that compiles."
)
_loaded: dict[Hashable, Callable[..., Any] | Refusal] = {}


class Program:
    """A function whose first arguments are components.

    Args:
        function: Takes the components, then the data.
        components: Each by its role.
        wanted: Methods that the function calls, beyond those of the roles.
    """

    def __init__(
        self,
        function: Callable[..., object],
        components: Mapping[str, object],
        engine: Engine,
        wanted: Sequence[str] = (),
    ) -> None:
        validation.option(engine, "engine", get_args(Engine))
        self._function, self._components, self._wanted = function, components, wanted
        self._strict = engine == "compiled"
        self._in_python = set(components) if engine == "python" else set[str]()
        self._found: list[Component] = []
        self._survey = Survey()

    @property
    def compiled(self) -> dict[str, bool]:
        """Whether each component runs compiled."""
        paths = [component.path for component in self._found] or self._components
        return {path: not self._is_in_python(path) for path in paths}

    def bind(
        self,
        data: Sequence[object],
        n_actions: int,
        env_bridge: Any = None,
        recording: Recording | None = None,
        fixed_width: bool = True,
    ) -> Callable[..., Any] | None:
        """The compiled function, or None if the agent itself must run in Python.

        The function takes one argument: new values for the last item of `data`, a tuple of numbers.
        """

        def substitute(component: Component) -> object:
            if component.path not in self._in_python:
                return component.value
            # Asking these again does no harm, so their calls are not recorded.
            same_by = getattr(component.value, "same_by", None)
            if same_by == "row":
                return RowBridge(component.value, n_actions, env_bridge)
            if same_by == "state" and "environment" not in self._in_python:
                return StateBridge(component.value, n_actions, env_bridge)
            if component.role == "policy":
                bridge: object = PolicyBridge(component.value, n_actions, env_bridge)
            elif component.role in BRIDGES:
                bridge = BRIDGES[component.role](component.value, n_actions)
            else:
                bridge = env_bridge
            return recording.attach(component.path, bridge) if recording else bridge

        while "agent" not in self._in_python:
            # Where Python sets the pace, code for one width would only mean more compiling.
            width = n_actions if fixed_width and not self._in_python else 0
            survey = self._survey = Survey(substitute, width)
            try:
                nodes = [
                    survey.component(r, r, c, self._wanted) for r, c in self._components.items()
                ]
                nodes += map(survey.data, data)
                refused = [(c, c.refusal) for c in survey.components if c.refusal]
                entry = (
                    None if refused else _entry(self._function, nodes, survey, not self._in_python)
                )
            except Exception as error:
                self._fail(error)
                break
            self._found = self._found or survey.components
            for component, refusal in refused:
                self._move_to_python(component, refusal)
            if isinstance(entry, Refusal):
                self._refuse(entry)
            elif entry:
                # The nodes hold the bridges, whose addresses are among the payloads.
                return functools.partial(_call, entry, [node.payload for node in nodes[:-1]], nodes)
        return None

    def diverged(self, error: Diverged) -> None:
        """Move to Python the component that Python ran to the end where compiled code could not."""
        # The run is under way and its answer is known, so it goes on even if the engine is strict.
        self._strict = False
        reason = (
            "it needs more than machine numbers can do, such as an integer beyond 64 bits, a "
            "negative power of an integer, or an infinity, NaN or None; avoid that case"
        )
        self._refuse(Refusal(reason, place=error.args))

    def _fail(self, error: Exception) -> None:
        """Run everything in Python, after a fault that is not the user's."""
        message = (
            f"Nothing can be compiled here: {type(error).__name__}: {error}\nThe fault lies with "
            "mcframework or with this installation of Python, Numba and NumPy, not with your code."
        )
        if self._strict:
            raise NotCompiledError(
                f'{message} With engine="auto" it would run in Python.'
            ) from error
        _warn(f"{message} The run goes on in Python: the results are the same, but slower.")
        self._in_python |= set(self._components)

    def _refuse(self, refusal: Refusal) -> None:
        """Move to Python the components that reach the refused line, or else the agent."""
        compiled = [c for c in self._survey.components if not self._is_in_python(c.path)]
        function = self._survey.functions[refusal.place[0]] if refusal.place else None
        owners = [component for component in compiled if function in component.functions]
        for component in owners or [c for c in compiled if c.path == "agent"]:
            self._move_to_python(component, refusal)

    def _move_to_python(self, component: Component, refusal: Refusal) -> None:
        if self._is_in_python(component.path):
            return
        message = self._explain(component, refusal)
        if self._strict:
            raise NotCompiledError(f'{message}\nWith engine="auto" it would run in Python.')
        if not hasattr(component.value, "python_only"):
            slower = "It runs in Python instead: the results are the same, but slower."
            _warn(f"{message}\n{slower}{_TABULATE if component.role == 'environment' else ''}")
        self._in_python.add(component.path)
        # A policy that reads the environment's own state must run where the environment does.
        joined = {c.path for c in self._found if getattr(c.value, "reads_state", False)}
        if joined and any(map(self._is_in_python, joined | {"environment"})):
            self._in_python |= joined | {"environment"}
        if "environment" in self._in_python:
            following = (c for c in self._found if getattr(c.value, "needs_compiled_state", False))
            self._in_python.update(c.path for c in following)
        # A policy whose answers can be remembered has been shown to change nothing.
        changers = [c for c in self._found if not getattr(c.value, "same_by", None)]
        for changer in [c for c in changers if c.path in self._in_python]:
            reason = (
                f"it shares changeable data with {name_of(changer.value)}, which runs in Python, "
                "or cannot be shown not to; give it its own copy, or use a tuple"
            )
            for other in sharers(
                changer, [c for c in self._found if not self._is_in_python(c.path)]
            ):
                self._move_to_python(other, Refusal(reason))

    def _is_in_python(self, path: str) -> bool:
        within = (f"{path}.".startswith(f"{other}.") for other in self._in_python)
        return "agent" in self._in_python or any(within)

    def _explain(self, component: Component, refusal: Refusal) -> str:
        name = name_of(component.value)
        opening = f"The {component.role} {name} cannot be compiled: {refusal.reason}."
        if not refusal.place:
            return opening
        code = self._survey.functions[refusal.place[0]].__code__
        line = code.co_firstlineno + refusal.place[1]
        text = linecache.getline(code.co_filename, line).strip()
        file = Path(code.co_filename).name
        return f"{opening}\n  {file}, line {line}, in {code.co_name}\n    {text}".rstrip()


def _call(entry: Callable[..., Any], payloads: list[object], held: object, last: object) -> Any:
    return entry(*payloads, last)


def _entry(
    function: Callable[..., object], nodes: list[Node], survey: Survey, release_lock: bool
) -> Callable[..., Any] | Refusal:
    """From this process, else from the disk, else from the compiler. Refusals are kept too."""
    key = (function.__qualname__, *[node.key for node in nodes], *survey.constants)
    if key in _loaded:
        return _loaded[key]
    with _without_collecting():
        from mcframework.engine import cache
        from mcframework.engine.compiler.runtime import loading

        with loading.LOCK:
            # Another thread may have got here first.
            if key in _loaded:
                return _loaded[key]
            name = cache.name_for(loading.platform() + repr(key))
            code: Any = cache.fetch(name)
            if code is None:
                from mcframework.engine.compiler import unit

                code = unit.build(name, function, nodes, survey, release_lock)
                cache.store(name, code)
            _loaded[key] = code if isinstance(code, Refusal) else loading.load(code)
    return _loaded[key]


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Compiling makes many objects. Beside pandas or matplotlib, collecting them would cost 7%."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _warn(message: str) -> None:
    if not already_said.get():
        origins.warn_caller(message, NotCompiledWarning)

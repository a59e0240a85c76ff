"""Looking for the smallest case that breaks a law, and reporting it in plain words."""

import contextlib
import random
import tempfile
from collections.abc import Callable, Iterator
from typing import TypeVar

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.errors import Flaky, NoSuchExample
from hypothesis.strategies import SearchStrategy

from mcframework._support import roles
from mcframework.errors import NotCompiledWarning

Case = TypeVar("Case")


class Broken(Exception):
    """A law does not hold. The message continues a sentence that starts with the component."""


@contextlib.contextmanager
def trying(component: object, case: Callable[[], str]) -> Iterator[None]:
    """Report a broken law, or any other exception, with the case that was being tried."""
    name = roles.name_of(component)
    try:
        # Dividing by a zero count is fine if the result is, and results are what get checked.
        with np.errstate(all="ignore"):
            yield
    except NotCompiledWarning:
        raise  # The caller made this warning an error; no law was broken.
    except Broken as broken:
        raise AssertionError(f"{name} {broken}\nFailing case: {case()}.") from None
    except Exception as error:
        raise AssertionError(
            f"{name} raised {type(error).__name__}: {error}\nFailing case: {case()}."
        ) from error


def require_role(component: object, role: str) -> None:
    """Fail unless `component` has the methods of `role`."""
    try:
        roles.require(component, role, f"The {role} to check")
    except TypeError as error:
        raise AssertionError(str(error)) from None


def for_all(cases: SearchStrategy[Case], law: Callable[[Case], object], examples: int) -> None:
    """Raise the `AssertionError` that `law` gives for the smallest of `cases` that it rejects."""
    failures: list[AssertionError] = []

    def fails(case: Case) -> bool:
        try:
            law(case)
        except AssertionError as failure:
            failures.append(failure)
            return True
        return False

    # All of these are stated so that the caller's own profile cannot weaken a check.
    settings = hypothesis.settings(
        max_examples=examples,
        phases=(Phase.generate, Phase.shrink),
        derandomize=False,
        database=None,
        deadline=None,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    # An impure component fails only some of the time, which Hypothesis calls flaky.
    with _leaving_no_files(), contextlib.suppress(NoSuchExample, Flaky):
        hypothesis.find(cases, fails, settings=settings, random=random.Random(0))
    if failures:
        raise failures[-1]  # Hypothesis tries the smallest case last.


@contextlib.contextmanager
def _leaving_no_files() -> Iterator[None]:
    """Even without a database, Hypothesis would keep a cache in the working folder."""
    home = vars(configuration).get("__hypothesis_home_directory")
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(home)

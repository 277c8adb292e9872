"""What the tools need of a session: its model, and what to make another one from."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model, TensorInfo
from clarinet.session.options import Options
from clarinet.session.session import Session, check_is_same, digests_of

AnyModel: TypeAlias = "Session | ModelSource"


def recipe_of(model: AnyModel, **changes: Any) -> tuple[ModelSource, Options]:
    """What to make a new session from, given a model or a session, and keywords of `Session`."""
    if unknown := [name for name in changes if name not in vars(Options())]:
        raise InputError(f"there is no option {unknown[0]!r}, only {', '.join(vars(Options()))}")
    if isinstance(model, Session):
        source = model._source()
        if digests := digests_of(model._model):
            check_is_same(source, model._options.load(source).model, digests)
        return source, replace(model._options, **changes)
    return model, Options(**changes)


def model_of(session: Session) -> Model:
    return session._model


def source_of(session: Session) -> Callable[[], ModelSource]:
    return session._source


def latest_outputs(session: Session) -> list[TensorInfo]:
    """With the shapes of the latest run or `prepare`. None are known if the data decides them."""
    latest = session._dispatcher.latest
    return latest.outputs if latest else []


def open_session(source: ModelSource, options: Options) -> Session:
    return Session(source, **vars(options))

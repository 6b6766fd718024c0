"""What one job publishes for the next, in a form that survives the hand-over.

AWX hands artifacts on as YAML, in which ansible-core from 2.19 on ignores the quotes: the text
`010` arrives as 8, `no` as false, an empty one as None, and `=` stops the job. Ansible may also
run a comment's `{{ }}`. So such text gets an invisible mark, which the reader takes off again.
All else stays as it is, for people and for their playbooks to read.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .._model.errors import InputError
from .values import is_blank, shown

_MARK = "\u2060"  # word joiner
_OPENING = re.compile(r"\{(?=[{%#\u2060])")  # of a template, or what `decode` would take for one


def encode(value: Any) -> Any:
    return _with_texts(value, _marked)


def decode(value: Any) -> Any:
    return _with_texts(value, lambda text: text.removesuffix(_MARK).replace("{" + _MARK, "{"))


def loadable(value: Any) -> Any:
    """For what we never read back: only text that would stop the next job, or run, is marked."""
    return _with_texts(value, lambda text: text + _MARK if _stops_job(text) else _inert(text))


def without_templates(value: Any) -> Any:
    """For a file, where types are safe. `decode` reads it too."""
    return _with_texts(value, _inert)


def read_published(given: object, name: str, label: str | None) -> Mapping[str, Any] | None:
    """The document that was published as `name`, decoded; None if there is none for this cluster.

    `given` is the variable, its text or a file's bytes. It holds the document, which has a key
    `format`; or documents by the cluster's `label`; or all the artifacts of a job, as pasted.
    """
    document = _loaded(given, name)
    document = _loaded(document.get(name, document), name)
    if label and not isinstance(document.get("format", {}), int):
        document = _loaded(_entry(document, label), name)
    return decode(document) or None


def retyped(text: str) -> object:
    """What unmarked text has become when a module gets it."""
    if not _changes_type(text):
        return text
    import yaml

    with suppress(ValueError, yaml.YAMLError):
        value = yaml.safe_load(text)
        return value.isoformat() if hasattr(value, "isoformat") else value
    return text


def is_retyped(value: object, text: str) -> bool:
    """Whether `value` is `text`, or what a hand-over without the marks makes of it."""
    return value == text or json.dumps(value) == json.dumps(retyped(text))


def as_typed(value: object, known: Iterable[str | None]) -> str:
    """For what 0.1.0 published: the one of `known` that has become `value`, else its plain text."""
    texts = [text for text in known if text is not None and is_retyped(value, text)]
    if texts and value not in texts:
        return texts[0]
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _entry(documents: Mapping[Any, Any], label: str) -> object:
    """0.1.0 published no marks, so its labels may have changed type, and then become JSON keys."""
    keys = (_marked(label), label, retyped(label), json.dumps(retyped(label)))
    return next((documents[key] for key in keys if key in documents), None)


def _loaded(given: object, name: str) -> Mapping[str, Any]:
    if is_blank(given):
        return {}
    try:
        text = given.lstrip("\ufeff") if isinstance(given, str) else given
        document = json.loads(text) if isinstance(text, str | bytes) else text
    except ValueError as error:
        raise InputError(f"{name} is not JSON: {error}.") from None
    if not isinstance(document, Mapping):
        raise InputError(f"{name} is not a mapping, but {shown(document)}.")
    return document


def _inert(text: str) -> str:
    text = _OPENING.sub("{" + _MARK, text)
    return text + _MARK if text.endswith(_MARK) else text


def _marked(text: str) -> str:
    return text + _MARK if _changes_type(text) else _inert(text)


def _stops_job(text: str) -> bool:
    """YAML takes it for another type, and makes none, or a date, which JSON cannot hold."""
    return _changes_type(text) and isinstance(retyped(text), str)


@lru_cache(maxsize=4096)
def _changes_type(text: str) -> bool:
    # Only here, since most modules publish nothing.
    import yaml

    resolver: Any = yaml.resolver.Resolver()
    return bool(resolver.resolve(yaml.ScalarNode, text, (True, False)) != "tag:yaml.org,2002:str")


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        # JSON, in which a module answers, makes text of every key.
        return {change(str(key)): _with_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(item, change) for item in value]
    return value

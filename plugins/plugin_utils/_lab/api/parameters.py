"""Proxmox's parameter checks, in its words."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._model.cluster import Version
from ....module_utils._model.snapshot import split_list
from ..cluster.world import Refusal

Schema = Mapping[str, "Param"]

UNDEFINED = "property is not defined in schema and the schema does not allow additional properties"
_NODE = r"[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
_SHAPES = {
    "boolean": re.compile("[01]"),
    "integer": re.compile(r"[+-]?[0-9]+"),
    "number": re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"),
}
_BOOLEAN_WORDS = {"on": "1", "yes": "1", "true": "1", "off": "0", "no": "0", "false": "0"}


@dataclass(frozen=True)
class Param:
    """`format` raises ValueError, and may return the value as it is stored."""

    type: str = "string"
    required: bool = False
    enum: Sequence[str] = ()
    minimum: int | None = None
    maximum: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    format: Callable[[str, str, Version], Any] | None = None
    is_list: bool = False
    requires: str | None = None
    since: Version = ()

    def read(self, name: str, value: object, version: Version) -> Any:
        if isinstance(value, list) and self.is_list:
            value = ",".join(map(str, value))
        if isinstance(value, list | dict):
            kind = "ARRAY" if isinstance(value, list) else "HASH"
            raise ValueError(f"type check ('{self.type}') failed - got {kind}")
        text = str(int(value) if isinstance(value, bool) else value)
        if self.type in _SHAPES:
            return self._read_number(text)
        if self.enum and text not in self.enum:
            listed = ", ".join(self.enum)
            raise ValueError(f"value '{text}' does not have a value in the enumeration '{listed}'")
        if self.max_length and len(text) > self.max_length:
            raise ValueError(f"value may only be {self.max_length} characters long")
        if self.pattern and not re.fullmatch(self.pattern, text):
            raise ValueError("value does not match the regex pattern")
        return self._read_format(name, text, version)

    def _read_number(self, text: str) -> int | str:
        if not _SHAPES[self.type].fullmatch(text):
            raise ValueError(f"type check ('{self.type}') failed - got '{text}'")
        if self.minimum is not None and float(text) < self.minimum:
            raise ValueError(f"value must have a minimum value of {self.minimum}")
        if self.maximum is not None and float(text) > self.maximum:
            raise ValueError(f"value must have a maximum value of {self.maximum}")
        return text if self.type == "number" else int(text)

    def _read_format(self, name: str, text: str, version: Version) -> Any:
        if self.format is None:
            return text
        try:
            if self.is_list:
                return [self.format(name, item, version) for item in split_list(text)]
            return self.format(name, text, version)
        except ValueError as error:
            raise ValueError(f"invalid format - {error}\n") from None


def required(param: Param) -> Param:
    return replace(param, required=True)


def listed(param: Param) -> Param:
    return replace(param, is_list=True)


def one_of(*choices: str) -> Param:
    return Param(enum=choices)


def matching(pattern: str, complaint: str) -> Param:
    def check(_name: str, text: str, _version: Version) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(complaint.replace("{}", text))
        return text

    return Param(format=check)


def property_string(schema: Schema | Callable[[Version], Schema], default_key: str = "") -> Param:
    """`key=value,key=value`, read into an object whose numbers stay text."""

    def parse(name: str, text: str, version: Version) -> dict[str, Any]:
        keys, given = schema(version) if callable(schema) else schema, {}
        for item in filter(str.strip, text.split(",")):
            key, value = _key_and_value(item, default_key)
            if key in given:
                raise ValueError(f"duplicate key in comma-separated list property: {key}")
            is_boolean = key in keys and keys[key].type == "boolean"
            given[key] = _BOOLEAN_WORDS.get(value.lower(), value) if is_boolean else value
        values, errors = _check(keys, given, version, f"{name}.")
        if errors:
            lines = (f"{key}: {error}".rstrip("\n") for key, error in sorted(errors.items()))
            raise ValueError("\n".join(["format error", *lines]))
        return {key: values[key] if keys[key].type == "boolean" else given[key] for key in given}

    return Param(format=parse)


def verify(
    schema: Schema, given: Mapping[str, Any], version: Version, prefix: str, typed: Schema
) -> dict[str, Any]:
    """The parameters as typed values. An error in one of `typed` is named with the prefix."""
    values, errors = _check(schema, given, version, "")
    if errors:
        raise invalid(
            {(prefix + k if k in typed and e != UNDEFINED else k): e for k, e in errors.items()}
        )
    return values


def invalid(errors: Mapping[str, str]) -> Refusal:
    return Refusal("Parameter verification failed.", 400, errors)


def _check(
    schema: Schema, given: Mapping[str, Any], version: Version, path: str
) -> tuple[dict[str, Any], dict[str, str]]:
    values, errors = {}, {}
    for name, value in given.items():
        param = schema.get(name)
        if param is None or version < param.since:
            errors[path + name] = UNDEFINED
            continue
        try:
            values[name] = None if value is None else param.read(name, value, version)
        except ValueError as error:
            errors[path + name] = str(error)
        if param.requires and param.requires not in given:
            errors[path + param.requires] = f"missing property required by '{path}{name}'"
    for name, param in schema.items():
        if param.required and given.get(name) is None:
            errors[path + name] = "property is missing and it is not optional"
    return values, errors


def _key_and_value(item: str, default_key: str) -> tuple[str, str]:
    key, mark, value = item.partition("=")
    if mark and not (key and value):
        raise ValueError("missing key in comma-separated list property")
    if not mark and not default_key:
        raise ValueError("value without key, but schema does not define a default key")
    return (key, value) if mark else (default_key, item)


def _cidr(_name: str, text: str, _version: Version) -> str:
    try:
        ipaddress.ip_interface(text if "/" in text else "")
    except ValueError:
        raise ValueError("value does not look like a valid CIDR network") from None
    return text


TEXT = Param()
FLAG = Param("boolean")
INTEGER = Param("integer")
COUNT = Param("integer", minimum=0)
AMOUNT = Param("number", minimum=0)
COMMENT = Param(max_length=4096)
DIGEST = Param(max_length=64)
CIDR = Param(format=_cidr)
VMID = Param("integer", minimum=100, maximum=999999999)
NODE = matching(_NODE, "value does not look like a valid node name")
CONFIG_ID = matching(r"[A-Za-z][A-Za-z0-9_-]+", "invalid configuration ID '{}'")
SID = matching(r"[a-z]+:\S+", "value does not look like a valid ha resource id")
SID_OR_VMID = matching(r"[a-z]+:\S+|\d+", "value does not look like a valid ha resource id")
HA_NODES = listed(matching(rf"{_NODE}(:\d+)?", "value does not look like a valid ha node"))
KEYS = listed(CONFIG_ID)

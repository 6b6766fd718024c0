"""What the filters share: one error boundary, and the cluster as a policy wants it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ansible.errors import AnsibleFilterError

from ..module_utils._model.cluster import Cluster
from ..module_utils._model.errors import EvenkeelError, InputError
from ..module_utils._model.phrases import listing
from ..module_utils._model.snapshot import parse_snapshot
from ..module_utils._policy.desired import desired_state
from ..module_utils._policy.parse import parse_policy
from ..module_utils._policy.values import is_blank, nearest

_T = TypeVar("_T")


def as_filter(function: Callable[..., _T]) -> Callable[..., _T]:
    """Refuse arguments that `function` does not take, and report our errors as Ansible's."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> _T:
        try:
            _check_call(signature, args, kwargs)
            return function(*args, **kwargs)
        except EvenkeelError as error:
            message = str(error)
        # Raised out here, or Ansible would print the message a second time, as the cause.
        raise AnsibleFilterError(message)

    return run


def wanted_cluster(snapshot: object, policy: Any = None) -> Cluster:
    """The cluster with the policy's settings written, before HA has moved anything."""
    cluster = parse_snapshot(snapshot)
    return cluster if is_blank(policy) else desired_state(cluster, parse_policy(policy))


def _check_call(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        options = list(signature.parameters)[1:]
        strange = [name for name in kwargs if name not in options]
        cause = f"Wrong arguments: {error}."
        if strange:
            cause = f"There is no option {strange[0]!r}.{nearest(strange[0], options)}"
        raise InputError(f"{cause} Give these by name: {listing(options)}.") from None

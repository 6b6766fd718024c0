"""The only code that knows AnsibleModule: connection options in, one result out."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib
from ansible.module_utils.errors import AnsibleFallbackNotFound

from ..._api.credentials import secrets_in
from ..._api.settings import DEFAULT_RETRY_TIMEOUT, DEFAULT_TIMEOUT
from ..._model.errors import EvenkeelError
from ..._policy.addresses import HIDDEN
from ..._policy.options import Options
from ..._policy.values import is_blank, is_none, split_words
from ..._policy.writes import diff_of
from .progress import Controller
from .session import Params, Session

__all__ = ["API_SPEC", "Params", "run_module"]

Spec = Mapping[str, Mapping[str, Any]]


def _variable(option: str) -> str:
    return f"PROXMOX_{option.removeprefix('api_').upper()}"


def _from_environment(name: str) -> str:
    """AWX sets the variable of a credential field that was left empty."""
    if is_blank(os.environ.get(name)):
        raise AnsibleFallbackNotFound
    return os.environ[name]


_CONNECTION: Spec = {
    "api_host": {"type": "raw"},
    "api_port": {"type": "int"},
    "api_user": {"type": "str"},
    "api_password": {"type": "str", "no_log": True},
    "api_otp": {"type": "str", "no_log": True},
    "api_token_id": {"type": "str", "no_log": False},
    "api_token_secret": {"type": "str", "no_log": True},
    "api_fingerprint": {"type": "raw"},
    "ca_path": {"type": "path"},
    "validate_certs": {"type": "bool", "default": True},
    "api_timeout": {"type": "raw", "default": DEFAULT_TIMEOUT},
    "api_retry_timeout": {"type": "raw", "default": DEFAULT_RETRY_TIMEOUT},
}
API_SPEC: Spec = {
    option: {**spec, "fallback": (_from_environment, [_variable(option)])}
    for option, spec in _CONNECTION.items()
}


class _Module(AnsibleModule):
    params: dict[str, Any]
    unlogged: dict[str, Any]

    def _load_params(self) -> None:
        """Runs before Ansible validates and logs the options, either of which may print them."""
        super()._load_params()  # type: ignore[no-untyped-call]
        given = {key: value for key, value in self.params.items() if self._given(key, value)}
        self.params = {key: self._tidied(key, value) for key, value in given.items()}
        # Masking a probe's secrets would also garble every result that happens to hold that text.
        self.unlogged = {key: self.params[key] for key in ["policy"] if key in self.params}
        self.params |= dict.fromkeys(self.unlogged, HIDDEN)
        environment = {option: os.environ.get(_variable(option)) for option in API_SPEC}
        self.no_log_values.update(secrets_in({**environment, **self.params}))
        # From 2.22 on, Ansible masks only what is registered there.
        with suppress(ImportError):
            import_module("ansible.module_utils.secrets").register_secrets(self.no_log_values)

    def _given(self, option: str, value: object) -> bool:
        """A survey's empty answer is no answer, except for free text, which it may clear."""
        spec = self.argument_spec.get(option)
        if spec is None:
            return True
        if is_none(value):
            is_number = isinstance(spec.get("default"), int | float)
            return not (is_number or spec.get("type") in ("bool", "int", "float"))
        if not is_blank(value):
            return True
        is_text = spec.get("type", "str") in ("str", "raw") and "choices" not in spec
        return is_text and value is not None and option not in API_SPEC

    def _tidied(self, option: str, value: object) -> object:
        """Ansible checks choices itself, and would refuse a survey's spaces and line breaks."""
        spec = self.argument_spec.get(option, {})
        if not isinstance(value, str) or "choices" not in spec:
            return value
        return split_words(value) if spec.get("type") == "list" else value.strip()


def run_module(
    run: Callable[[Session, Params], Mapping[str, Any]], spec: Spec, **options: Any
) -> None:
    """`options` go to AnsibleModule. Nothing connects until `run` uses the client."""
    options = {"supports_check_mode": True, **options}
    module = _Module({**API_SPEC, **spec}, **options)  # type: ignore[no-untyped-call]
    controller = Controller()
    controller.end_when_cancelled()

    def say(text: str) -> None:
        # Ansible masks only the result, and these lines are shown before there is one.
        for secret in sorted(module.no_log_values, key=len, reverse=True):
            text = text.replace(secret, "********")
        controller.say(text)

    session = Session(module.params | module.unlogged, module.check_mode, say, module.warn)
    result, failed = _attempt(run, session)
    if session.writes:
        result = {"writes": [write.as_dict() for write in session.writes], **result}
        if module._diff:
            result.setdefault("diff", diff_of(session.writes))
    result = {**session.kept, **result, "changed": session.changed or bool(result.get("changed"))}
    if controller.unshown:
        result["progress"] = controller.unshown
    if failed:
        module.fail_json(**result)
    module.exit_json(**result)


def _attempt(
    run: Callable[[Session, Params], Mapping[str, Any]], session: Session
) -> tuple[dict[str, Any], bool]:
    try:
        options = Options(session.params)
        times = {name: options.duration(name, 0) for name in ("api_timeout", "api_retry_timeout")}
        session.params = {**session.params, **times}
        return dict(run(session, session.params)), False
    except EvenkeelError as error:
        return {**error.details, "msg": str(error)}, True
    except ModuleNotFoundError as error:
        return {"msg": missing_required_lib(str(error.name).partition(".")[0])}, True
    except Exception as error:
        # Even after a bug, the user must learn what was written.
        message = f"Unexpected {type(error).__name__}: {error}. Please report this, with -vvv."
        return {"msg": message, "exception": traceback.format_exc()}, True
    finally:
        session.close()

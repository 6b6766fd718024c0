# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads a variable as our modules read an option."""

from __future__ import annotations

DOCUMENTATION = r"""
name: option
short_description: Read a variable that a survey may have left empty
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Gives the first of the named variables that is defined, not null and not blank, with no spaces
    around it. Unlike the filter C(default), it keeps C(0) and C(false).
options:
  _terms:
    description: Names of variables.
    type: list
    elements: str
    required: true
  default:
    description: The result when none of them has a value.
    type: raw
    default: ""
  duration:
    description: Whether to read a length of time, such as V(2h), and give seconds.
    type: bool
    default: false
  choices:
    description: The values that are allowed, in any letter case.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Flash the firmware
  ansible.builtin.command: /root/flash
  timeout: "{{ lookup('evenkeel.pve.option', 'firmware_timeout', default=600, duration=true) }}"
"""

RETURN = r"""
_raw:
  description: One value.
  type: list
  elements: raw
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._model.errors import InputError
from ..module_utils._policy.options import Options
from ..module_utils._policy.values import is_none
from ..plugin_utils._summary.call_log import errors_logged


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **options: Any) -> list[object]:
        self.set_options(direct=options)  # type: ignore[no-untyped-call]
        with errors_logged("option", variables):
            return self._first_given(terms, variables)

    def _first_given(self, terms: Any, variables: Any) -> list[object]:
        asked: Any = self.get_options()  # type: ignore[no-untyped-call]
        templar: Any = self._templar
        is_number = asked["duration"] or isinstance(asked["default"], int | float)
        for name in terms:
            value = templar.template(variables.get(name))
            given = Options({name: value})
            if not given.has(name) or (is_number and is_none(value)):
                continue
            try:
                if asked["duration"]:
                    return [given.duration(name, None)]
                if asked["choices"]:
                    return [given.choice(name, None, asked["choices"])]
            except InputError as error:
                raise AnsibleLookupError(str(error)) from None
            return [value.strip() if isinstance(value, str) else value]
        return [asked["default"]]

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads a policy file from its bytes."""

from __future__ import annotations

DOCUMENTATION = r"""
name: policy
short_description: Read an HA policy from a YAML or JSON file
version_added: 0.1.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Reads YAML or JSON in UTF-8 or UTF-16, with or without a byte-order mark, with any line
    ending, and also from a file encrypted with Ansible Vault.
  - A key given twice is an error. C(030), C(22:00) and C(no) stay as typed, and text in double
    braces is never run as a template.
  - Without a term it reads the file that C(evenkeel_policy_file) names, or else the variable
    C(evenkeel_policy), which may hold a mapping or text.
notes:
  - A policy may have 20,000 resources, 5,000 rules and 1,000,000 ids in a range. A message lists up
    to 200 mistakes.
  - A file may have 16 MiB, 20 levels, and 1,000,000 values with YAML aliases expanded.
  - A query may take 250 steps for each guest, counting at least 200 guests. A comparison takes
    about four.
  - A comment may have 4,000 characters. In a rule, each byte beyond ASCII counts as three.
options:
  _terms:
    description:
      - The files to read. A relative path starts where Ansible was run, then on Ansible's
        search path, then beside the inventory.
    type: list
    elements: str
  required:
    description: Without a term, fail when neither variable is set, or the file holds nothing.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Apply a policy file
  evenkeel.pve.ha_policy:
    policy: "{{ lookup('evenkeel.pve.policy', 'policy.yml') }}"
"""

RETURN = r"""
_raw:
  description: One policy for each file. It is empty when nothing names a policy.
  type: list
  elements: dict
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._model.errors import InputError
from ..module_utils._policy.limits import MOST_BYTES
from ..module_utils._policy.mapping import as_mapping
from ..module_utils._policy.source import RepeatedKeysError, decode
from ..module_utils._policy.values import is_blank, nearest
from ..plugin_utils._summary.call_log import errors_logged

FILE_VARIABLE = "evenkeel_policy_file"
POLICY_VARIABLE = "evenkeel_policy"


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **options: Any) -> list[Mapping[str, object]]:
        self.set_options(direct=options)  # type: ignore[no-untyped-call]
        with errors_logged("policy", variables or {}):
            return self._policies(terms, variables or {})

    def _policies(self, terms: Any, variables: Mapping[str, Any]) -> list[Mapping[str, object]]:
        if terms:
            return [self._from_file(str(term), variables) for term in terms]
        templar: Any = self._templar
        path, inline = (
            templar.template(variables.get(name)) for name in (FILE_VARIABLE, POLICY_VARIABLE)
        )
        required = self.get_option("required")  # type: ignore[no-untyped-call]
        if not is_blank(path):
            if not is_blank(inline) and inline != {}:
                raise AnsibleLookupError(
                    f"Both {FILE_VARIABLE} and {POLICY_VARIABLE} are set. Leave one empty."
                )
            return [self._from_file(str(path), variables, required)]
        if is_blank(inline) and required:
            raise AnsibleLookupError(
                f"There is no policy. Add -e {FILE_VARIABLE}=policy.yml, or set {POLICY_VARIABLE}."
                " The playbook evenkeel.pve.export writes one from the cluster as it is."
            )
        return [_read(inline, POLICY_VARIABLE)]

    def _from_file(
        self, name: str, variables: Mapping[str, Any], required: bool = False
    ) -> Mapping[str, object]:
        path = self._find(Path(name.strip()).expanduser(), variables)
        loader: Any = self._loader
        decrypted = loader.get_real_file(str(path))
        try:
            with open(decrypted, "rb") as file:
                content = file.read(MOST_BYTES + 1)
        except OSError as error:
            raise AnsibleLookupError(f"Cannot read {path}: {error.strerror}.") from None
        finally:
            loader.cleanup_tmp_file(decrypted)
        policy = _read(content, str(path))
        # A drift check must not pass on a file that a failed copy left empty.
        if required and not policy and b"{" not in content:
            raise AnsibleLookupError(f"{path} is empty. If you mean an empty policy, write {{}}.")
        return policy

    def _find(self, path: Path, variables: Mapping[str, Any]) -> Path:
        # Our playbooks live inside the collection, so the caller's directory comes first.
        searched = self.find_file_in_search_path(variables, "files", str(path), ignore_missing=True)  # type: ignore[no-untyped-call]
        beside_inventory = Path(variables.get("inventory_dir") or "", path)
        for candidate in (path, Path(searched or path), beside_inventory):
            if candidate.is_file():
                return candidate.absolute()
        hint = nearest(path.name, (other.name for other in path.parent.glob("*.*")))
        raise AnsibleLookupError(f"There is no policy file {path.absolute()}.{hint}")


def _read(content: object, origin: str) -> Mapping[str, object]:
    try:
        try:
            return as_mapping(decode(content) if isinstance(content, bytes) else content)
        except RepeatedKeysError as error:
            # Only here, since every task that uses the lookup would import the parser anew.
            from ..module_utils._policy.parse import draft_policy

            raise InputError([*error.problems, *draft_policy(error.data).mistakes]) from None
    except InputError as error:
        raise AnsibleLookupError(f"{origin}: {error}") from None

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The hosts of one of our plays, which --limit must not empty."""

from __future__ import annotations

DOCUMENTATION = r"""
name: hosts
short_description: Choose a play's hosts, and fail if --limit leaves none
version_added: 0.2.0
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Ansible skips a play without hosts and reports success. With this lookup under C(hosts), the
    run fails and says why.
options:
  _terms:
    description: Host patterns. By default C(localhost).
    type: list
    elements: str
  fleet:
    description: Whether the group C(evenkeel_clusters), if there is one, takes their place.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Audit one cluster, or each of a fleet
  hosts: "{{ lookup('evenkeel.pve.hosts') }}"
  gather_facts: false
  roles:
    - evenkeel.pve.audit
"""

RETURN = r"""
_raw:
  description: One host pattern.
  type: list
  elements: str
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase

from ..module_utils._policy.values import read_items
from ..plugin_utils._output import FLEET


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **options: Any) -> list[str]:
        self.set_options(direct=options)  # type: ignore[no-untyped-call]
        groups, limit = variables.get("groups", {}), variables.get("ansible_limit")
        is_fleet = self.get_option("fleet") and FLEET in groups  # type: ignore[no-untyped-call]
        pattern = FLEET if is_fleet else ",".join(map(str, read_items(terms))) or "localhost"
        if is_fleet and not groups[FLEET]:
            raise AnsibleLookupError(f"The group {FLEET} is empty. Add the clusters, or remove it.")
        if limit and not self._within(limit, pattern, groups):
            raise AnsibleLookupError(
                f"Nothing was done: this playbook runs on {pattern}, which the limit {limit!r}"
                " leaves out. Run it without a limit, or add one of those hosts to it."
            )
        return [pattern]

    def _within(self, limit: str, pattern: str, groups: Mapping[str, Sequence[str]]) -> bool:
        """A lookup cannot reach the run's inventory, so Ansible matches on a copy."""
        inventory: Any = InventoryManager(self._loader, parse=False)
        for group, hosts in groups.items():
            inventory.add_group(group)
            for host in hosts:
                inventory.add_host(host, group=group)
        inventory.subset(limit)
        return bool(inventory.get_hosts(pattern))

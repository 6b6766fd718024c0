#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: policy_export
short_description: Write a cluster's HA settings to a policy file
author: The evenkeel.pve maintainers (!UNKNOWN)
description:
  - Writes C(crs), the resources and the rules as a policy. Applying it changes nothing.
  - Whether a guest is started or stopped is left out, so that applying the file later never
    undoes what somebody did since.
  - It only reads the cluster.
extends_documentation_fragment:
  - evenkeel.pve.api
  - evenkeel.pve.attributes
  - evenkeel.pve.output
attributes:
  check_mode:
    support: full
  diff_mode:
    support: full
  idempotent:
    support: full
options:
  dest:
    description:
      - The file to write. Without it, or if it exists and holds something else, the export goes to
        C(policy.yml) in the cluster's folder, so your own edits are never overwritten.
      - A relative path starts where C(ansible-playbook) was run.
    type: path
"""

EXAMPLES = r"""
- name: Write a first policy from the cluster as it is
  evenkeel.pve.policy_export:
    dest: exported.yml
"""

RETURN = r"""
path:
  description: The path of the exported policy.
  returned: success
  type: str
policy:
  description: The exported policy.
  returned: success
  type: dict
"""

from pathlib import Path
from typing import Any

from ..module_utils._model.phrases import count
from ..module_utils._operations.files.output import OUTPUT_SPEC, cluster_folder, save_text
from ..module_utils._operations.module.runner import Params, run_module
from ..module_utils._operations.module.session import Session
from ..module_utils._operations.read.cluster import read_cluster
from ..module_utils._policy.export import export_policy

SPEC: dict[str, dict[str, Any]] = {
    "dest": {"type": "path"},
    **OUTPUT_SPEC,
}


def run(session: Session, params: Params) -> dict[str, Any]:
    # Imported here, so that a missing PyYAML is reported by name.
    from ..module_utils._policy.render import render_policy

    cluster = read_cluster(session)
    policy = export_policy(cluster)
    after = render_policy(policy, cluster)
    path = cluster_folder(params, cluster.name) / "policy.yml"
    if params["dest"] and _text_of(Path(params["dest"])) in ("", after):
        path = Path(params["dest"])
    elif params["dest"]:
        session.say(f"{params['dest']} exists, and is left as it is.")
    before = _text_of(path)
    if before != after and not session.check_mode:
        save_text(path, after)
    session.say(
        f"{count(len(cluster.resources), 'resource')} and {count(len(cluster.rules), 'rule')}"
        f" {'would go to' if session.check_mode else 'are in'} {path}"
    )
    changed, diff = before != after, {"before": before, "after": after}
    return {"changed": changed, "path": str(path), "policy": policy, "diff": diff}


def _text_of(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def main() -> None:
    run_module(run, SPEC)


if __name__ == "__main__":
    main()

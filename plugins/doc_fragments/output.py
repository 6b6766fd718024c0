"""Options of the modules that keep files."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  output_dir:
    description:
      - The directory that gets a folder for each cluster.
      - Defaults to the variable C(evenkeel_output_dir), else to C(evenkeel-output).
        A relative path starts where C(ansible-playbook) was run.
    type: path
  cluster_label:
    description:
      - The name of this cluster's folder.
      - Defaults to the inventory host in the group C(evenkeel_clusters), else to the
        cluster's own name.
    type: str
"""

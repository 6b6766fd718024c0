---
# AWX's own image has too old an ansible-core, and no proxmoxer.
version: 3
images:
  base_image:
    name: rockylinux:9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  # The collection brings in its own Python libraries. This repeats its constraints.txt,
  # which ansible-builder does not read.
  python:
    - cryptography<51
  galaxy:
    collections:
      - name: collection/evenkeel-pve-0.2.0.tar.gz
        type: file
  system:
    - openssh-clients [platform:rpm]
additional_build_files:
  - src: evenkeel-pve-0.2.0.tar.gz
    dest: collection

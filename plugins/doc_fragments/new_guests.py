"""What the place filter and the place module share."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  guests:
    description:
      - A new guest, or a list of up to 1,000. Each is assumed to use all its memory.
      - C(memory) is required. It is MiB, as in Proxmox, or has a unit, as in V(16G).
      - C(name), C(tags), C(pool) and C(vmid) are what the policy's selectors see. The id is by
        default the one after the highest.
      - C(cores) is 1 by default. C(cpu) is the share of them that it keeps busy, from 0 to 1; by
        default the median of the running guests.
      - C(disk) is GiB or has a unit, and needs C(storage).
      - C(type) is V(qemu), the default, or V(lxc). C(ha) is V(true) by default.
      - C(config) holds keys of its configuration that decide where it can run, such as C(cpu),
        C(net0) and C(hostpci0).
      - A guest whose name exists already is told the node where it is.
    type: raw
    required: true
  policy:
    description:
      - A policy. Its rules and spreads apply to the new guests, and its C(failover) section says
        how memory is counted.
    type: raw
"""

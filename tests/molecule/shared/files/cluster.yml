---
# What the nested cluster is built to look like; the lab starts from it.
name: molecule
nodes:
  - {node: pve1, maxcpu: 4, maxmem: 8589934592}
  - {node: pve2, maxcpu: 4, maxmem: 8589934592}
  - {node: pve3, maxcpu: 4, maxmem: 8589934592}
guests:
  - vmid: 100
    name: db-1
    node: pve1
    <<: &small
      type: qemu
      status: running
      maxcpu: 1
      maxmem: 536870912
      cpu: 0.5
      mem: 536870912
      config: {onboot: 1, scsi0: "shared:disk-0.qcow2", net0: "virtio,bridge=vmbr0"}
  - {vmid: 101, name: db-2, node: pve1, <<: *small}
  - {vmid: 102, name: web-1, node: pve1, <<: *small}
  - {vmid: 103, name: web-2, node: pve1, <<: *small}
  - {vmid: 104, name: web-3, node: pve1, <<: *small}
  - {vmid: 105, name: web-4, node: pve3, <<: *small}

bugfixes:
  - A container with a bind mount from shared storage is no longer confined to its node. Delete an ``evenkeel-only`` rule that holds only such guests.
  - Maintenance ends only when the storage that the node's guests need is active there.
  - If no node has an address in the migration network, plans and drains migrate nothing. Accept the finding ``migration-network`` if the addresses exist and Proxmox does not list them.

---
drain_nodes: ""
drain_remaining_guests: stop
drain_make_room: false
drain_noout: false
drain_parallel: 1
drain_timeout: 1800

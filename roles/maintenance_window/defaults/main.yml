---
maintenance_window_timeout: 600
maintenance_window_absent_nodes: []

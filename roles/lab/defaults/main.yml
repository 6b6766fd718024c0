---
lab_state: started
lab_dir: "{{ evenkeel_output_dir | default('evenkeel-output', true) }}/lab"
lab_round_seconds: 0.1
lab_lifetime: 14400
lab_group: evenkeel_lab_nodes

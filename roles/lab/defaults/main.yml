---
lab_state: started
lab_dir: "{{ __lab_default_dir }}"
lab_round_seconds: 0.1
lab_lifetime: 14400
lab_group: evenkeel_lab_nodes

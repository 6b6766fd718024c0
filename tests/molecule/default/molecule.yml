---
prerun: false
dependency:
  name: galaxy
  enabled: false
provisioner:
  name: ansible
  playbooks:
    converge: ../shared/converge.yml
    side_effect: ../shared/side_effect.yml
    verify: ../shared/verify.yml
scenario:
  test_sequence: [create, converge, idempotence, side_effect, verify, destroy]

---
awx_credential_type:
  name: Proxmox VE API token
  inputs:
    fields:
      - id: host
        label: Hosts
        type: string
        help_text: One node, or several separated by commas. Add :port if it is not 8006.
      - id: user
        label: User
        type: string
        help_text: With its realm, such as evenkeel@pve.
      - id: token_id
        label: Token name
        type: string
      - id: token_secret
        label: Token secret
        type: string
        secret: true
      - id: ca
        label: CA certificate
        type: string
        multiline: true
        help_text: The text of /etc/pve/pve-root-ca.pem. Not needed with a public certificate.
      - id: fingerprint
        label: Certificate fingerprints
        type: string
        help_text: Instead of the CA. One for each host, separated by commas.
    required: [host, user, token_id, token_secret]
  # These templates are for AWX to fill in, not Ansible.
  injectors:
    file:
      template: !unsafe "{{ ca }}"
    env:
      PROXMOX_HOST: !unsafe "{{ host }}"
      PROXMOX_USER: !unsafe "{{ user }}"
      PROXMOX_TOKEN_ID: !unsafe "{{ token_id }}"
      PROXMOX_TOKEN_SECRET: !unsafe "{{ token_secret }}"
      PROXMOX_CA_PATH: !unsafe "{{ tower.filename if ca else '' }}"
      PROXMOX_FINGERPRINT: !unsafe "{{ fingerprint }}"

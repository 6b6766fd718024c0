"""The connection options of every module."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_host:
    description:
      - A node of the cluster, as a name, an address, C(host:port) or an C(https://) URL.
      - A list, or names separated by commas, gives nodes to fail over between.
      - Required. Falls back on E(PROXMOX_HOST).
    type: raw
  api_port:
    description:
      - The port of the hosts that name none. Without it that is 8006, and 443 in a URL.
      - Falls back on E(PROXMOX_PORT).
    type: int
  api_user:
    description:
      - The user with its realm, such as C(ops@pve). Not needed with a whole O(api_token_id).
      - Falls back on E(PROXMOX_USER).
    type: str
  api_password:
    description:
      - The user's password. It is not used when a token is given.
      - Falls back on E(PROXMOX_PASSWORD).
    type: str
  api_otp:
    description:
      - A TOTP code, for a login with a second factor. Each task logs in anew, so a playbook
        needs a token instead.
      - Falls back on E(PROXMOX_OTP).
    type: str
  api_token_id:
    description:
      - The token's name, or its whole id as the web interface shows it, C(ops@pve!evenkeel).
      - Falls back on E(PROXMOX_TOKEN_ID).
    type: str
  api_token_secret:
    description:
      - The token's secret.
      - Falls back on E(PROXMOX_TOKEN_SECRET).
    type: str
  api_fingerprint:
    description:
      - The SHA-256 fingerprint of the host's certificate. Only that certificate is then
        accepted, whatever O(ca_path) and O(validate_certs) say.
      - With several hosts, give one for each, in the same order.
      - Falls back on E(PROXMOX_FINGERPRINT).
    type: raw
  ca_path:
    description:
      - The only CA to trust, usually a copy of the cluster's C(/etc/pve/pve-root-ca.pem).
      - Falls back on E(PROXMOX_CA_PATH).
    type: path
  validate_certs:
    description:
      - Whether to verify the host's certificate. Prefer O(ca_path) or O(api_fingerprint) to
        switching this off.
      - Falls back on E(PROXMOX_VALIDATE_CERTS).
    type: bool
    default: true
  api_timeout:
    description:
      - How long to wait for one answer, in seconds or with a unit.
      - Falls back on E(PROXMOX_TIMEOUT).
    type: raw
    default: 40
  api_retry_timeout:
    description:
      - The time for which a request is tried again after a temporary fault, such as a lock
        timeout or a dropped connection.
      - Falls back on E(PROXMOX_RETRY_TIMEOUT).
    type: raw
    default: 60
requirements:
  - proxmoxer >= 2.3
  - requests >= 2.32.2
  - jmespath
"""

"""Run a simulated Proxmox VE cluster on 127.0.0.1, until SIGTERM or Ctrl-C."""

from __future__ import annotations

import argparse
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

import yaml

from ...module_utils._model.errors import EvenkeelError
from .cluster.settings import number
from .server import Server


def read_snapshot(path: Path) -> object:
    content = path.read_bytes()
    with suppress(ValueError):
        return json.loads(content)
    return yaml.safe_load(content)


def main() -> None:
    parser = argparse.ArgumentParser(prog="lab", description=__doc__)
    add = parser.add_argument
    add("--cluster", type=Path, required=True, metavar="FILE", help="a snapshot, as JSON or YAML")
    add("--dir", type=Path, required=True, help="gets env.json, inventory.yml and requests.jsonl")
    add("--round-seconds", default=1, metavar="S", help="time for each HA round (1); 0: on request")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        round_seconds = number(0, 3600)(arguments.round_seconds)
    except ValueError as error:
        parser.error(f"--round-seconds: {error}")
    try:
        server = Server(read_snapshot(arguments.cluster), arguments.dir, round_seconds)
    except (OSError, yaml.YAMLError, EvenkeelError) as error:
        sys.exit(f"Cannot start the lab. {error}")
    try:
        with suppress(KeyboardInterrupt):
            print(f"The lab is up. To reach it: source {arguments.dir / 'env.sh'}", flush=True)
            server.simulation.stop_asked.wait()
    finally:
        server.stop()


if __name__ == "__main__":
    main()

"""Run a simulated Proxmox VE cluster on 127.0.0.1, until SIGTERM or Ctrl-C."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml

from ...module_utils._model.errors import EvenkeelError
from . import remote
from .cluster.settings import number
from .server import Server

_LAST_REPLY_SECONDS = 0.1


def main() -> None:
    arguments = _arguments()
    directory = arguments.dir
    if arguments.stop:
        print("The lab has stopped." if remote.stop(directory) else "No lab is running there.")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        snapshot = _read_snapshot(arguments.cluster)
        ready = _detach(directory / "lab.log") if arguments.detach else sys.stdout.flush
        remote.stop(directory)
        server = Server(snapshot, directory, arguments.round_seconds)
    except (OSError, yaml.YAMLError, EvenkeelError) as error:
        sys.exit(f"Cannot start the lab. {error}")
    try:
        with suppress(KeyboardInterrupt):
            print(f"The lab is up. To reach it: source {directory / 'env.sh'}")
            ready()
            server.simulation.stop_asked.wait(arguments.lifetime or None)
            time.sleep(_LAST_REPLY_SECONDS)
    finally:
        server.stop()


def _arguments() -> argparse.Namespace:
    def seconds(text: str) -> float:
        return number(0, 1e7)(text)

    parser = argparse.ArgumentParser(prog="lab", description=__doc__)
    add = parser.add_argument
    add_time = partial(add, type=seconds, metavar="S")
    add("--cluster", type=Path, metavar="FILE", help="a snapshot, as JSON or YAML")
    add("--dir", type=Path, required=True, help="gets env.json, inventory.yml and requests.jsonl")
    add_time("--round-seconds", default=1, help="the time an HA round takes (1); 0: on request")
    add_time("--lifetime", help="end after this long")
    add("--detach", action="store_true", help="return once it is up, and leave it running")
    add("--stop", action="store_true", help="end the lab that runs in --dir")
    arguments = parser.parse_args()
    if not (arguments.cluster or arguments.stop):
        parser.error("give --cluster FILE to start a lab, or --stop to end one")
    return arguments


def _read_snapshot(path: Path) -> object:
    content = path.read_bytes()
    with suppress(ValueError):
        return json.loads(content)
    return yaml.safe_load(content)


def _detach(log: Path) -> Callable[[], None]:
    """Go on as a child. The parent succeeds when the child calls the result, else fails."""
    waiting, telling = os.pipe()
    if os.fork():
        os.close(telling)
        os._exit(0 if os.read(waiting, 1) else 1)
    os.setsid()

    def ready() -> None:
        sys.stdout.flush()
        with log.open("w") as file:
            for descriptor in range(3):
                os.dup2(file.fileno(), descriptor)
        os.write(telling, b".")

    return ready


if __name__ == "__main__":
    main()

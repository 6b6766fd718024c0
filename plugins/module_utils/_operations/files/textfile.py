"""Where the metrics of a cluster go: one file in the directory of a textfile collector."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._model.addresses import CONTROLLER
from ..._model.errors import InputError
from ..._policy.options import Options
from .output import cluster_folder, save_text

COLLECTOR_DIRECTORY = "/var/lib/prometheus/node-exporter"  # Debian's
SUFFIX = ".prom"


@dataclass(frozen=True)
class Textfile:
    host: str
    path: Path

    @classmethod
    def of(cls, params: Mapping[str, Any], label: str) -> Textfile:
        given, folder = str(params.get("textfile") or "").strip(), cluster_folder(params, label)
        host, name = host_of(params), f"evenkeel-{folder.name}{SUFFIX}"
        local = host == "localhost"
        if not given:
            return cls(host, Path(folder.parent if local else COLLECTOR_DIRECTORY, name))
        is_directory = given.endswith("/") or (local and Path(given).is_dir())
        return cls(host, Path(given, name) if is_directory else Path(given))

    @property
    def is_local(self) -> bool:
        return self.host == "localhost"

    def save(self, text: str) -> None:
        try:
            save_text(self.path, text, mode=0o644)  # node_exporter has a user of its own
        except InputError as error:
            raise InputError(
                f"Cannot write the metrics: {error.__cause__}. Set monitor_textfile to a file in a"
                " directory that you can write to."
            ) from error


def host_of(params: Mapping[str, Any]) -> str:
    host = Options(params).text("host", "localhost")
    return "localhost" if host in CONTROLLER else host

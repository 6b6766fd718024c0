"""Finds a rollout's state, in the output directory or as it was handed in, and keeps it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..._analysis.rollout.progress import rollout_note
from ..._analysis.rollout.retyped_state import Restoration
from ..._analysis.rollout.state import State, decode_state, dump_state, parse_state, state_for
from ..._model.cluster import Cluster
from ..._model.errors import InputError
from ..._model.notes import FIRST_WRITING_STEP
from ..._model.phrases import listing
from ..._operations.files.output import cluster_folder, load_json, names_a_file, save_json
from ..._operations.module.run_settings import same_cluster
from ..._operations.module.session import Session
from ..._policy.published import without_templates
from ..._policy.values import is_blank

STATE_FILE = "state.json"


def load_state(session: Session, cluster: Cluster) -> State:
    path = _path(session, cluster.name)
    note = rollout_note(cluster)
    paths = [path, _set_aside(path, note.id)] if note else [path]
    restoration = Restoration(cluster)
    found = [_read(one, None, restoration) for one in paths if _may_exist(one)]
    given = _given(session.params, restoration)
    state = state_for(cluster, given, found, new_rollout_id(), same_cluster())
    if guessed := [f"{name} ({text!r})" for name, text in restoration.guessed.items()]:
        session.warn(
            "AWX turned comments in this state into numbers or booleans, so their spelling may"
            f" differ from the original. Check them after a rollback: {listing(guessed)}."
        )
    return state


def new_rollout_id() -> str:
    return secrets.token_hex(4)


def save_state(session: Session, state: State) -> State:
    saved = replace(state, revision=state.revision + 1)
    if not session.check_mode:
        path = _path(session, state.cluster)
        earlier = load_json(path)
        if earlier.get("baseline") and earlier["id"] != state.id:
            save_json(_set_aside(path, earlier["id"]), earlier)
        save_json(path, without_templates(dump_state(saved)))
        session.publish(evenkeel_state=dump_state(saved))
    return saved


def saved_progress(session: Session, cluster: Cluster) -> object:
    """What the writing steps have put in this cluster's file, to tell when another adds more."""
    saved = load_json(_path(session, cluster.name))
    if saved.get("identity") not in (None, cluster.identity):
        return None
    with suppress(KeyError, TypeError):
        steps = [row for row in saved["steps"] if row["number"] >= FIRST_WRITING_STEP]
        if writes := saved["ledger"]["writes"]:
            return writes, [(row["number"], row["status"]) for row in steps]
    return None


def _path(session: Session, cluster_name: str | None) -> Path:
    return cluster_folder(session.params, cluster_name) / STATE_FILE


def _may_exist(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return True  # reading it will say what is wrong


def _set_aside(path: Path, rollout_id: str) -> Path:
    """Another rollout's state may be the only way back for another cluster of this name."""
    return path.with_stem(f"{path.stem}-{quote(rollout_id, safe='')}")


def _given(params: Mapping[str, Any], restoration: Restoration) -> State | None:
    given, label = params.get("rollout_state"), params.get("cluster_label")
    if is_blank(given):
        return None
    if names_a_file(given):
        return _read(Path(str(given).strip()).expanduser(), label, restoration)
    document = decode_state(given, "evenkeel_state", label)
    return parse_state(document, "evenkeel_state", restoration) if document else None


def _read(path: Path, label: str | None, restoration: Restoration) -> State:
    try:
        document = decode_state(path.read_bytes(), str(path), label)
        return parse_state(document or {}, str(path), restoration)
    except OSError as error:
        raise InputError(
            f"Cannot read the rollout's state from {path}: {error.strerror}. evenkeel_state takes"
            " the state itself, or the path of a state.json."
        ) from error

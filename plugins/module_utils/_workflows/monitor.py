"""One reading of the cluster for Prometheus. Whatever goes wrong, there is a file that says so."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._analysis.audit.audit import audit
from .._analysis.history.indicators import Indicators
from .._analysis.history.migrations import BOUNCE_SECONDS
from .._analysis.history.rate import HOUR
from .._analysis.report.metrics import audit_samples, drift_count, move_samples, state_samples
from .._analysis.report.prometheus import Sample, exposition
from .._api.address import read_endpoints
from .._model.cluster import Cluster
from .._model.errors import EvenkeelError, InputError
from .._model.phrases import duration, listing
from .._operations.files.textfile import SUFFIX, Textfile
from .._operations.module.session import Params, Session
from .._operations.read.activity import ActivityLog
from .._operations.read.cluster import read_cluster
from .._operations.read.lists import cluster_time
from .._policy.document import Policy
from .._policy.options import Options
from .._policy.parse import parse_policy

TIMEOUT = 180
LONGEST_TIMEOUT = 86400


class _OutOfTime(BaseException):
    """No handler of a failed request may take it for one."""


@dataclass(frozen=True)
class MonitorOptions:
    policy: Policy
    prune: bool
    timeout: int
    label: str
    textfile: Textfile

    @classmethod
    def read(cls, params: Params) -> MonitorOptions:
        options = Options(params)
        timeout = options.duration("timeout", TIMEOUT)
        if not 0 < timeout <= LONGEST_TIMEOUT:
            raise InputError("timeout must be above 0 and at most a day, such as 3m.")
        label = str(params["cluster_label"] or "").strip() or _first_host(params)
        textfile = Textfile.of({**params, "cluster_label": label}, label)
        return cls(parse_policy(params["policy"]), options.flag("prune"), timeout, label, textfile)


def monitor(session: Session, options: MonitorOptions) -> dict[str, Any]:
    samples, problem = [], ""
    try:
        with _deadline(options.timeout):
            samples = list(_samples(session, options))
    except _OutOfTime:
        problem = f"It took over {duration(options.timeout)}. Check the API, or raise the timeout."
    except EvenkeelError as error:
        problem = str(error)
    except Exception as error:  # such as an answer that is not Proxmox's
        problem = f"Unexpected {type(error).__name__}: {error}."
    # Our own clock: Prometheus compares it with its own, also when the cluster is silent.
    samples += [Sample("up", not problem), Sample("last_run_timestamp_seconds", int(time.time()))]
    text, textfile = exposition(options.label, samples), options.textfile
    if textfile.path.suffix != SUFFIX:
        session.warn(f"node_exporter reads only files that end in {SUFFIX}, not {textfile.path}.")
    if textfile.is_local and not session.check_mode:
        textfile.save(text)
        session.say(f"Metrics: {textfile.path}")
    return {
        "up": not problem,
        "problem": problem,
        "text": text,
        "host": textfile.host,
        "path": str(textfile.path),
    }


def _samples(session: Session, options: MonitorOptions) -> Iterator[Sample]:
    cluster = read_cluster(session, "details")
    now = cluster.time or cluster_time(session)
    yield from state_samples(cluster, options.policy, now)
    yield from _moves(session, cluster, now)
    yield from _judged(session, cluster, options)


def _judged(session: Session, cluster: Cluster, options: MonitorOptions) -> Iterator[Sample]:
    policy, found, drift = options.policy, None, None
    is_given = policy != Policy()
    try:
        found = audit(cluster, policy, applied=True, before=cluster)
        drift = drift_count(cluster, policy, options.prune) if is_given else None
    except EvenkeelError as error:
        session.warn(f"The drift is unknown, because the policy cannot be applied. {error}")
    # A policy that names a deleted guest must not hide that failover is lost.
    found = found or audit(cluster, Policy(failover=policy.failover), applied=True, before=cluster)
    yield from audit_samples(found)
    yield Sample("policy_applicable", drift is not None if is_given else None)
    yield Sample("policy_drift_writes", drift)


def _moves(session: Session, cluster: Cluster, now: int) -> Iterator[Sample]:
    """Only HA's journal says which moves were the balancer's."""
    if missing := session.privileges.missing(["journal"]):
        session.say(f"The balancer's moves are left out: they need {listing(missing)}.")
        yield Sample("unread", 1, {"part": "journal"})
        return
    since = now - HOUR - BOUNCE_SECONDS
    moves, unread = ActivityLog(session, since).look(cluster, now, now)
    # A node may be switched off for days, and the others' moves still count.
    if causes := [why for node, why in unread.items() if not cluster.nodes[node].offline]:
        session.warn(f"The balancer's moves are left out: {listing(causes)}.")
        yield Sample("unread", 1, {"part": "journal"})
    else:
        yield from move_samples(Indicators(since, now, migrations=moves))


def _first_host(params: Params) -> str:
    """The cluster's own name would be unknown just when it matters."""
    try:
        return read_endpoints(params["api_host"], params["api_port"], None)[0].host
    except InputError:
        return "cluster"


@contextmanager
def _deadline(seconds: int) -> Iterator[None]:
    """Each request has a timeout, but thousands of slow answers would outlast the schedule."""

    def interrupt(_signal: int, _frame: object) -> None:
        raise _OutOfTime

    earlier = signal.signal(signal.SIGALRM, interrupt)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)

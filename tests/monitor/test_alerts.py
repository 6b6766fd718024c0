"""monitoring/alerts.yml under `promtool test rules`. A case names all the alerts that fire."""

import json
import re
from dataclasses import dataclass, field

import yaml

from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.audit.finding import (
    QUESTION_OF,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._analysis.report.prometheus import HELP
from support.collection import ROOT
from support.prometheus import promtool

RULE_FILE = ROOT / "monitoring" / "alerts.yml"
RULES = yaml.safe_load(RULE_FILE.read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"].removeprefix("Evenkeel") for rule in RULES if "alert" in rule}
HOUR, DAY = 3600, 86400
CLOCK = "last_run_timestamp_seconds"


@dataclass
class Case:
    """A series is a constant, or promtool's notation with a sample each minute; None is absent."""

    about: str  # the alert that it tries
    name: str
    series: dict
    firing: set = field(default_factory=set)
    minutes: int = 70

    def as_test(self):
        series = {"up": 1, CLOCK: f"0+60x{self.minutes}", **self.series}
        labels = (f'{{alertname="Evenkeel{name}"}}' for name in sorted(self.firing))
        return {
            "name": f"{self.about}: {self.name}",
            "interval": "1m",
            "input_series": [
                {"series": in_cluster(name), "values": self.values(value)}
                for name, value in series.items()
                if value is not None
            ],
            "promql_expr_test": [
                {
                    "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{self.minutes}m",
                    "exp_samples": [{"labels": one, "value": 1} for one in labels],
                }
            ],
        }

    def values(self, value):
        return value if isinstance(value, str) else f"{value}+0x{self.minutes}"


def in_cluster(series):
    name, _brace, labels = series.rstrip("}").partition("{")
    own = "" if "cluster=" in labels else 'cluster="east",'
    return f"evenkeel_{name}{{{own}{labels}}}"


def fires(alert, name, series, also=(), minutes=70):
    return Case(alert, name, series, {alert, *also}, minutes)


def silent(alert, name, series, minutes=70):
    return Case(alert, name, series, set(), minutes)


def claim(kind, age=HOUR):
    return {f'claim_age_seconds{{kind="{kind}"}}': age}


def finding(name, severity):
    return {f'findings{{id="{name}",severity="{severity}"}}': 1}


def moves(result, number):
    return {f'balancer_moves_last_hour{{result="{result}"}}': number}


def late(seconds):
    return {'replica_overdue_seconds{sid="vm:100",target="pve2"}': seconds}


def out_of_service(node):
    return claim("drain", 2 * DAY) | {f'node_in_planned_work{{node="{node}"}}': 1}


def cut_off(age):
    """The API falls silent after ten minutes of a window."""
    gone = {"up": "1+0x9 0+0x60", "ha_armed": "0+0x9 stale"}
    return gone | claim("window", f"{age}+60x9 stale")


LOST = {'node_loss_survived{node="pve1"}': 0}
DISARMED = {"ha_armed": 0}
PAUSED = claim("pause", 2 * DAY)
DRIFT = {"policy_drift_writes": 2}
BROKEN, SKEWED = finding("rule-violated", "warning"), finding("zone-skew", "warning")
OVERRUN = ["WorkOverrun"]
LIMITS = {"window": 4 * HOUR, "node-work": 12 * HOUR, "rollout": 3 * DAY, "drain": 7 * DAY}
LIMITS |= dict.fromkeys(("drill", "rebalance", "rollback", "apply"), 4 * HOUR)

CASES = [
    *(silent("WorkOverrun", kind, claim(kind, most - 1), 20) for kind, most in LIMITS.items()),
    *(fires("WorkOverrun", kind, claim(kind, most), (), 20) for kind, most in LIMITS.items()),
    fires(
        "WorkOverrun", "it failed", claim("node-work") | {'claim_abandoned{kind="node-work"}': 1}
    ),
    fires("FailoverLost", "no room", LOST),
    silent("FailoverLost", "survived", {'node_loss_survived{node="pve1"}': 1}),
    silent("FailoverLost", "a short peak", {'node_loss_survived{node="pve1"}': "1+0x60 0+0x9"}),
    silent("FailoverLost", "accepted", LOST | {'node_loss_accepted{node="pve1"}': 1}),
    fires("FailoverLost", "another is accepted", LOST | {'node_loss_accepted{node="pve2"}': 1}),
    silent("FailoverLost", "an upgrade", LOST | claim("node-work")),
    silent("FailoverLost", "drained for days", LOST | claim("drain", 6 * DAY)),
    fires("FailoverLost", "the drain overruns", LOST | claim("drain", 8 * DAY), OVERRUN),
    fires("FailoverLost", "quiet hours", LOST | PAUSED | {"quiet_time": 1}),
    fires(
        "FailoverLost",
        "work on another cluster",
        LOST | {'claim_age_seconds{cluster="west",kind="drain"}': HOUR},
    ),
    fires("HADisarmed", "by hand", DISARMED),
    silent("HADisarmed", "armed", {"ha_armed": 1}),
    silent("HADisarmed", "a window", DISARMED | claim("window", "0+60x70")),
    fires("HADisarmed", "overrun", DISARMED | claim("window", f"{3 * HOUR + 900}+60x70"), OVERRUN),
    fires("HADisarmed", "a drain is no reason", DISARMED | claim("drain")),
    fires("HAUnhealthy", "an error", finding("resource-in-error", "blocker")),
    silent("HAUnhealthy", "a window", finding("no-quorum", "blocker") | claim("window")),
    silent("BalancerPaused", "a quiet weekend", PAUSED | {"quiet_time": 1}),
    silent("BalancerPaused", "guard is due", PAUSED | {"quiet_time": "1+0x50 0+0x19"}),
    fires("BalancerPaused", "guard never came", PAUSED | {"quiet_time": "1+0x10 0+0x59"}),
    silent("BalancerPaused", "an upgrade", PAUSED | claim("node-work")),
    fires("BalancerPaused", "it overruns", PAUSED | claim("node-work", DAY), OVERRUN),
    silent("BalancerPaused", "off on purpose", {"balancer_enabled": 0}),
    fires("EmergencyStop", "forgotten", {"emergency_stop": 1}, minutes=245),
    silent("EmergencyStop", "just made", {"emergency_stop": 1}),
    fires("PolicyDrift", "drift", DRIFT),
    fires("PolicyDrift", "a policy that does not fit", {"policy_applicable": 0}),
    silent("PolicyDrift", "none", {"policy_drift_writes": 0, "policy_applicable": 1}),
    silent("PolicyDrift", "a rollout", DRIFT | claim("rollout")),
    fires("RuleIgnored", "a conflict", finding("rule-ignored", "blocker")),
    silent("RuleIgnored", "accepted", finding("rule-ignored", "info")),
    fires("RuleBroken", "broken", BROKEN),
    silent("RuleBroken", "an upgrade", BROKEN | claim("node-work")),
    fires("SpreadUneven", "uneven", SKEWED),
    silent("SpreadUneven", "a drain", SKEWED | claim("drain")),
    fires("MovesFailing", "twice", moves("failed", 2)),
    silent("MovesFailing", "once", moves("failed", 1) | moves("ok", 9)),
    fires("MovesBouncing", "a bounce", moves("bounced", 1)),
    silent("MovesBouncing", "none", moves("bounced", 0)),
    silent(
        "MovesBouncing", "after an upgrade", moves("bounced", 1) | claim("node-work", "9 stale")
    ),
    fires("ReplicaBehind", "an hour", late(HOUR)),
    silent("ReplicaBehind", "a long run", late(600)),
    silent("ReplicaBehind", "its target is drained", late(DAY) | out_of_service("pve2")),
    fires("ReplicaBehind", "another node is drained", late(DAY) | out_of_service("pve3")),
    fires("ClusterUnreadable", "an outage", {"up": "1+0x9 0+0x60"}),
    fires("ClusterUnreadable", "from the start", {"up": 0}),
    silent("ClusterUnreadable", "one run", {"up": "1+0x65 0+0x4"}),
    silent("ClusterUnreadable", "a window cuts the API off", cut_off(0)),
    fires("ClusterUnreadable", "that window overruns", cut_off(3 * HOUR + 1800)),
    fires(
        "ClusterUnreadable",
        "the window had ended",
        {"up": "1+0x19 0+0x50"} | claim("window", "0+60x9 stale"),
    ),
    fires("MetricsStale", "the timer has stopped", {CLOCK: 0}),
    fires("MetricsStale", "one file has vanished", {f'{CLOCK}{{cluster="west"}}': "0 60 stale"}),
    silent("MetricsStale", "two runs were missed", {CLOCK: "0+60x55 3300+0x14"}),
    fires("MetricsMissing", "never scraped", {"up": None, CLOCK: None}),
    silent("MetricsMissing", "scraped", {}),
]


def test_each_case_fires_exactly_its_alerts(tmp_path):
    tests = {"rule_files": [str(RULE_FILE)], "tests": [case.as_test() for case in CASES]}
    (tmp_path / "cases.yml").write_text(json.dumps(tests))
    promtool("check", "rules", RULE_FILE)
    promtool("test", "rules", tmp_path / "cases.yml")


def test_each_alert_has_a_case_that_fires_it_and_one_that_does_not():
    assert {case.about for case in CASES if case.firing} == ALERTS
    assert {case.about for case in CASES if not case.firing} == ALERTS


def test_the_rules_use_only_metrics_and_findings_that_exist():
    text = " ".join(rule["expr"] for rule in RULES)
    assert set(re.findall(r"evenkeel_(\w+)", text)) <= HELP.keys()
    ids = "|".join(re.findall(r'\bid=~?"(.+?)"', text)).split("|")
    assert set(ids) <= QUESTION_OF.keys()

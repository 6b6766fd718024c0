"""The summaries of the playbooks that leave the cluster as it is."""

from __future__ import annotations

from ...module_utils._model.phrases import count
from .run import Run, Summary, command

_AFTER_AUDIT = {
    "blocked": "Fix each blocker, or list it under `accept` in the policy. Then audit again.",
    "unknown": "Let the audit read what it could not, as the report says. Then audit again.",
    "warnings": "Read the warnings in the report. None of them stops `apply` or `rollout`.",
    "ready": "Nothing needs fixing. To change the cluster, run `apply` or `rollout` with --check.",
}


def audit(run: Run) -> Summary:
    if not (verdict := run.value("verdict")):
        return Summary()
    return Summary([f"{verdict['title']}: {verdict['text']}"], _AFTER_AUDIT[verdict["kind"]])


def capacity(run: Run) -> Summary:
    if not (result := run.last("cluster_capacity")):
        return Summary()
    lines = [f"Now: {result['now']['summary']}"]
    if result["after"]:
        lines.append(f"After the change: {result['after']['summary']}")
    if (result["after"] or result["now"])["count"]:
        return Summary(lines, "Let the module evenkeel.pve.place choose a node for each new guest.")
    return Summary(lines, "Remove that limit. capacity_what_if shows what another node would give.")


def compare_lab(run: Run) -> Summary:
    if not (result := run.last("lab_compare")):
        return Summary()
    replies, found = count(len(result["compared"]), "reply", "replies"), result["differences"]
    if found:
        return Summary(
            [f"The lab and this cluster have {count(len(found), 'difference')} in {replies}."],
            "Report the differences above. Until then, a rehearsal may not show what they affect.",
        )
    return Summary(
        [f"The lab agrees with this cluster in {replies}."],
        f"Try the rollout on a copy of it, with {command('rehearse')}.",
    )


def explain(run: Run) -> Summary:
    if not (result := run.last("guest_explain")):
        return Summary()
    answer, moves = result["explanation"], [move for move in result["moves"] if move["ok"]]
    found = count(len(moves), "completed move") if moves else "no completed move"
    lines = [f"{answer['sid']} is on {answer['node']}. The period shows {found}."]
    if moves:
        last = moves[-1]
        doubt = " (inferred)" if last["inferred"] else ""
        lines.append(f"The last, from {last['source']} to {last['target']}{doubt}: {last['text']}.")
    if result["gaps"]:
        lines.append("Not everything could be read, so moves or causes may be missing.")
    balancer, was_balanced = answer["balancer"], moves and moves[-1]["cause"] == "balancer"
    if balancer["would_move"] or (was_balanced and balancer["reason"] not in ("not_ha", "pinned")):
        return Summary(lines, "To pin it, give it `auto_rebalance: false` in the policy.")
    return Summary(lines, "To look further back, raise explain_since.")


def export(run: Run) -> Summary:
    if not (result := run.last("policy_export")):
        return Summary()
    if run.check_mode:
        return Summary([f"The policy would go to {result['path']}"], "Run it without --check.")
    return Summary(
        [f"The policy is in {result['path']}"],
        "Edit it, name it in evenkeel_policy_file, and run `apply` with --check --diff.",
    )


def monitor(run: Run) -> Summary:
    if not (result := run.last("cluster_metrics")):
        return Summary()
    where = result["path"] + ("" if result["host"] == "localhost" else f" on {result['host']}")
    if not result["up"]:
        return Summary(
            [f"The cluster could not be read, so evenkeel_up is 0. {result['problem']}"],
            "Remove that cause. Until then, the metrics say nothing else about this cluster.",
            tells_failure=True,
        )
    if run.failed:
        return Summary([f"The cluster was read, but {where} was not replaced."])
    if run.check_mode:
        return Summary([f"The metrics would go to {where}"], "Run it without --check.")
    return Summary(
        [f"The metrics are in {where}"],
        "Run this every five minutes, and give Prometheus the rules in monitoring/alerts.yml.",
    )


def rehearse(run: Run) -> Summary:
    if not run.last("lab_rehearsal"):
        return Summary()
    if run.check_mode:
        return Summary(["The rollout was only planned in the lab."], "Run it without --check.")
    return Summary(
        ["The rollout succeeded in the lab. The cluster itself was not changed."],
        f"Run it on the cluster with the same policy: {command('rollout')}.",
    )

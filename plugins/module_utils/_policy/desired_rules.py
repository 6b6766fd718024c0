"""The rules as a policy wants them."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, replace

from .._model.cluster import Cluster
from .._model.config import Rule
from .._model.errors import InputError
from .._model.phrases import listing
from .._model.rules import check_rules
from .absent_nodes import without_absent_nodes
from .comments import CONFINES, comment_fault, stood_up
from .document import Policy, RuleEntry
from .section import Mistakes
from .selectors import Finder, vmid_of
from .spread import spread_rule_names
from .values import nearest, read_node, shown


def desired_rules(
    have: Cluster,
    want: Cluster,
    policy: Policy,
    finder: Finder,
    mistakes: Mistakes,
    absent: Set[str],
    prune: bool,
) -> dict[str, Rule]:
    """`want` holds the wanted resources; `absent` those that the policy rules out."""
    removed = have.resources.keys() - want.resources.keys()
    rules = {name: stood_up(rule) for name, rule in have.rules.items()}
    named = {entry.name for entry in policy.rules}
    named |= spread_rule_names(replace(have, rules=rules), policy)
    interrupted = {name for name, rule in rules.items() if rule is not have.rules[name]} - named
    if prune and "rules" in policy.sections:
        rules = {n: rule for n, rule in rules.items() if n in named or rule.comment == CONFINES}
    editor = _Editor(want, finder, mistakes, absent, prune, not mistakes.found)
    for entry in without_absent_nodes(policy, have).rules:
        rule = None if entry.absent else editor.edited(rules.get(entry.name), entry)
        rules.pop(entry.name, None)
        if rule:
            rules[entry.name] = rule
    if interrupted:
        # One that does not fit yet waits for the policy whose change it made way for.
        for name in interrupted.intersection(check_rules(rules.values(), have.nodes)):
            rules[name] = have.rules[name]
    left = (without_members(rule, removed) for rule in _yielding_confinement(rules))
    return {rule.name: _writable(rule, have, want) for rule in left if rule}


def _is_idle(rule: Rule) -> bool:
    return len(rule.resources) < (1 if rule.is_node_rule else 2)


def without_members(rule: Rule, sids: Set[str]) -> Rule | None:
    """None if too few members remain, as Proxmox would keep an invalid rule."""
    if sids.isdisjoint(rule.resources):
        return rule
    smaller = replace(rule, resources=frozenset(s for s in rule.resources if s not in sids))
    return None if _is_idle(smaller) else smaller


def _yielding_confinement(rules: dict[str, Rule]) -> list[Rule]:
    """A guest can be in one node rule, and the user's own goes before one that we added."""
    own = (r for r in rules.values() if r.is_node_rule and r.enabled and r.comment != CONFINES)
    placed = {sid for rule in own for sid in rule.resources}
    left = (without_members(r, placed) if r.comment == CONFINES else r for r in rules.values())
    return [rule for rule in left if rule]


def _writable(rule: Rule, have: Cluster, want: Cluster) -> Rule:
    """Proxmox keeps a member that is no resource, but refuses to be sent one."""
    stored = have.rules.get(rule.name)
    if stored is None or stored == rule:
        return rule
    stale = {sid for sid in stored.resources if sid not in have.resources}
    stale = {sid for sid in stale if sid not in want.resources}
    if replace(rule, resources=rule.resources | stale) == stored:
        return stored
    return replace(rule, resources=rule.resources - stale)


@dataclass
class _Editor:
    cluster: Cluster
    finder: Finder
    mistakes: Mistakes
    absent: Set[str]
    prune: bool
    resources_known: bool  # after a mistake, "not a resource" may be only its echo

    def edited(self, stored: Rule | None, entry: RuleEntry) -> Rule | None:
        before = len(self.mistakes.found)
        selected, nodes = self._selected(stored, entry), self._nodes(stored, entry)
        self._check_comment(stored, entry)
        if entry.flawed or (stored is None and entry.members == "remove"):
            return stored
        rule = self._base(stored, entry)
        if rule is None or len(self.mistakes.found) > before:
            return stored
        rule = replace(
            rule,
            affinity=entry.affinity or rule.affinity,
            nodes=nodes or rule.nodes,
            strict=rule.strict if entry.strict in (None, bool(rule.strict)) else entry.strict,
            enabled=rule.enabled if entry.enabled is None else entry.enabled,
            comment=rule.comment if entry.comment is None else entry.comment or None,
        )
        if entry.selection is None:
            return rule
        if entry.members == "remove":
            return without_members(rule, selected)
        rule = replace(
            rule, resources=selected | (rule.resources if entry.members == "add" else set())
        )
        if _is_idle(rule) and entry.selection.optional:
            return None if self.prune else stored
        if not rule.resources:
            self._refuse(
                entry, "resources", "no guest is left. Select one, or add `optional: true`."
            )
        return rule

    def _base(self, stored: Rule | None, entry: RuleEntry) -> Rule | None:
        """The rule that the entry edits: the stored one, or a new one if it gives enough."""
        kind = entry.type or (stored.type if stored else None)
        kind = kind or ("resource-affinity" if entry.nodes is None else "node-affinity")
        if kind == "resource-affinity" and (entry.nodes or entry.strict):
            key = "nodes" if entry.nodes else "strict"
            self._refuse(entry, key, "only a node-affinity rule has this. Remove it or set `type`.")
            return None
        if stored and stored.type == kind:
            return stored
        needed = {"nodes": entry.nodes} if kind == "node-affinity" else {"affinity": entry.affinity}
        missing = [key for key, value in needed.items() if value is None]
        if stored is None and entry.selection is None:
            missing.append("resources")
        if missing:
            hint = "" if stored else nearest(entry.name, self.cluster.rules)
            needs = listing(f"`{key}`" for key in missing)
            self._refuse(
                entry, "name", f"{entry.name} is a new {kind} rule and needs {needs}.{hint}"
            )
            return None
        if stored:
            return replace(stored, type=kind, affinity="positive", nodes={}, strict=None)
        return Rule(entry.name, kind, frozenset())

    def _selected(self, stored: Rule | None, entry: RuleEntry) -> frozenset[str]:
        selection, sids = entry.selection, set()
        if selection is None:
            return frozenset()
        removing = entry.members == "remove"
        with self.mistakes.noted():
            sids = set(self.finder.select(selection, stored=True, gone=removing))
        if removing:
            return frozenset(sids)
        if stored and entry.members == "exact":
            sids |= stored.resources & self.finder.undecided(selection)
        # A set such as a tag does without a guest that the policy takes out of HA.
        named = all(
            one.kind in ("id", "name") and "*" not in one.value for one in selection.selectors
        )
        members = frozenset(sid for sid in sids if named or sid not in self.absent)
        strangers = sorted((s for s in members if s not in self.cluster.resources), key=vmid_of)
        if strangers and self.resources_known:
            self._refuse(
                entry,
                "resources",
                f"rule {entry.name} can hold only HA resources, and not"
                f" {listing(map(self.cluster.label, strangers))}. Enrol them (under `resources`,"
                " or with ha_resource), or leave them out of the rule.",
            )
        return members

    def _nodes(self, stored: Rule | None, entry: RuleEntry) -> dict[str, int]:
        if stored and entry.nodes == stored.nodes:  # it may name a node that has left since
            return dict(stored.nodes)
        nodes: dict[str, int] = {}
        for typed, rank in (entry.nodes or {}).items():
            with self.mistakes.noted():
                node = read_node(typed, _place(entry, "nodes"), self.cluster)
                if nodes.setdefault(node, rank) != rank:
                    twice = f"{shown(typed)} gives {node} a second priority. Keep one."
                    raise InputError(f"{_place(entry, 'nodes')}: {twice}")
        return nodes

    def _check_comment(self, stored: Rule | None, entry: RuleEntry) -> None:
        unchanged = stored is not None and stored.comment == entry.comment
        if (
            entry.comment
            and not unchanged
            and (fault := comment_fault(entry.comment, of_rule=True))
        ):
            self._refuse(entry, "comment", fault)

    def _refuse(self, entry: RuleEntry, key: str, text: str) -> None:
        self.mistakes.add(f"{_place(entry, key)}: {text}")


def _place(entry: RuleEntry, key: str) -> str:
    return f"{entry.place}.{key}" if entry.place else key

"""What Proxmox can keep in a comment, and the marks by which we know our own work."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from .._model.config import Resource, Rule
from .limits import LONGEST_COMMENT
from .values import shown

CONFINES = "evenkeel.pve: these guests cannot start on other nodes"
_MAKING_WAY = "[evenkeel.pve: off for a moment; apply the policy again]"
_UNCONFINED = "[evenkeel.pve: its strict rule is still to come; apply the policy again]"
_UNSTORABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_UNESCAPED = "".join(map(chr, range(32, 127))).replace("%", "")


def comment_fault(comment: str, *, of_rule: bool) -> str | None:
    """Why Proxmox would not give this comment back as it is, and the remedy."""
    if comment == "0":
        return 'Proxmox drops a comment that is just "0". Add a word.'
    if _UNSTORABLE.search(comment):
        return "Proxmox takes no line break or control character in a comment. Write one line."
    if len(quote(comment, _UNESCAPED) if of_rule else comment) > LONGEST_COMMENT:
        return f"as sent, this is longer than the limit of {LONGEST_COMMENT:,} characters."
    wide = next((letter for letter in comment if ord(letter) > 0xFF), None)
    if wide and not of_rule:
        return (
            f"Proxmox would garble {shown(wide)} in a resource's comment, and with it the accents"
            " in all the others. Use Latin-1 here; a rule's comment takes any language."
        )
    return None


def disabled_for_now(rule: Rule) -> Rule:
    """Disabled to make way. The mark lets the next run enable it, should this one be killed."""
    return replace(rule, enabled=False, comment=f"{_MAKING_WAY} {rule.comment or ''}".strip())


def stood_up(rule: Rule) -> Rule:
    if not (rule.comment or "").startswith(_MAKING_WAY):
        return rule
    comment = (rule.comment or "").removeprefix(_MAKING_WAY).strip()
    return replace(rule, enabled=True, comment=comment or None)


def awaiting_rule(resource: Resource) -> Resource:
    """A rule can only follow its resource. The mark lets the next run add it, if this one dies."""
    return replace(resource, comment=f"{_UNCONFINED} {resource.comment or ''}".strip())


def awaits_rule(resource: Resource) -> bool:
    return (resource.comment or "").startswith(_UNCONFINED)


def done_waiting(resource: Resource) -> Resource:
    if not awaits_rule(resource):
        return resource
    comment = (resource.comment or "").removeprefix(_UNCONFINED).strip()
    return replace(resource, comment=comment or None)


def confined_guests(rules: Iterable[Rule]) -> set[str]:
    return {sid for rule in rules if rule.comment == CONFINES for sid in rule.resources}

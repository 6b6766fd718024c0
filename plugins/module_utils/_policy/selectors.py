"""Which guests a selection means on a cluster."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from .._model.cluster import Cluster, Guest
from .._model.errors import InputError
from .._model.phrases import count, listing
from .document import Selection, Selector
from .label_index import LabelIndex
from .query import EXAMPLE, Row, guest_row, run_query
from .section import Mistakes
from .values import nearest, shown

_Index = Mapping[str, Sequence[Guest]]


def select(cluster: Cluster, selection: Selection) -> list[str]:
    """Sids, in the order of their ids. Templates are never selected."""
    return Finder(cluster).select(selection)


def vmid_of(sid: str) -> int:
    return int(sid.partition(":")[2])


class Finder:
    """Indexes a cluster once, for many selections."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        guests = (guest for guest in cluster.guests.values() if not guest.template)
        self._guests = sorted(guests, key=lambda guest: guest.vmid)

    def select(
        self, selection: Selection, *, stored: bool = False, gone: bool = False
    ) -> list[str]:
        """With `stored` an id may mean a resource whose guest is gone; with `gone`, nothing."""
        mistakes = Mistakes()

        def matches(selectors: Iterable[Selector], place: str) -> set[str]:
            sids: set[str] = set()
            for selector in selectors:
                with mistakes.noted():
                    found = self._match(selector, place, stored)
                    if not (found or selection.optional or (gone and self._is_gone(selector))):
                        raise InputError(f"{place}: {self._why_nothing(selector, selection)}")
                    sids.update(found)
            return sids

        chosen = matches(selection.selectors, selection.place)
        parent, dot, _key = selection.place.rpartition(".")
        chosen -= matches(selection.exclude, f"{parent}{dot}exclude")
        mistakes.raise_any()
        return sorted(chosen, key=vmid_of)

    def undecided(self, selection: Selection) -> frozenset[str]:
        """Guests that the selection may or may not mean: a node that is down hides their names."""
        selectors = (*selection.selectors, *selection.exclude)
        by_name = any(
            one.kind == "query" or (one.kind == "name" and (selection.optional or _is_pattern(one)))
            for one in selectors
        )
        return self._nameless if by_name else frozenset()

    def _match(self, selector: Selector, place: str, stored: bool) -> list[str]:
        if selector.kind in ("id", "range"):
            vmids, sids = self._stored_ids if stored else self._ids
            span = sids[bisect_left(vmids, selector.first) : bisect_right(vmids, selector.last)]
            return [sid for sid in span if sid.startswith(selector.value)]
        if selector.kind == "query":
            return run_query(selector.value, self._rows, place)
        guests = self._guests if selector.kind == "all" else self._labelled(selector)
        if selector.kind == "name" and len(guests) > 1 and not _is_pattern(selector):
            raise InputError(
                f"{place}: {len(guests)} guests are named {shown(selector.value)}:"
                f" {listing((guest.sid for guest in guests), most=50)}. Use the id that you mean."
            )
        return [guest.sid for guest in guests]

    def _labelled(self, selector: Selector) -> Sequence[Guest]:
        index, label = self._labels[selector.kind], selector.value.casefold()
        if _is_pattern(selector):
            return [
                guest
                for key in self._searches[selector.kind].matching(label)
                for guest in index[key]
            ]
        alike = index.get(label, ())
        if selector.kind == "tag":
            return alike
        return [one for one in alike if getattr(one, selector.kind) == selector.value] or alike

    def _is_gone(self, selector: Selector) -> bool:
        return selector.kind == "id" and self._with_id(selector.first) is None

    def _with_id(self, vmid: int) -> Guest | None:
        return self._cluster.guests.get(f"vm:{vmid}") or self._cluster.guests.get(f"ct:{vmid}")

    def _why_nothing(self, selector: Selector, selection: Selection) -> str:
        other = self._with_id(selector.first) if selector.kind == "id" else None
        if selector.kind == "name":
            other = self._templates.get(selector.value)
        if other and other.template:
            return f"{other.label} is a template, and templates are never selected."
        if other:
            kind = "a container" if other.is_container else "a VM"
            return f"{other.vmid} is {kind}. Write {other.sid}, not {selector.text}."
        subject = selector.text if selector.kind == "query" else shown(selector.text)
        remedy = (
            " If it may match nothing, add `optional: true`." if selection.optional is False else ""
        )
        return f"{subject} matches no guest.{self._hint(selector)}{remedy}"

    def _hint(self, selector: Selector) -> str:
        if selector.kind == "query":
            return f" Numbers go in backticks and text in single quotes, as in {EXAMPLE}."
        if selector.kind == "id":
            place = bisect_left(self._ids[0], selector.first)
            beside = self._guests[max(0, place - 1) : place + 1]
            closest = min(beside, key=lambda g: abs(g.vmid - selector.first), default=None)
            return f" The nearest id is {closest.label}." if closest else ""
        if selector.kind not in self._labels:
            return ""
        for kind, index in self._labels.items():
            if selector.value.casefold() in index:
                return f" Did you mean {shown(f'{kind}:{selector.value}')}?"
        prefix = "" if selector.kind == "name" else f"{selector.kind}:"
        alike = self._searches[selector.kind].around(selector.value.casefold())
        hint = nearest(selector.value, alike, prefix)
        if selector.kind == "name" and self._nameless:
            hint += (
                f" Proxmox gives no name for {count(len(self._nameless), 'guest')} while their"
                " node is down; an id or a tag still works."
            )
        return hint

    @cached_property
    def _labels(self) -> Mapping[str, _Index]:
        indexes: dict[str, dict[str, list[Guest]]] = {"name": {}, "tag": {}, "pool": {}}
        for guest in self._guests:
            labels = [("name", guest.name), ("pool", guest.pool), *(("tag", t) for t in guest.tags)]
            for kind, label in labels:
                if label:
                    indexes[kind].setdefault(label.casefold(), []).append(guest)
        return indexes

    @cached_property
    def _searches(self) -> Mapping[str, LabelIndex]:
        return {kind: LabelIndex(index) for kind, index in self._labels.items()}

    @cached_property
    def _templates(self) -> Mapping[str | None, Guest]:
        return {guest.name: guest for guest in self._cluster.guests.values() if guest.template}

    @cached_property
    def _ids(self) -> tuple[list[int], list[str]]:
        return [guest.vmid for guest in self._guests], [guest.sid for guest in self._guests]

    @cached_property
    def _stored_ids(self) -> tuple[list[int], list[str]]:
        sids = sorted({*self._ids[1], *self._cluster.resources}, key=vmid_of)
        return list(map(vmid_of, sids)), sids

    @cached_property
    def _rows(self) -> list[Row]:
        return [guest_row(guest, self._cluster) for guest in self._guests]

    @cached_property
    def _nameless(self) -> frozenset[str]:
        return frozenset(g.sid for g in self._guests if g.name is None and g.status == "unknown")


def _is_pattern(selector: Selector) -> bool:
    return any(sign in selector.value for sign in "*?[")

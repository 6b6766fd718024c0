"""What the balancer's two methods choose from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..load import Amount

# Leader, source, cores, bytes, targets. A plain tuple, since every decision makes thousands.
# The targets may include the source, so that bundles can share them; it is never a candidate.
Bundle = tuple[str, str, float, float, tuple[str, ...]]
Choice = tuple[Bundle, str]  # and its target

# Bundles in order, each with a candidate; then what each online node uses, and its capacity.
Method = Callable[[Sequence[Bundle], Mapping[str, Amount], Mapping[str, Amount]], Choice]

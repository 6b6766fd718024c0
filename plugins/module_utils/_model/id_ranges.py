"""Sets of guest ids as short text, since the datacenter's description holds only 64 KiB."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

LONGEST_READABLE = 2000
_COMPRESSED = "z:"


def pack_ids(vmids: Iterable[int], readable: int = LONGEST_READABLE) -> str:
    """100,101,102,105 as "100-102,105". Thousands of scattered ids: their gaps, compressed."""
    ordered = sorted(set(vmids))
    runs = groupby(enumerate(ordered), key=lambda pair: pair[1] - pair[0])
    spans = ([vmid for _index, vmid in run] for _offset, run in runs)
    text = ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)
    if len(text) <= readable:
        return text
    gaps = ",".join(str(later - earlier) for earlier, later in pairwise([0, *ordered]))
    return _COMPRESSED + base64.b64encode(zlib.compress(gaps.encode())).decode()


@lru_cache(maxsize=16)
def unpack_ids(text: str) -> frozenset[int]:
    if text.startswith(_COMPRESSED):
        gaps = zlib.decompress(base64.b64decode(text.removeprefix(_COMPRESSED)))
        return frozenset(accumulate(map(int, gaps.split(b","))))
    spans = (item.split("-") for item in text.split(",") if item)
    return frozenset(vmid for span in spans for vmid in range(int(span[0]), int(span[-1]) + 1))

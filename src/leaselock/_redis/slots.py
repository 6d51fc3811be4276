"""Cluster hash slots."""

from binascii import crc_hqx
from itertools import count

SLOT_COUNT = 16384

_tags: dict[int, bytes] = {}
_candidates = count()


def slot_of(key: bytes) -> int:
    start = key.find(b"{")
    if start >= 0 and (end := key.find(b"}", start)) > start + 1:
        key = key[start + 1 : end]
    return crc_hqx(key, 0) % SLOT_COUNT


def tag_for(slot: int) -> bytes:
    """The smallest decimal number that hashes to this slot."""
    while slot not in _tags:
        tag = b"%d" % next(_candidates)
        _tags.setdefault(crc_hqx(tag, 0) % SLOT_COUNT, tag)
    return _tags[slot]

"""Real-mode memory: its size, its segments and its byte order."""

MEMORY_SIZE = 0x110000  # up to FFFF:FFFF
PAGE_SIZE = 0x1000
SEGMENT_SIZE = 0x10000


def linear(segment: int, offset: int = 0) -> int:
    """Return the address of segment:offset, counted from the start of memory."""
    return segment * 16 + offset


def overlap(one: range, other: range) -> bool:
    """Return whether two spans share an address."""
    return one.start < other.stop and other.start < one.stop


def pages_of(span: range) -> range:
    """Return the first address of each page that `span` touches."""
    return range(span.start & -PAGE_SIZE, min(span.stop, MEMORY_SIZE), PAGE_SIZE)


def little_endian(value: int, size: int) -> bytes:
    """Return the bytes that the CPU would store for `value`. Negative and oversized values wrap."""
    return (value % (1 << 8 * size)).to_bytes(size, "little")


def fits(value: int, bits: int) -> bool:
    """Return whether a number fits in so many bits, as signed or as unsigned."""
    return -(1 << bits - 1) <= value < 1 << bits


def signed(value: int, size: int) -> int:
    """Return the low `size` bytes of `value`, read as a signed number."""
    half = (1 << 8 * size) // 2
    return (value + half) % (1 << 8 * size) - half

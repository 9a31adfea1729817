"""The sizes past which a file is refused. Each is well above what competitions publish."""

from harness.base.errors import InputError

MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 200 * 10**9
# A table of almost nothing but zeros packs about 200 to 1; a run of one byte, 1,000 to 1.
MAX_PACKING_RATIO = 500
ANY_RATIO_BELOW_BYTES = 250 * 10**6


def check_unpacked_size(name: object, unpacked: int, packed: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(ANY_RATIO_BELOW_BYTES, packed * MAX_PACKING_RATIO))
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to more than {limit // 10**6:,} MB, the limit for an archive of its size. "
            "If it is a real table, unpack it yourself."
        )


def check_width(name: object, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")

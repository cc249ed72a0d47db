"""Bounds on input, far above real use, past which reading would only exhaust the machine."""

LINE_BYTES = 8 * 2**20
NESTING = 32  # of records within records
COLUMNS = 20_000
UNPACKED_RATIO = 500  # of unpacked to packed size, once past UNPACKED_FREELY
UNPACKED_FREELY = 64 * 2**20
MEASURED_FIRST = 2**20  # a packed file up to this size is unpacked once in advance, which takes no time
WINDOWS = 20_000_000
YEARS = (1900, 2200)

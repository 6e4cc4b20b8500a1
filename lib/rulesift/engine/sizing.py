"""The sizes at which work is divided, or moves from one process to Spark. No result depends on them."""

# Reading. A block is large enough that its own list of items is a small part of it.
BLOCK_PURCHASES = 2_000_000
# The driver holds this many item counts: the blocks' own, which saves a shuffle, or else their sums.
HELD_ITEM_COUNTS = 4_000_000
# The driver and every task hold a joined table of up to this many rows.
HELD_TABLE_ROWS = 500_000
# For Arrow to read local Parquet, the driver reads each file's footer.
ARROW_FILES = 5_000

# Up to these, one task is done sooner than a shuffle is set up.
ONE_TASK_LINES = 1_000_000
ONE_TASK_PURCHASES = 2_000_000
ONE_TASK_RULES = 200_000

# Mining. A shard and its index aim for this size.
SHARD_BYTES = 450_000_000
# How many item ranks of itemsets one task aims to hold as it makes rules.
RULE_SHARD_RANKS = 8_000_000
# Writing this many itemsets takes longer than a shuffle of their packed tables.
ITEMSETS_WORTH_DEALING = 100_000

# A group with no more purchases and itemsets than these is held by one task.
HELD_GROUP_PURCHASES = 2_000_000
HELD_GROUP_ITEMSETS = 1_000_000

# Testing. A log that packs into this many bytes is sent to the rules. Otherwise rules are sent to the log.
HELD_LOG_BYTES = 40_000_000
# The driver then holds about this many rules at a time.
RULES_AT_A_TIME = 1_000_000
# The most purchases that are gathered on one task for the questions about one item.
GATHERED_PURCHASES = 8_000_000
# How many fitted factors, counts of itemsets, and tests of a rule in a group are held at a time.
FACTORS_AT_A_TIME = 6_000_000
COUNTS_AT_A_TIME = 12_000_000
GROUP_TESTS_AT_A_TIME = 250_000
# How many sound rules the driver first draws to pick the shortlist from.
FIRST_CANDIDATES = 100_000

# A fold summarises this many rows at a time, and merges this many summaries in one task.
CHUNK_ROWS = 100_000
FAN_IN = 8

# The classifier and the samplers work on a table of up to this many cells, about 30 MB, in one process.
ONE_PROCESS_CELLS = 3_000_000

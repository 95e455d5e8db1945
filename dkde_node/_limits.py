"""Every size, depth and rate that the product accepts. `docs/limits.md` has the same table."""

MIB = 1 << 20

# Streams. The counts bound the work of one exchange, which carries every mixture.
MAX_COLUMNS = 16
MAX_STREAMS = 500
MAX_LABELS = 1_000  # of one stream, and likewise its series
MAX_TAGS = 8  # of one stream
MAX_MIXTURES = 5_000  # a stream is one mixture, or one per label
MAX_NAME_CHARS = 200  # of a stream, column, label, cluster or idempotency key
MAX_KERNELS = 1024  # of one mixture: caps L and M, so that nodes may differ in both
MIN_WINDOW_S = 0.01
MAX_WINDOW_S = 366 * 86_400
WINDOW_SLICES = 10
SLICE_KERNEL_BYTES = 7 * MIB  # of memory, for one time slice; past this, that stream's M is lowered

# History.
MIN_HISTORY_S = 1
MAX_FUTURE_S = 60  # a row's time may be so far ahead, and then counts as now
MAX_HISTORY_BYTES = 1024 * MIB  # past this, streams with history take no more rows
MAX_PART_BYTES = 3 * MIB // 2  # of one stream's time slice; past this, it gets fewer kernels
MAX_RETRIES_IN_A_MESSAGE = 16  # blocks; past this, they are merged
MAX_COVER_BYTES = 2 * MIB  # of the lists of batches in one message
MAX_LOSSES = 64  # that a history keeps note of
MAX_PARTS_IN_A_MESSAGE = 1_024
MAX_RETAINED_BYTES = 32 * MIB  # of own batches that the history holds only as retries
MAX_ERASURES = 1_000  # deleted streams that a cluster remembers; the oldest go first
MAX_REPORTS = 500  # of odd nodes, in all streams
MAX_ODDITIES = 24  # in one report

# Gateways. The sizes in bytes give way where a series would be left with too few kernels.
MIN_SYNC_INTERVAL_S = 0.1
MAX_SYNC_INTERVAL_S = 7 * 86_400
DELIVERY_BYTES = 9_500  # for the rows of one interval, or of each hour of a longer one
BACKLOG_BYTES = MIB  # for those of all the calls that were missed
PIECE_BYTES = 64 * 1024  # of a backlog, in one request
OUTLOOK_BYTES = 9_500  # for the estimates that a gateway takes
MAX_GATEWAYS = 10_000  # that a cluster lists; the longest silent go first
MAX_GATEWAY_SILENCE_S = 30 * 86_400  # after which one is no longer listed
MAX_CALLER_STREAMS = 16  # a gateway with more is taken to feed every stream

# Sites.
MAX_MIN_ROWS = 10_000
MAX_WAITING_ROWS = 50_000  # of one stream; past this, small groups are pooled at once
MAX_LABEL_WAIT_S = 3_600  # of a row, for others of its own series
MAX_SITE_ROWS = 2_000_000  # of one --load, and that a stream remembers to check a replacement
MAX_AUDIT_KERNEL_BYTES = 8 * MIB  # of memory, for the time slices that one audit lists in full

# Values. Squares of these, and sums of the squares, stay inside float64.
MAX_MAGNITUDE = 1e100
MIN_WEIGHT = 1e-15
MAX_WEIGHT = 1e15
MIN_SPARSE_WIDTH = 1e-100

# Requests.
MAX_REQUEST_BYTES = 48 * MIB  # after decompression; holds 100,000 rows of 16 full-length numbers
MAX_URL_BYTES = 64 * 1024  # holds MAX_QUANTILES full-length numbers
MAX_ROWS = 200_000
MAX_SMALL_REQUEST_BYTES = 64 * 1024  # a body that holds no rows
MAX_BUFFERED_BYTES = 96 * MIB  # of all request bodies in hand
MAX_UNSENT_BYTES = 64 * MIB  # of all large answers that clients have yet to read
MAX_BODY_WAIT_S = 60  # for a body to arrive, or an answer to be read
MAX_GZIP_MEMBERS = 250_000  # of one body: enough for each row to be gzipped on its own
MAX_CONNECTIONS = 4096  # or three quarters of the limit of open files, if that is less
MAX_TLS_CONNECTIONS = 1024  # likewise; each takes far more memory than a plain one
MAX_IDLE_CONNECTION_S = 75
MAX_WAITING_JOBS = 512  # of queries, and likewise of writes
MAX_IDEMPOTENCY_KEYS = 20_000

# StatsD. Between two flushes it also takes at most MAX_ROWS values.
MAX_STATSD_NAMES = 2 * MAX_STREAMS  # between two flushes; those that the node holds always fit
MAX_STATSD_UNPARSED_BYTES = 8 * MIB  # of each socket; past this, the system drops packets

# OTLP. A request also holds at most MAX_ROWS points or spans.
MAX_OTLP_ITEM_BYTES = MIB  # of a span, a point or a resource in protobuf
MAX_OTLP_JSON_VALUES = 1_000_000
MAX_OTLP_ATTRIBUTES = 2_000_000  # of a request
MAX_OTLP_HISTOGRAMS = 20_000  # likewise
MAX_OTLP_BUCKETS = 2_000_000  # likewise
MAX_OTLP_SERIES = 50_000  # cumulative ones that a node follows; each start time counts as one more
MAX_OTLP_KEPT_BUCKETS = 1_000_000  # that hold values, in all of those
MAX_OTLP_SILENCE_S = 86_400  # after which such a series is forgotten

# Queries.
MAX_POINTS = 100_000
MAX_GRID_POINTS = 262_144  # 512 by 512
MAX_QUANTILES = 1_000
MAX_STEPS = 2_000
MAX_CELLS = 20_000  # groups × steps
MAX_SLOW_CELLS = 200  # likewise, with `smooth`, `kernels`, `given` or `interval`
MAX_FIGURES = 1_000_000  # cells × levels
MAX_WHERE_VALUES = 1_000
MAX_DRAWS = 100_000
MAX_SPARSE_KERNELS = 128
MAX_POSTERIORS = 2_000_000  # points × classes
MAX_QUERY_WORK = 30_000_000_000  # points × the cost of each, which is about its nanoseconds
MAX_COLUMN_SETS = 256  # that the gaps in one request's points, and `explain`, leave to score on
MAX_CLASS_SETS = 4_000  # likewise, times the classes
MAX_WRAPPED_ARCS = 4  # periodic columns in which one box passes through 0
MAX_SPARSE_COLUMNS = 100  # of the scikit-learn estimators, which make no Mixture

# Files.
MAX_LINE_BYTES = MIB
MAX_FILE_COLUMNS = 10_000
MAX_TITLE_ROWS = 100
HEAD_LINES = 1_000  # the first lines of a file, which settle how all are read
HEAD_CHARS = 256 * 1024  # or fewer lines, if they are long
MAX_JSON_DEPTH = 100  # of one row
MAX_JSON_ARRAY_BYTES = 64 * MIB  # it is held whole
MAX_JSON_ARRAY_VALUES = 5_000_000  # counted by their commas
FREE_INFLATION_BYTES = 64 * MIB  # any packed file may inflate to this
MAX_INFLATION = 200  # and a larger one to so many times its size
MAX_WORKBOOK_BYTES = 512 * MIB  # inflated; its texts are held whole
MAX_PARQUET_TEXT_CHARS = 1_000  # a longer cell is cut
MAX_SNAPSHOT_BYTES = 64 * MIB

# Experiments.
MAX_EXPERIMENT_RUNS = 10_000
MAX_EXPERIMENT_VALUE = 1e4  # in a file given with --data; the widths presume a scale near 1
MAX_EXPERIMENT_NODES = 10_000

# The simulator.
MAX_SIMULATED_NODES = 100_000
MAX_SIMULATED_ROSTER = 20_000  # gathering nodes, each of which keeps a list of them all
MAX_SIMULATED_CYCLES = 10_000
MAX_SIMULATED_ROWS = 2_000_000
MAX_SIMULATED_BYTES = 16_384 * MIB  # of all the nodes' state, as estimated before the run

# Settings.
MAX_CONFIG_BYTES = MIB
MAX_SECRETS = 8  # in one key or token file
SHORT_SECRET_CHARS = 16  # a shorter secret works, with a warning
MAX_METRICS_QUANTILES = 20
MAX_METRICS_THRESHOLDS = 20
MAX_METRICS_WINDOWS = 8
MAX_DEMO_NODES = 100

# Gossip.
CHEAP_GOSSIP_BYTES = 1_800  # by default, mixtures get over 128 kernels while all fit in this
CHEAP_GATHER_BYTES = 150_000  # likewise, for what is sent only once or twice in a round
MESSAGE_KERNEL_BYTES = 5 * MIB // 2  # past this, L is lowered for the streams that need the most
MIXING_KERNEL_BYTES = 4 * MIB  # likewise for M, of all that a node holds in a round
MAX_UNPACKED_KERNEL_BYTES = 32 * MIB  # of memory, for the kernels of one message
MAX_MESSAGE_BYTES = 4 * MIB
MAX_MESSAGE_ITEMS = 200_000  # msgpack values in one message
MAX_LEFT_OUT_NAMES = 20
MAX_NODES = 1_000_000_000
MAX_GATHERED_NODES = 100_000  # a larger cluster gossips
MAX_CHILDREN = 5_000  # of one node in a gathered round, such as a hub's dial-out nodes
MAX_VIEW_SIZE = 200
MAX_SEEDS = 200
MAX_LOST_PEERS = 32
MAX_ADDRESS_CHARS = 300
MAX_EXCHANGES_PER_ROUND = 100_000  # that one node accepts
MAX_BUFFERED_MESSAGE_BYTES = (
    32 * MIB
)  # apart from REST bodies, so that uploads cannot starve gossip
MAX_CACHED_REPLY_BYTES = 16 * MIB
MIN_CYCLE_S = 0.005
MAX_ROUND_S = 3_600
MAX_ROUND_INTERVAL_S = 86_400
MAX_ROUND_NUMBER = 1 << 62
MAX_ROUND_ADVANCE = 1 << 28  # by one message; 42 years of default rounds
MAX_WARNINGS = 50
MAX_WARNING_CHARS = 1_000  # on the way to a gateway

// The bins in which a column's values are counted, for the heat map and the comparison.

const LOG_FROM_RATIO = 8;

/**
 * `ranges` hold [least, low, high, most]: the extremes, and the quantiles that must be in sight.
 * The edges are round, so that the node can answer a refresh from what it remembers. A row beyond
 * them counts in the first or the last bin.
 */
export function binsOf(column, ranges, about) {
  const [least, low] = [0, 1].map((at) => Math.min(...ranges.map((range) => range[at])));
  const [high, most] = [2, 3].map((at) => Math.max(...ranges.map((range) => range[at])));
  if (column.period) return { column, edges: spaced(0, column.period, column.period / about) };
  const isLog = column.scale === "log" || (least >= 0 && low > 0 && high > LOG_FROM_RATIO * low);
  const place = isLog ? Math.log10 : (value) => value;
  const reach = place(high) - place(low) || Math.abs(place(high)) / 10 || 1;
  const from = Math.max(place(least), place(low) - reach / 6) - reach / 50;
  const to = Math.min(place(most), place(high) + reach / 3) + reach / 16;
  const width = 2 ** (Math.round(2 * Math.log2((to - from) / about)) / 2);
  const places = spaced(from, to, width);
  const edges = isLog ? places.map((one) => 10 ** one) : places;
  return { column: { ...column, scale: isLog ? "log" : "linear" }, edges };
}

function spaced(from, to, width) {
  const [first, last] = [Math.floor(from / width + 1e-9), Math.ceil(to / width - 1e-9)];
  return Array.from({ length: Math.max(last - first, 2) + 1 }, (_, at) => (first + at) * width);
}

export const innerEdges = ({ edges }) => edges.slice(1, -1);

/** Each bin's share, from the cdf at the inner edges. */
export const sharesOf = (cdf) => [...cdf, 1].map((up, at) => Math.max(up - (cdf[at - 1] ?? 0), 0));

// Numbers as people read them.

/** With enough digits to tell apart two values that differ by `resolution`. */
export function number(value, resolution = 0) {
  const size = Math.abs(value);
  const needed = Math.floor(Math.log10(size)) - Math.floor(Math.log10(resolution)) + 1;
  const digits = Number.isFinite(needed) ? Math.min(Math.max(needed, 3), 15) : 3;
  if (size >= 1e15 || (size > 0 && size < 1e-4) || (size >= 1e7 && digits < 7)) {
    return Number(value.toPrecision(digits)).toExponential().replace("e+", "e");
  }
  const rounding =
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value || 0).toLocaleString("en", rounding);
}

export function count(value) {
  const notation = value >= 1e7 ? "compact" : "standard";
  return value < 100 ? number(value) : Math.round(value).toLocaleString("en", { notation });
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

export function levelName(level) {
  return { 0: "min", 1: "max" }[level] ?? `p${number(100 * level)}`;
}

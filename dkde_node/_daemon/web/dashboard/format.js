// Numbers and times as people read them.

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

export function percent(share) {
  const rounded = Number((100 * share).toPrecision(2));
  return share >= 1e-5 ? `${rounded}%` : "0%";
}

export function rate(perSecond) {
  const [factor, unit] =
    perSecond >= 0.1 || !perSecond ? [1, "s"] : perSecond >= 1 / 600 ? [60, "min"] : [3600, "h"];
  const value = factor * perSecond;
  return `${value < 10 ? Number(value.toPrecision(2)) : count(Math.round(value))}/${unit}`;
}

const dateOf = (time) => new Date(1000 * time);

export function day(time) {
  const year = dateOf(time).getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return dateOf(time).toLocaleDateString("en", { year, month: "short", day: "numeric" });
}

/** In the browser's time zone. */
export const clock = (time, withSeconds = true) =>
  dateOf(time).toTimeString().slice(0, withSeconds ? 8 : 5);

/** With its day, unless that is the day of `beside`. */
export function moment(time, beside = Date.now() / 1000) {
  const isSameDay = dateOf(time).toDateString() === dateOf(beside).toDateString();
  return isSameDay ? clock(time) : `${day(time)} ${clock(time)}`;
}

export const period = ({ start, end }) => `${moment(start)} – ${moment(end, start)}`;

export const zone = (time) =>
  new Intl.DateTimeFormat("en", { timeZoneName: "short" })
    .formatToParts(dateOf(time))
    .find(({ type }) => type === "timeZoneName").value;

export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

// Quantities as people read them. What is not known is a dash.

const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = orDash((number) => number.toLocaleString("en"));
export const compact = orDash((number) => short.format(number));
export const percent = orDash((share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export const bytes = orDash((number) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(number || 1) / 10), units.length - 1);
  return `${digits.format(number / 1024 ** power)} ${units[power]}`;
});

export const duration = orDash((milliseconds) => {
  if (milliseconds > 0 && milliseconds < 0.9995) return `${Math.ceil(milliseconds * 1000)} µs`;
  if (milliseconds < 999.5) return `${digits.format(milliseconds)} ms`;
  if (milliseconds < 60_000) return `${digits.format(milliseconds / 1000)} s`;
  const seconds = Math.floor(milliseconds / 1000);
  const pair = (whole, unit, part, partUnit) => `${Math.floor(whole)} ${unit}${part ? ` ${part} ${partUnit}` : ""}`;
  if (seconds < 3600) return pair(seconds / 60, "min", seconds % 60, "s");
  if (seconds < 86_400) return pair(seconds / 3600, "h", Math.floor(seconds / 60) % 60, "min");
  return pair(seconds / 86_400, "d", Math.floor(seconds / 3600) % 24, "h");
});

/** In the viewer's time zone, with the day unless it is today. */
export const time = orDash((date) => {
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return date.toLocaleString("en", { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
});

// Numbers and times as people read them.

export const known = Number.isFinite;

// Making a formatter takes far longer than using one.
const formatters = [];
const formatter = (digits) => (formatters[digits] ??= new Intl.NumberFormat("en-US", { maximumSignificantDigits: digits }));

export function number(value, digits = 4) {
  if (!known(value)) return "–";
  const size = Math.abs(value);
  const text =
    size !== 0 && (size < 1e-4 || size >= 1e12)
      ? value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e")
      : formatter(Math.max(digits, Math.floor(Math.log10(size)) + 1)).format(value + 0);
  return text.replaceAll("-", "−");
}

export const count = (value) => (known(value) ? formatter(21).format(Math.round(value)) : "–");
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const signed = (value, digits) => (value > 0 ? "+" : "") + number(value, digits);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

/** Two numbers, with enough digits to tell them apart. */
export function apart(one, other) {
  let digits = 4;
  while (digits < 15 && number(one, digits) === number(other, digits)) digits++;
  return [number(one, digits), number(other, digits)];
}

/** A value with enough digits for the width of its band, as 1,000,000.25 ± 0.03 needs. */
export function estimate([value, low, high]) {
  const needed = known(low) && high > low ? Math.floor(Math.log10(Math.abs(value) / (high - low))) + 2 : 0;
  return number(value, Math.min(15, Math.max(4, needed)));
}

export function margin([value, low, high]) {
  if (!known(low)) return "";
  const lopsided = Math.abs(high + low - 2 * value) > 0.01 * (high - low);
  return lopsided ? `${number(low, 2)} to ${number(high, 2)}` : `± ${number((high - low) / 2, 2)}`;
}

export function clock(seconds, withSeconds = true) {
  return new Date(seconds * 1000).toTimeString().slice(0, withSeconds ? 8 : 5);
}

/** The time of day, with the date if that is not today's. */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  if (date.toDateString() === new Date().toDateString()) return clock(seconds);
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(seconds)}`;
}

export function duration(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["second", 1];
  return counted(Math.floor(Math.max(0, seconds) / length), unit);
}

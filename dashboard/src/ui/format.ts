// Numbers, times and errors in words.

const UNITS = [
  ["y", 365 * 86_400_000],
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

const grouped = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const shortened = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function number(value: number): string {
  return grouped.format(value);
}

/** As in 950, 12.3K or 4.56M. */
export function compact(value: number): string {
  return shortened.format(value);
}

/** Exact while that is short. */
export function brief(value: number): string {
  return value < 100_000 ? number(value) : compact(value);
}

export function perSecond(rate: number): string {
  return `${rate < 10 ? Math.round(rate * 10) / 10 : brief(rate)}/s`;
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** The largest unit, and the next while it still matters, as in "2h 5m" or "14d". */
export function duration(ms: number): string {
  const index = UNITS.findIndex(([, length]) => ms >= length);
  const [first, second] = [UNITS[index], UNITS[index + 1]];
  if (!first) return "0s";
  const whole = Math.floor(ms / first[1]);
  const rest = second && whole < 10 ? Math.floor((ms % first[1]) / second[1]) : 0;
  return `${whole}${first[0]}${rest ? ` ${rest}${second?.[0]}` : ""}`;
}

export function relative(instant: string, now: number): string {
  const ahead = Date.parse(instant) - now;
  // `now` is as old as the last reading of the clock.
  if (Math.abs(ahead) < 2500) return "now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

const DAY = { month: "short", day: "numeric" } as const;
const MINUTE = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const STYLES = {
  minute: MINUTE,
  weekday: { weekday: "short" },
  day: DAY,
  dayAndMinute: { weekday: "short", ...DAY, ...MINUTE },
  full: { year: "numeric", ...DAY, ...MINUTE, second: "2-digit", timeZoneName: "short" },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

export type TimeStyle = keyof typeof STYLES;
const formats: Partial<Record<TimeStyle, Intl.DateTimeFormat>> = {};

/** In the browser's time zone. */
export function localTime(time: string | number, style: TimeStyle = "full"): string {
  return (formats[style] ??= new Intl.DateTimeFormat("en", STYLES[style])).format(new Date(time));
}

/** The API words its errors as clauses. One that starts with a field's name keeps that name as it is. */
export function sentence(error: Error): string {
  const text = /^[a-z]+ /.test(error.message) ? capitalized(error.message) : error.message;
  return `${text.replace(/ at line \d+ column \d+$/, "")}.`;
}

/** Also turns a name such as `timed_out` into words. */
export function label(name: string): string {
  return capitalized(name.replaceAll("_", " "));
}

function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

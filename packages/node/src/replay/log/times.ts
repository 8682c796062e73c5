import { Column } from '../trace.js';
import { atLine, excerpt, RowError } from './errors.js';

export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

/** In ms. Spreadsheets count days. */
export const TIME_UNITS = { s: 1000, ms: 1, us: 1e-3, ns: 1e-6, days: 86_400_000 };
export type TimeUnit = keyof typeof TIME_UNITS;

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/i;
const COMPACT = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)(Z?))?$/;
/** A date, a time of day, then a zone. The date ends where a separator is followed by hours and minutes. */
const DATE_AND_TIME =
  /^(.{6,}?)(?:T|,?\s+(?:@ |at )?|:)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?(?: UTC| \(.*\))?$/i;

/** Midnight, or NaN if there is no such day. */
function dayOf(year: number, month: number, day: number): number {
  const date = new Date(Date.UTC(year < 100 ? year + (year < 70 ? 2000 : 1900) : year, month - 1, day));
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() : Number.NaN;
}

/** The day that a date names if its day comes first, and if its month does. Most dates name the same in both. */
function readDate(text: string, order: DateOrder | undefined): [dmy: number, mdy: number] {
  const parts = text
    .replace(WEEKDAY, '')
    .replace(/(?<=\d)(st|nd|rd|th)\b/, '')
    .split(/[\s,./-]+/)
    .filter(Boolean);
  const both = (day: number): [number, number] => [day, day];
  if (parts.length !== 3) return both(Number.NaN);
  const monthOf = (part: string) =>
    MONTHS.findIndex((name) => part.length > 2 && name.startsWith(part.toLowerCase())) + 1;
  const [a, b, c] = parts.map((part) => monthOf(part) || Number(part)) as [number, number, number];
  if (a > 31 || order === 'ymd') return both(dayOf(a, b, c));
  if (monthOf(parts[0] as string)) return both(dayOf(c, a, b));
  if (monthOf(parts[1] as string)) return both(dayOf(c, b, a));
  if (c < 100 && !order)
    throw new RowError(
      `${excerpt(text)} does not show which part is the year. Pass --date-order dmy, mdy or ymd.`,
    );
  return [dayOf(c, b, a), dayOf(c, a, b)];
}

/** Reads a log's times. Whether 01/02/2024 is in January is settled by the log's other dates, or by the user. */
export class TimeColumn {
  hasTimeOfDay = false;
  readonly #times = new Column(Float64Array);
  /** While the order is open, what each time gains if months come first. */
  readonly #shifts = new Column(Float64Array);
  #firstDoubt: { text: string; line: number } | undefined;
  #lastDate = { text: '', days: [Number.NaN, Number.NaN] as [number, number] };

  constructor(
    private order: DateOrder | undefined,
    private readonly unit: TimeUnit | undefined,
  ) {}

  get length(): number {
    return this.#times.length;
  }

  add(given: string, line: number): void {
    const text = this.unit ? given : given.replace(COMPACT, spellOut);
    const time = /^\d+([.,]\d+)?$/.test(text) ? this.#readNumber(text) : this.#readText(text, line);
    if (!Number.isFinite(time)) {
      throw new RowError(
        `${excerpt(given)} is not a time${this.order ? ` with its date in ${this.order} order` : ''}. ` +
          'Use ISO 8601 or Unix time, or choose another --time-column (or none).',
      );
    }
    this.#times.push(time);
  }

  finish(): Float64Array {
    const times = this.#times.filled;
    const shifts = this.#shifts.filled;
    // If every time would move alike, as in a log of one day, the order makes no difference to a replay.
    const matters = shifts.length < times.length || shifts.some((shift) => shift !== shifts[0]);
    if (this.#firstDoubt && !this.order && matters) {
      const { text, line } = this.#firstDoubt;
      throw atLine(
        line,
        `${excerpt(text)} could have its day or its month first. Pass --date-order dmy or --date-order mdy.`,
      );
    }
    if (this.order === 'mdy')
      for (const [index, shift] of shifts.entries()) times[index] = (times[index] as number) + shift;
    return times;
  }

  #readNumber(text: string): number {
    this.hasTimeOfDay = true;
    const number = Number(text.replace(',', '.'));
    if (this.unit) return number * TIME_UNITS[this.unit];
    // Unix times from 2001 to 2096 in one unit are far from those in any other.
    for (const unit of [TIME_UNITS.s, TIME_UNITS.ms, TIME_UNITS.us, TIME_UNITS.ns]) {
      if (number * unit >= 1e12 && number * unit < 4e12) return number * unit;
    }
    throw new RowError(
      `the time ${excerpt(text)} has no clear unit. Pass --time-unit s, ms, us, ns or days, or --time-column none.`,
    );
  }

  #readText(text: string, line: number): number {
    const match = DATE_AND_TIME.exec(text);
    if (!match) return this.#readDay(text, line);
    const [
      ,
      date = '',
      hours,
      minutes,
      seconds = 0,
      fraction = 0,
      half,
      sign,
      zoneHours = 0,
      zoneMinutes = 0,
    ] = match;
    if (Number(hours) > (half ? 12 : 24) || Number(minutes) > 59 || Number(seconds) > 60) return Number.NaN;
    const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
    const zone = (sign === '-' ? -1 : 1) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    const sinceMidnight =
      ((hour * 60 + Number(minutes) - zone) * 60 + Number(`${seconds}.${fraction}`)) * 1000;
    this.hasTimeOfDay ||= sinceMidnight !== 0;
    return this.#readDay(date, line) + Math.round(sinceMidnight);
  }

  #readDay(text: string, line: number): number {
    if (text !== this.#lastDate.text) this.#lastDate = { text, days: readDate(text, this.order) };
    const [dmy, mdy] = this.#lastDate.days;
    if (Number.isNaN(dmy) !== Number.isNaN(mdy)) this.order ??= Number.isNaN(dmy) ? 'mdy' : 'dmy';
    if (this.order || dmy === mdy || Number.isNaN(dmy)) return this.order === 'mdy' ? mdy : dmy;
    this.#firstDoubt ??= { text, line };
    while (this.#shifts.length < this.#times.length) this.#shifts.push(0);
    this.#shifts.push(mdy - dmy);
    return dmy;
  }
}

function spellOut(
  _: string,
  year: string,
  month: string,
  day: string,
  hours = '00',
  minutes = '00',
  seconds = '00',
) {
  return `${year}-${month}-${day}T${hours}:${minutes}:${seconds}`;
}

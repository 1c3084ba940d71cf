// Reads what a person typed or dragged over as a field's value. The server reads more spellings, for files and models.

const SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen";
const UNITS = `${SMALL} seventeen eighteen nineteen`.split(" ");
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
/** @type {Record<string, number>} */
const SCALES = { k: 1e3, hundred: 100, thousand: 1e3, million: 1e6, mn: 1e6, billion: 1e9, bn: 1e9 };
// These count only in capitals or beside a currency, since a bare "m" is metres or minutes.
const MONEY_SCALES = { m: 1e6, b: 1e9 };
const CLOCK = /\b(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)?\s?([ap])\.?m\b\.?|(?<!\d)(\d{1,2}):(\d\d)(?::(\d\d))?/i;
const ISO_TIME = String.raw`\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?`;
/** @type {Record<string, RegExp>} */
const ISO = {
  date: /^\d{4}-\d\d-\d\d$/,
  time: new RegExp(`^${ISO_TIME}$`),
  datetime: new RegExp(String.raw`^\d{4}-\d\d-\d\dT${ISO_TIME}$`),
};
/** @type {Record<string, string>} */
export const NOUNS = {
  text: "text",
  choice: "one of the choices",
  number: "a number",
  integer: "a whole number",
  boolean: "yes or no",
  date: "a date",
  time: "a time",
  datetime: "a date and time",
};
/** @type {Record<string, [string, (value: Json, limit: number) => boolean]>} */
const LIMITS = {
  minimum: ["at least", (value, limit) => value >= limit],
  maximum: ["at most", (value, limit) => value <= limit],
  exclusiveMinimum: ["above", (value, limit) => value > limit],
  exclusiveMaximum: ["below", (value, limit) => value < limit],
  minLength: ["no shorter than", (value, limit) => [...value].length >= limit],
  maxLength: ["no longer than", (value, limit) => [...value].length <= limit],
};

/** @param {Json} value */
export const shown = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : String(value ?? ""));

/** Returns the values that a field is limited to, or none. @param {ValueType} type */
export const optionsOf = (type) => (type.kind === "boolean" ? [true, false] : (type.choices ?? []));

/** @param {number} number */
const padded = (number) => String(number).padStart(2, "0");

/** @param {string} words @param {boolean} whole */
function readNumber(words, whole) {
  const plain = words.toLowerCase().replace("−", "-");
  if (/^-?\d+(\.\d+)?e[-+]?\d+$/.test(plain)) return Number(plain);
  const found = [...plain.matchAll(/\.?\d+(?:[.,'’]\d+|\s\d{3}\b)*/g)];
  if (found.length !== 1) return found.length ? null : numberInWords(plain);
  const [{ 0: digits, index }] = found;
  // A mark that parts the digits into threes groups them, but a lone dot is a decimal point where one can be.
  const isGrouped = /^[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*$/.test(digits) && (whole || !/^\d+\.\d+$/.test(digits));
  const point = isGrouped ? -1 : Math.max(digits.lastIndexOf("."), digits.lastIndexOf(","));
  const [before, after] = point < 0 ? [digits, ""] : [digits.slice(0, point), digits.slice(point + 1)];
  if (/\D/.test(before) && !/^\d{1,3}(\D\d{3})+$/.test(before)) return null;
  const unit = words.slice(index + digits.length).match(/^\s?([a-z]+)\b/i)?.[1] ?? "";
  const isMoney = /\p{Sc}/u.test(words) || unit === unit.toUpperCase();
  const scale = new Map(Object.entries({ ...SCALES, ...(isMoney && MONEY_SCALES) })).get(unit.toLowerCase());
  const sign = /^[^a-z]*-[^a-z]*$/.test(plain.slice(0, index)) ? "-" : "";
  return Number(`${sign}${before.replace(/\D/g, "") || 0}.${after || 0}e${Math.log10(scale ?? 1)}`);
}

/** @param {string} words */
function numberInWords(words) {
  const known = words.split(/\P{L}+/u).flatMap((word) => {
    if (TENS.includes(word)) return 20 + 10 * TENS.indexOf(word);
    return UNITS.includes(word) ? UNITS.indexOf(word) : Object.hasOwn(SCALES, word) ? SCALES[word] : [];
  });
  const [first, second] = known;
  if (known.length !== 2) return known.length === 1 ? first : null;
  return second >= 100 ? first * second : first >= 20 && second < 10 ? first + second : null;
}

/** @param {string} words @param {number} year The year of a date that gives none. */
function readDate(words, year) {
  const plain = words.toLowerCase().replace(CLOCK, " ");
  const figures = plain.match(/\d+/g) ?? [];
  const named = (plain.match(/\p{L}+/gu) ?? []).map((word) => MONTHS.indexOf(word.slice(0, 3)) + 1).find(Boolean);
  const numbers = figures.map(Number);
  let parts = [];
  if (figures[0]?.length === 4) parts = named ? [numbers[0], named, ...numbers.slice(1)] : numbers;
  else if (named) parts = [numbers[1] ?? year, named, numbers[0], ...numbers.slice(2)];
  else {
    const isMonthFirst =
      numbers[1] > 12 || (numbers[0] <= 12 && !plain.includes(".") && navigator.language === "en-US");
    const [day, month] = isMonthFirst ? [numbers[1], numbers[0]] : numbers;
    parts = [numbers[2] ?? year, month, day, ...numbers.slice(3)];
  }
  const [given, month, day] = parts;
  const full = given < 100 ? given + (given < 69 ? 2000 : 1900) : given;
  const date = new Date(Date.UTC(full, month - 1, day));
  const isReal = parts.length === 3 && full >= 1000 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return isReal && full < 10_000 ? `${full}-${padded(month)}-${padded(day)}` : null;
}

/** @param {string} words */
function readTime(words) {
  const [, hours, minutes, seconds, half, ...plain] = words.replace(/\bnoon\b/i, "12:00").match(CLOCK) ?? [];
  const clock = (half ? [hours, minutes, seconds] : plain).map((part) => Number(part ?? 0));
  if (!clock.length || clock[0] > (half ? 12 : 23) || clock[1] > 59 || clock[2] > 59) return null;
  if (half) clock[0] = (clock[0] % 12) + (half.toLowerCase() === "p" ? 12 : 0);
  return clock.map(padded).join(":");
}

/** Returns the value that the words spell, or null. @param {string} words @param {ValueType} type @param {number} year */
export function read(words, type, year) {
  const { kind } = type;
  if (kind === "text") return words;
  if (kind === "number" || kind === "integer") {
    const number = readNumber(words, kind === "integer");
    return Number.isFinite(number) && (kind === "number" || Number.isSafeInteger(number)) ? number : null;
  }
  if (kind === "date") return readDate(words, year);
  if (kind === "time" || kind === "datetime") {
    const [date, time] = [kind === "time" ? "" : readDate(words.split(/(?<=\d)T/)[0], year), readTime(words)];
    if (date === null || time === null) return null;
    return ISO[kind].test(words) ? words : [date, time].filter(Boolean).join("T");
  }
  /** @param {Json} value */
  const key = (value) =>
    shown(value)
      .toLowerCase()
      .replace(/[\s_-]+/g, " ");
  return optionsOf(type).find((option) => key(option) === key(words)) ?? null;
}

/** Returns what a value must be, if it is not, or else "". @param {Json} value @param {ValueType} type */
export function faultOf(value, type) {
  if (value == null) return "";
  const options = optionsOf(type);
  const fits = options.length ? options.includes(value) : read(shown(value), type, 2000) === value;
  if (!fits && type.kind !== "text") return NOUNS[type.kind];
  const broken = type.limits?.find(([name, limit]) => Object.hasOwn(LIMITS, name) && !LIMITS[name][1](value, limit));
  return broken ? `${LIMITS[broken[0]][0]} ${broken[1]}${type.kind === "text" ? " characters" : ""}` : "";
}

/** Returns a date in words, which shows how its figures were read. @param {Json} value @param {ValueType} type */
export const echo = (value, type) =>
  type.kind.startsWith("date") && value != null && !faultOf(value, type)
    ? new Date(value.slice(0, 10)).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" })
    : "";

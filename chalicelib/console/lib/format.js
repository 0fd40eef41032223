// Counts, times and durations in words.

import { h } from "./dom.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS = [
  ["d", DAY],
  ["h", HOUR],
  ["min", MINUTE],
  ["s", 1000],
];

export const count = (number) => number.toLocaleString("en");

export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

export const capital = (words) => words[0].toUpperCase() + words.slice(1);

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(bytes || 1) / 3));
  return `${+(bytes / 1000 ** power).toFixed(1)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

export function duration(milliseconds) {
  const [unit, length] = UNITS.find(([, length]) => milliseconds >= length) ?? ["ms", 1];
  const amount = milliseconds / length;
  return `${+amount.toFixed(amount < 10 ? 1 : 0)} ${unit}`;
}

/** A setting in seconds, which may be raw JSON. */
export const seconds = (amount) => duration(JSON.stringify(amount) * 1000);

/** In the browser's zone, unless another is given. */
export function moment(instant, timeZone) {
  const date = new Date(instant);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const day = date.toLocaleDateString("en-GB", { weekday: "short", day: "numeric", month: "short", year, timeZone });
  return `${day.replace(",", "")}, ${clock(date, timeZone).replace(/:00$/, "")}`;
}

export const clock = (instant, timeZone) => new Date(instant).toLocaleTimeString("en-GB", { timeZone });

/** As date and datetime-local inputs write it: 2027-01-04T15:00:00. */
export function localIso(instant) {
  const date = new Date(instant);
  return new Date(date - date.getTimezoneOffset() * MINUTE).toISOString().slice(0, 19);
}

export const today = () => localIso(Date.now()).slice(0, 10);

export const addDays = (date, days) => new Date(Date.parse(date) + days * DAY).toISOString().slice(0, 10);

export const at = (instant) => h("time", { datetime: instant, title: instant }, moment(instant));

export const ago = (instant) => h("time.relative", { datetime: instant, title: moment(instant) }, relative(instant));

function relative(instant) {
  const ahead = Date.parse(instant) - Date.now();
  if (Math.abs(ahead) < MINUTE) return ahead > 0 ? "in under a minute" : "just now";
  const [unit, length] = UNITS.find(([, length]) => Math.abs(ahead) >= length);
  const amount = `${Math.round(Math.abs(ahead) / length)} ${unit}`;
  return ahead > 0 ? `in ${amount}` : `${amount} ago`;
}

export function keepTimesFresh() {
  setInterval(() => {
    for (const time of document.querySelectorAll("time.relative")) time.textContent = relative(time.dateTime);
  }, 15_000);
}

// Recent runs, and how late the scheduled ones started, as two bar charts over the same span.

import { h } from "../lib/dom.js";
import { HOUR, MINUTE, clock, count, duration } from "../lib/format.js";
import { card, empty, muted } from "../ui/parts.js";

const BARS = 24;
const BAR_LENGTHS = [1000, 5000, 15_000, MINUTE, 2.5 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR];
const KINDS = [
  ["succeeded", "good"],
  ["failed", "bad"],
  ["other", "plain"],
];

const kindOf = (run) => (run.status === "succeeded" || run.status === "failed" ? run.status : "other");

export function charts(page, jobs) {
  if (!page.items.length) return card({ title: "Last 24 hours" }, empty("No runs", "Nothing was due in that time."));
  const length = barLength(page);
  const start = (Math.floor(Date.now() / length) + 1 - BARS) * length;
  const barOf = (run) => Math.min(BARS - 1, Math.floor((Date.parse(run.scheduledAt) - start) / length));
  const groups = Map.groupBy(page.items, barOf);
  const bars = Array.from({ length: BARS }, (_, index) => groups.get(index) ?? []);
  const label = (index) => clock(start + index * length).slice(0, length < MINUTE ? 8 : 5);
  const title = length === HOUR ? "Last 24 hours" : `Last ${duration(length * BARS)}`;
  const axis = h(
    "div.axis",
    { "aria-hidden": "true" },
    [0, 6, 12, 18].map((index) => h("span", label(index))),
  );
  return card({ title, padded: true }, runChart(bars, label), latenessChart(bars, label, jobs), axis);
}

/** The shortest span that holds the day's runs or, if the page lacks some, the longest that it has in full. */
function barLength({ items, next }) {
  const reach = Date.now() - Date.parse(items.at(-1).scheduledAt);
  if (next) return BAR_LENGTHS.findLast((length) => length * BARS <= reach) ?? BAR_LENGTHS[0];
  return BAR_LENGTHS.find((length) => length >= MINUTE && length * (BARS - 1) >= reach) ?? HOUR;
}

function runChart(bars, label) {
  const tally = (runs, kind) => runs.filter((run) => kindOf(run) === kind).length;
  const words = (runs) => KINDS.map(([kind]) => `${count(tally(runs, kind))} ${kind}`);
  const most = Math.max(1, ...bars.map((runs) => runs.length));
  const column = (runs, index) =>
    h(
      "div",
      { title: `${label(index)}: ${words(runs).join(", ")}` },
      KINDS.map(([kind, tone]) => segment(tally(runs, kind) / most, tone)),
    );
  const legend = words(bars.flat()).map((text, index) => h("span", h("i", { class: KINDS[index][1] }), text));
  return figure("Runs", h("span.legend", legend), count(most), bars.map(column));
}

function latenessChart(bars, label, jobs) {
  // A run that waited for other jobs or a signal started when it was meant to.
  const isGated = (job) => job && (job.after.length > 0 || job.awaitTrigger);
  const delays = bars.map((runs) =>
    runs
      .filter((run) => run.cause === "schedule" && run.startedAt && !isGated(jobs.get(run.jobId)))
      .map((run) => Math.max(0, Date.parse(run.startedAt) - Date.parse(run.scheduledAt))),
  );
  const sorted = delays.flat().sort((one, other) => one - other);
  const top = Math.max(100, ...sorted);
  const column = (late, index) =>
    h(
      "div",
      { title: late.length > 0 && `${label(index)}: at worst ${duration(Math.max(...late))} late` },
      late.length > 0 && segment(Math.max(1, ...late) / top, "busy"),
    );
  const words = sorted.length
    ? `median ${duration(sorted[sorted.length >> 1])}, worst ${duration(sorted.at(-1))}`
    : "no scheduled run has started";
  return figure("Lateness", muted(words), duration(top), delays.map(column), "low");
}

const segment = (share, tone) => share > 0 && h("i", { class: tone, style: { height: `${share * 100}%` } });

function figure(title, aside, top, columns, size) {
  const plot = h("div.bars", { class: size, "aria-hidden": "true" }, h("span", top), columns);
  return h("figure", h("figcaption", h("h3", title), aside), plot);
}

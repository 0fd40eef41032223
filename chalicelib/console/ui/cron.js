// A cron and an address, explained while they are typed.

import { post } from "../lib/api.js";
import { changed, debounce, fill, h } from "../lib/dom.js";
import { moment, plural } from "../lib/format.js";
import { field, row, textInput, zoneInput } from "./fields.js";
import { actions, button, code, muted } from "./parts.js";

const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const PRESETS = {
  "Every 15 minutes": "*/15 * * * *",
  Hourly: "0 * * * *",
  Daily: "0 6 * * *",
  Weekdays: "0 6 * * MON-FRI",
  Monthly: "0 6 1 * *",
};

/** The controls of `schedule.cron` and `schedule.timezone`. */
export function cronFields(label, schedule) {
  const input = textInput(schedule, "cron", { required: true, class: "mono", placeholder: "0 6 * * *" });
  const preset = ([name, cron]) => button(name, { kind: "chip" }, () => changed(Object.assign(input, { value: cron })));
  const explanation = explainer(
    () => schedule.cron && { cron: schedule.cron, timezone: schedule.timezone, count: 3 },
    ({ description, next }, { timezone }) => [
      h("strong", description),
      muted(`Next: ${next.map((instant) => moment(instant, timezone)).join("  ·  ")} (${timezone ?? "your time"})`),
    ],
  );
  return h(
    "div.stack.tight",
    { oninput: explanation.update },
    row(field(label, input), field("Time zone", zoneInput(schedule, "timezone"))),
    actions(Object.entries(PRESETS).map(preset)),
    explanation,
  );
}

/** Shows `task.url` as its next run will fetch it. Call its `update` when the task changes. */
export function addressExplainer(task) {
  const request = (cron) => ({ cron, url: task.url, timezone: task.timezone, count: 1 });
  return explainer(
    () => task.url && request(task.cron ?? "* * * * * ?"),
    ({ url }) => [muted(task.cron ? "The next run fetches" : "Right now this is"), code(url)],
    (error) => !/^(cron|timezone):/.test(error.message),
  );
}

/** `concerns(error)` is false for a fault that another explainer reports. */
function explainer(question, render, concerns = () => true) {
  const element = h("output.explanation");
  let asked;
  async function explain() {
    const body = question();
    const text = JSON.stringify(body);
    if (text === asked) return;
    asked = text;
    const show = (isBad, content) => asked === text && fill(element, content).classList.toggle("bad", isBad);
    if (!body) return show(false, null);
    await post("schedules/preview", body).then(
      (answer) => show(false, render(answer, body)),
      (error) => show(true, concerns(error) && error.message.replace(/^(cron|url): /, "")),
    );
  }
  explain();
  return Object.assign(element, { update: debounce(explain) });
}

const wordings = new Map();
let asking = Promise.resolve();

/** The cron as it is written, until the API has put it in words. Each is asked about once, and one at a time. */
function cronInWords(cron) {
  if (!wordings.has(cron)) {
    const ask = () => post("schedules/preview", { cron, count: 1, after: "1972-01-01T00:00:00Z" });
    asking = asking.then(ask).then(
      ({ description }) => description[0].toLowerCase() + description.slice(1),
      () => cron,
    );
    wordings.set(cron, asking);
  }
  const element = h("span", { title: cron }, code(cron));
  wordings.get(cron).then((words) => fill(element, words));
  return element;
}

/** What starts a job, in a few words. */
export function startsWhen({ schedule, watch, after, awaitTrigger }) {
  const parts = [
    schedule?.cron && [cronInWords(schedule.cron), schedule.timezone !== OWN_ZONE && ` (${schedule.timezone})`],
    schedule?.every && `every ${interval(schedule.every)}`,
    schedule?.at && `once, ${moment(schedule.at)}`,
    watch && (schedule ? `over ${watch.structure}` : `on changes to ${watch.structure}`),
    after.length > 0 && `after ${after.length === 1 ? after[0] : plural(after.length, "job")}`,
    awaitTrigger && "on a signal",
  ].filter(Boolean);
  return parts.length ? parts.flatMap((part) => [", ", part]).slice(1) : "on request";
}

function interval(seconds) {
  const [unit, length] = Object.entries({ day: 86400, hour: 3600, minute: 60, second: 1 }).find(
    ([, length]) => seconds % length === 0,
  );
  return seconds === length ? unit : plural(seconds / length, unit);
}

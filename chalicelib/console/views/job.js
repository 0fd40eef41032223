// One job: what it does, its runs and its log, and the ways to start and stop it.

import { get, path, post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, at, capital, plural, seconds } from "../lib/format.js";
import { go, reload } from "../lib/router.js";
import { startsWhen } from "../ui/cron.js";
import { confirmDeletion } from "../ui/dialog.js";
import { paged } from "../ui/live.js";
import {
  badge,
  button,
  card,
  code,
  empty,
  facts,
  header,
  link,
  linkButton,
  muted,
  table,
  tabs,
  toast,
} from "../ui/parts.js";
import { jobsById, plainly, runList } from "../ui/runs.js";
import { backfill, runWith, signal } from "./job-starts.js";
import { STEP_NAMES, stepInWords } from "./job-steps.js";

export default async function jobView(page, id, tab) {
  const base = path`jobs/${id}`;
  const job = await get(base);
  const jobs = job.after.length || job.dependants.length ? await jobsById() : new Map([[id, job]]);
  const none = () => empty("No runs yet", "Runs are kept for 30 days.");
  const list = tab ? log(base) : runList(`${base}/runs`, {}, jobs, none);
  const heading = { title: job.name, back: ["Jobs", "jobs"], beside: job.paused && badge("Paused") };
  return [
    header(heading, tools(job, base, list.restart)),
    h("div.pair", card({ title: "Details", padded: true }, details(job, jobs)), stepsCard(job)),
    tabs(
      [
        ["Runs", base],
        ["Log", `${base}/log`],
      ],
      page.path,
    ),
    card({}, list),
  ];
}

function tools(job, base, refresh) {
  const write = (label, options, action) => button(label, { needs: "write", ...options }, action);
  const andRefresh = (start) => async () => (await start(job)) && refresh();
  async function runNow() {
    await post(`${base}/runs`);
    toast("Started");
    await refresh();
  }
  async function pauseOrResume() {
    await post(`${base}/${job.paused ? "resume" : "pause"}`);
    toast(job.paused ? "Resumed" : "Paused");
    await reload();
  }
  async function drop() {
    if (await confirmDeletion(`“${job.name}”`, "Its open runs are cancelled.", () => remove(base))) await go("jobs");
  }
  return [
    write("Run now", { kind: "primary", icon: "play" }, runNow),
    write("Run with…", {}, andRefresh(runWith)),
    job.awaitTrigger && button("Send signal", { needs: "trigger" }, andRefresh(signal)),
    write("Backfill", {}, andRefresh(backfill)),
    write(job.paused ? "Resume" : "Pause", { icon: job.paused ? "play" : "pause" }, pauseOrResume),
    linkButton("Edit", `${base}/edit`, { needs: "write" }),
    write("Delete", { kind: "danger" }, drop),
  ];
}

function details(job, jobs) {
  const links = (ids) =>
    ids.length > 0 && ids.flatMap((id) => [", ", link(jobs.get(id)?.name ?? id, path`jobs/${id}`)]).slice(1);
  return facts(
    ["Id", code(job.id)],
    ["Starts", startsWhen(job)],
    ["Time zone", job.schedule?.timezone],
    ["Next run", !job.paused && job.nextRunAt && [at(job.nextRunAt), muted(" · ", ago(job.nextRunAt))]],
    ["After", links(job.after)],
    ["Needed by", links(job.dependants)],
    ["Project", job.project],
    ["Environment", job.env],
    ["Group", job.group],
    ["Retries", `${plural(job.retry.attempts, "attempt")}, from ${seconds(job.retry.backoff)} apart`],
    ["Lock", job.lock && code(job.lock.key)],
    ["Alarms to", job.alarmEmail],
  );
}

function stepsCard({ steps }) {
  const line = (step) => h("li", h("strong", STEP_NAMES[step.type]), muted(` ${step.id}`), h("p", stepInWords(step)));
  const none = h("p.muted", "None. A run succeeds as soon as it may start.");
  return card({ title: "Steps", padded: true }, steps.length ? h("ol.step-list", steps.map(line)) : none);
}

function log(base) {
  const tones = { error: "bad", warning: "warn" };
  const time = (event) => (event.runId ? link(at(event.at), path`runs/${event.runId}`) : at(event.at));
  const columns = [
    ["Event", (event) => badge(capital(event.type), tones[event.level])],
    ["Message", (event) => [event.step && [code(event.step), " "], plainly(event.message)], "wide"],
    ["Time", time, "corner"],
  ];
  return paged(
    (cursor) => get(`${base}/events`, { limit: 50, cursor }),
    (events) => (events.length ? table(columns, events) : empty("The log is empty")),
    { every: () => 10_000 },
  );
}

// What needs attention, what runs next, and how the last day went.

import { all, each, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { DAY, MINUTE, ago, at, moment, plural } from "../lib/format.js";
import { startsWhen } from "../ui/cron.js";
import { live } from "../ui/live.js";
import { actions, badge, card, empty, header, link, linkButton, muted, notice, table, titled } from "../ui/parts.js";
import { isHeld, isMoving, nameOf, publishButton, retryButton, statusBadge, summary } from "../ui/runs.js";
import { charts } from "./overview-charts.js";

const LISTED = 6;
const CHECKED = 20;

export default async function overview() {
  const [jobList, dictionaries] = await Promise.all([all("jobs"), all("dictionaries")]);
  const jobs = new Map(jobList.map((job) => [job.id, job]));
  const body = live(
    () => load(jobs),
    (data) => render(data, jobs, dictionaries, body.refresh),
    ({ recent }) => (recent.items.slice(0, 3).some(isMoving) ? 3000 : 15_000),
  );
  await body.ready;
  return [
    header({
      title: "Overview",
      about: `${plural(jobs.size, "job")} · ${plural(dictionaries.length, "dictionary", "dictionaries")}`,
    }),
    body,
  ];
}

async function load(jobs) {
  const [since, until] = [-DAY, 5000].map((shift) => new Date(Date.now() + shift).toISOString());
  const [recent, failed, waiting, timers, health] = await Promise.all([
    get("runs", { since, until, limit: 500 }),
    get("runs", { status: "failed", limit: 200 }),
    get("runs", { status: "waiting", limit: 200 }),
    get("runs", { status: "queued", since: until, limit: 200 }),
    get("health"),
    refreshPassed(jobs),
  ]);
  const held = failed.next ? (await get("now", { outcome: "held" })).items : failed.items;
  const failures = await unresolved([...held.filter(isHeld), ...failed.items.filter((run) => !isHeld(run))]);
  const overdue = waiting.items.filter((run) => isOverdue(run, jobs.get(run.jobId))).map((run) => [run]);
  const isSilent = health.lastTick && Date.now() - Date.parse(health.lastTick) > 5 * MINUTE;
  const troubles = [...failures, ...overdue];
  return { recent, troubles, next: upcoming(jobs, timers.items), silentSince: isSilent && health.lastTick };
}

/** Fetch again only the jobs whose next time has come, as a tenant may have thousands. */
async function refreshPassed(jobs) {
  const passed = [...jobs.values()].filter((job) => Date.parse(job.nextRunAt) < Date.now());
  const fresh = passed.length > CHECKED ? await all("jobs") : await each(passed, findAgain);
  for (const job of fresh) jobs.set(job.id, job);
}

function findAgain(job) {
  return get(path`jobs/${job.id}`).catch((error) => {
    if (error.status !== 404) throw error;
    return { ...job, nextRunAt: null };
  });
}

/** Failed runs by job or dictionary, newest first, less those that a later success has made good. */
async function unresolved(runs) {
  const groups = [...Map.groupBy(runs, (run) => `${isHeld(run)} ${run.jobId ?? run.code ?? run.id}`).values()];
  const open = await each(groups.slice(0, CHECKED), async (group) => {
    const success = await lastSuccess(group[0]);
    return group.filter((run) => !(success > Date.parse(run.scheduledAt) && isReplaceable(run)));
  });
  return [...open, ...groups.slice(CHECKED)].filter((group) => group.length);
}

// A run for one record or one past date has work of its own, which no later run does for it.
const isReplaceable = (run) => !run.objectId && !run.backfillId;

async function lastSuccess({ jobId, code }) {
  const query = { status: "succeeded", limit: 1 };
  if (!jobId && !code) return NaN;
  const { items } = await (jobId ? get("runs", { ...query, jobId }) : get("now", { ...query, code, limit: 10 }));
  return Date.parse(items.find((run) => jobId || run.outcome)?.scheduledAt);
}

function isOverdue(run, job) {
  const isAtGate = run.waitingFor.some((what) => what === "trigger" || what.startsWith("job:"));
  const since = Math.max(Date.parse(run.scheduledAt), Date.parse(run.createdAt));
  return isAtGate && job && Date.now() - since > job.deadline * 1000;
}

function upcoming(jobs, timers) {
  const slots = [...jobs.values()].filter((job) => job.nextRunAt && !job.paused).map((job) => [job.nextRunAt, job]);
  const soonest = [...slots, ...timers.map((run) => [run.scheduledAt, null, run])];
  return soonest.sort(([one], [other]) => Date.parse(one) - Date.parse(other)).slice(0, LISTED);
}

function render({ recent, troubles, next, silentSince }, jobs, dictionaries, refresh) {
  if (!jobs.size && !dictionaries.length && !recent.items.length && !troubles.length) return welcome();
  return h(
    "div.stack.loose",
    silentSince && notice("bad", `The scheduler last ran ${moment(silentSince)}. Scheduled jobs are not starting.`),
    troubles.length ? attention(troubles, jobs, refresh) : notice("good", "Nothing needs attention."),
    h("div.pair", nextCard(next, jobs), charts(recent, jobs)),
  );
}

function attention(troubles, jobs, refresh) {
  function remedy([run]) {
    if (run.status === "waiting") return linkButton("See why", `graph?date=${run.bizdate}`);
    return (isHeld(run) ? publishButton : retryButton)(run, refresh);
  }
  const name = ([run, ...more]) => [
    link(nameOf(run, jobs), path`runs/${run.id}`),
    more.length > 0 && muted(` and ${plural(more.length, "earlier run")}`),
  ];
  const columns = [
    ["Status", ([run]) => (run.status === "waiting" ? badge("Overdue", "warn") : statusBadge(run))],
    ["Run", (group) => titled(name(group), summary(group[0], jobs)), "wide"],
    ["When", ([run]) => muted(ago(run.finishedAt ?? run.scheduledAt)), "minor"],
    ["Action", (group) => actions(remedy(group)), "numeric", "corner"],
  ];
  const aside = link("All failed runs", "runs?status=failed");
  return card({ title: "Needs attention", aside }, h("div.headless", table(columns, troubles.slice(0, CHECKED))));
}

function nextCard(next, jobs) {
  function what([, job, run]) {
    if (run) return titled(link(nameOf(run, jobs), path`runs/${run.id}`), "timer");
    return titled(link(job.name, job.view === "cron" ? path`tasks/${job.id}` : path`jobs/${job.id}`), startsWhen(job));
  }
  const columns = [
    ["Job", what, "wide"],
    ["When", ([instant]) => titled(ago(instant), at(instant)), "numeric"],
  ];
  const none = () => empty("Nothing is scheduled", "A background task loads an address on a schedule.");
  return card({ title: "Runs next" }, next.length ? h("div.headless", table(columns, next)) : none());
}

function welcome() {
  const step = (title, about, label, to, kind) =>
    card(
      { padded: true },
      h("h2", title),
      h("p.muted", about),
      actions(linkButton(label, to, { kind, needs: "write" })),
    );
  return h(
    "div.steps",
    step(
      "Load a file",
      "Drop a table, check its columns, and publish it as a dictionary.",
      "New profile",
      "new/profile",
      "primary",
    ),
    step("Keep it fresh", "Fetch its address on a schedule. Each change becomes a version.", "New task", "new/task"),
    step("Run other work", "Call services and queues on a schedule, or after other jobs.", "New job", "new/job"),
  );
}

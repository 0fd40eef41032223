// Which jobs wait for which, and where a business date is stuck.

import { all, each, get, path } from "../lib/api.js";
import { changed, h } from "../lib/dom.js";
import { addDays, moment, today } from "../lib/format.js";
import { textInput } from "../ui/fields.js";
import { live } from "../ui/live.js";
import { badge, button, card, empty, header, link, notice } from "../ui/parts.js";
import { isMoving, isOpen, jobsById, retryButton, stateOf, summary } from "../ui/runs.js";
import { drawing } from "./graph-drawing.js";
import { sendSignal } from "./job-starts.js";

export default async function graph(page) {
  const jobs = await jobsById();
  const linked = [...jobs.values()].filter((job) => job.after.length || job.dependants.length || job.awaitTrigger);
  const heading = { title: "Dependencies", about: "How far a business date has got." };
  if (!linked.length) {
    const about = "Jobs show here once they run after one another, or wait for a signal.";
    return [header(heading), card({}, empty("No job depends on another", about))];
  }
  const chosen = { date: page.query.date ?? (await likelyDate(linked)) };
  const body = live(
    () => each(linked, (job) => standing(job, chosen.date)),
    (nodes) => render(nodes, jobs, body.refresh),
    (nodes) => (nodes.some(({ run }) => run && isMoving(run)) ? 1000 : 5000),
  );
  const input = textInput({ ...chosen }, "date", {
    type: "date",
    "aria-label": "Business date",
    min: "1972-01-01",
    max: "9996-12-31",
  });
  input.oninput = () => {
    if (!input.value || !input.validity.valid) return;
    page.remember(Object.assign(chosen, { date: input.value }));
    body.refresh();
  };
  const step = (label, icon, days) =>
    button(label, { icon, bare: true }, () => changed(Object.assign(input, { value: addDays(chosen.date, days) })));
  await body.ready;
  return [header(heading, step("Day before", "left", -1), input, step("Day after", "right", 1)), body];
}

/** The latest date for which something waits, or else the current one. */
async function likelyDate(linked) {
  const { items } = await get("runs", { status: "waiting" });
  const waiting = items.find((run) => linked.some(({ id }) => id === run.jobId));
  return waiting?.bizdate ?? addDays(today(), linked[0].bizdateOffset);
}

/** The run that stands for the job on that date. With several slots, each must have succeeded. */
async function standing(job, bizdate) {
  const runs = await all("runs", { jobId: job.id, bizdate });
  const success = (some) => some.find((run) => run.status === "succeeded");
  const slotted = runs.filter((run) => job.schedule && ["schedule", "backfill"].includes(run.cause));
  const slots = [...Map.groupBy(slotted, (run) => run.scheduledAt).values()];
  const unfinished = slots.length > 1 ? slots.findLast((slot) => !success(slot)) : null;
  return { job, bizdate, run: unfinished?.[0] ?? runs.find(isOpen) ?? success(runs) ?? runs[0] };
}

function render(nodes, jobs, refresh) {
  const isDone = ({ run }) => run?.status === "succeeded";
  const done = new Set(nodes.filter(isDone).map(({ job }) => job.id));
  const awaited = new Set(nodes.flatMap(({ run }) => run?.waitingFor ?? []));
  function isStuck({ job, run }) {
    if (!run) return awaited.has(`job:${job.id}`) && job.after.every((id) => done.has(id));
    if (isOpen(run)) return Boolean(run.error) || (run.waitingFor.length === 1 && run.waitingFor[0] === "trigger");
    return run.status !== "succeeded";
  }
  const stuck = nodes.filter(isStuck);
  const box = (node) => ({
    id: node.job.id,
    after: node.job.after,
    isDone: isDone(node),
    element: nodeBox(node, stuck.includes(node)),
  });
  return h(
    "div.stack",
    stuck.map((node) => stuckNotice(node, jobs, refresh)),
    done.size === nodes.length && notice("good", `Every job has succeeded for ${nodes[0].bizdate}.`),
    card({}, drawing(nodes.map(box))),
  );
}

const pathOf = ({ job, run }) => (run ? path`runs/${run.id}` : path`jobs/${job.id}`);

function nodeBox(node, isStuck) {
  const { job, run } = node;
  const [label, tone] = run ? stateOf(run) : [job.paused ? "Paused" : "No run", "plain"];
  const state = h("span", badge(label, tone), isStuck && h("em", "Stuck here"));
  return h(
    "a.node",
    { href: `#/${pathOf(node)}`, class: isStuck && "stuck", title: job.name },
    h("strong", job.name),
    state,
  );
}

function whyNoRun({ paused, nextRunAt }) {
  if (paused) return "It is paused";
  return `It has not run for that date${nextRunAt ? `, and next runs ${moment(nextRunAt)}` : ""}`;
}

function stuckNotice(node, jobs, refresh) {
  const { job, run, bizdate } = node;
  const why = run ? (summary(run, jobs) ?? `Its run was ${run.status}`) : whyNoRun(job);
  const needsSignal = job.awaitTrigger && (!run || run.waitingFor.includes("trigger"));
  return notice(
    run?.status === "failed" ? "bad" : "warn",
    [`${bizdate} is stuck at `, link(job.name, pathOf(node)), `. ${why}`],
    needsSignal && button("Send signal", { needs: "trigger" }, () => sendSignal(job.id, bizdate).then(refresh)),
    run && !isOpen(run) && retryButton(run, refresh),
  );
}

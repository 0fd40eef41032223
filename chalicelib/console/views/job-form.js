// Creating and editing a job.

import { all, get, path, post, put } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/router.js";
import { cronFields } from "../ui/cron.js";
import {
  checkbox,
  codeInput,
  dependent,
  editable,
  field,
  form,
  group,
  instantInput,
  numberInput,
  optional,
  row,
  select,
  textInput,
  toggle,
  zoneInput,
} from "../ui/fields.js";
import { filterEditor } from "../ui/filter.js";
import { listEditor, valueEditor } from "../ui/lists.js";
import { actions, button, card, fold, header, linkButton, toast } from "../ui/parts.js";
import { stepsEditor } from "./job-steps.js";

const SCHEDULES = [
  ["none", "No schedule"],
  ["cron", "By a cron"],
  ["every", "At an interval"],
  ["at", "Once"],
];
const OVERLAPS = [
  ["queue", "Wait for it"],
  ["skip", "Skip the new run"],
  ["allow", "Run both"],
];
const MISFIRES = [
  ["once", "Run once"],
  ["all", "Run every missed time"],
  ["skip", "Skip them"],
];

const number = (label, object, key, placeholder, hint) => field(label, numberInput(object, key, { placeholder }), hint);

export default async function jobForm(page, id) {
  const blank = { after: [], steps: [], retry: {}, logLimit: {} };
  const [job, jobs, profiles] = await Promise.all([id ? get(path`jobs/${id}`) : blank, all("jobs"), all("profiles")]);
  const saved = JSON.stringify(job);
  page.isUnsaved = () => JSON.stringify(job) !== saved;
  const back = id ? [job.name, path`jobs/${id}`] : ["Jobs", "jobs"];

  async function submit() {
    const stored = await (id ? put(path`jobs/${id}`, job) : post("jobs", job));
    toast("Job saved");
    await go(path`jobs/${stored.id}`);
  }

  const others = jobs.filter((other) => other.id !== id);
  const hasVars = Object.keys(job.vars ?? {}).length > 0;
  const sections = editable(
    card({ padded: true }, naming(job)),
    card({ title: "Schedule", padded: true }, schedule(job)),
    card({ title: "Steps", padded: true }, stepsEditor(job.steps, profiles)),
    fold("Dependencies", "Other jobs and outside signals", job.after.length || job.awaitTrigger, gates(job, others)),
    fold("Records", "Run for each new or changed record", job.watch, watch(job)),
    fold("Variables", "Values that steps read as {{name}}", hasVars, valueEditor(job, "vars", { fieldsOnly: true })),
    fold("Failures", "Retries, time-out and alarms", false, failures(job)),
    fold("Concurrency", "Overlaps, missed times, priority and locks", job.lock, concurrency(job)),
  );
  const save = button(id ? "Save" : "Create job", { kind: "primary", type: "submit", needs: "write" });
  const dock = h("footer.dock", actions(linkButton("Cancel", back[1]), save));
  return [header({ title: id ? "Edit job" : "New job", back }), form(submit, sections, dock)];
}

function naming(job) {
  const isStored = Boolean(job.id);
  return [
    row(
      field("Name", textInput(job, "name", { required: true, autofocus: !isStored })),
      field("Id", textInput(job, "id", { readonly: isStored, placeholder: "Made for you" })),
    ),
    row(
      field("Project", textInput(job, "project")),
      field("Environment", textInput(job, "env")),
      field("Group", textInput(job, "group")),
    ),
  ];
}

function schedule(job) {
  const current = SCHEDULES.find(([kind]) => job.schedule?.[kind])?.[0] ?? "none";
  const drafts = { none: null, cron: {}, every: {}, at: {}, [current]: job.schedule };
  const kind = select({ current }, "current", SCHEDULES);
  kind.addEventListener("input", () => (job.schedule = drafts[kind.value]));
  const controls = dependent(kind, (chosen) => {
    const draft = drafts[chosen];
    if (!draft) return null;
    const zone = () => field("Time zone", zoneInput(draft, "timezone"), "For business dates and templates.");
    if (chosen === "at")
      return row(field("At", instantInput(draft, "at", { required: true }), "In your own time."), zone());
    const bounds = row(
      field("Not before", instantInput(draft, "start")),
      field("Not after", instantInput(draft, "end")),
    );
    if (chosen === "cron") return [cronFields("Cron", draft), bounds];
    const every = field("Seconds between runs", numberInput(draft, "every", { required: true }));
    return [row(every, number("Number of runs", draft, "count", "No limit"), zone()), bounds];
  });
  return [row(field("Runs", kind)), controls, checkbox("Paused", job, "paused")];
}

function gates(job, others) {
  const upstreams = job.after.map((id) => ({ id }));
  const options = [["", "Choose a job"], ...others.map(({ id, name }) => [id, name])];
  const choose = (upstream) => select(upstream, "id", options, { "aria-label": "Upstream job", required: true });
  const editor = listEditor(upstreams, choose, { "Add upstream job": () => ({}) });
  editor.oninput = () => (job.after = upstreams.map(({ id }) => id));
  return [
    group("Run after", editor, "Each must have succeeded for the same business date."),
    checkbox("Wait for an outside signal", job, "awaitTrigger"),
    row(
      number("Business date offset", job, "bizdateOffset", "0", "Days: -1 works on yesterday."),
      number("Alarm after waiting", job, "deadline", "86400", "Seconds."),
    ),
  ];
}

function watch(job) {
  return optional("Watch a dictionary or structure", job, "watch", { on: ["added", "changed"] }, (rule) => {
    const on = (label, change) =>
      toggle(label, rule.on.includes(change), (isOn) => {
        rule.on = isOn ? [...rule.on, change] : rule.on.filter((other) => other !== change);
      });
    return [
      row(
        field("Its code", codeInput(rule, "structure", { required: true }), "With a schedule, every record is taken."),
      ),
      h(
        "div.actions.spaced",
        on("New records", "added"),
        on("Changed records", "changed"),
        checkbox("Each only once", rule, "once", true),
      ),
      group("Only records where", filterEditor(rule, "filter")),
    ];
  });
}

function failures(job) {
  return [
    row(
      number("Attempts", job.retry, "attempts", "5"),
      number("First pause", job.retry, "backoff", "10", "Seconds, doubled each time."),
      number("Time-out", job, "timeout", "30", "Seconds for one call."),
      number("Wait for acknowledgement", job, "ack", "The tenant's", "Seconds; 0 for none."),
    ),
    row(
      field("Alarm email", textInput(job, "alarmEmail")),
      number("Log limit in lines", job.logLimit, "lines", "100000"),
      number("Log limit in kB", job.logLimit, "kb", "100000"),
    ),
    checkbox("Write each error to SystemExceptions, for other jobs to watch", job, "recordErrors"),
  ];
}

function concurrency(job) {
  return [
    row(
      field("If the last run is still going", select(job, "overlap", OVERLAPS)),
      field("After an outage", select(job, "misfire", MISFIRES)),
      number("Priority", job, "priority", "5", "A higher one starts first."),
      number("Expected response time", job, "responseTime", "", "Seconds."),
    ),
    optional("Hold a lock while running", job, "lock", {}, (lock) => [
      row(
        field("Lock key", textInput(lock, "key", { required: true })),
        number("Lock expiry", lock, "ttl", "", "Seconds."),
      ),
      checkbox("Share it with other jobs", lock, "global"),
    ]),
  ];
}

// Every run, filtered by status, job and business date.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, plural } from "../lib/format.js";
import { modal } from "../ui/dialog.js";
import { field, select, textInput } from "../ui/fields.js";
import { button, card, empty, header, toast } from "../ui/parts.js";
import { STATUSES, jobsById, runList } from "../ui/runs.js";

export default async function runs(page) {
  const jobs = await jobsById();
  const { status, jobId, bizdate } = page.query;
  const query = { status, jobId, bizdate };
  const none = () =>
    Object.values(query).some(Boolean)
      ? empty("No run matches", "Try fewer filters.")
      : empty("No runs yet", "Loads and jobs show here as they run, and stay for 30 days.");
  const list = runList("runs", query, jobs, none);

  async function retryAll() {
    let [retried, cursor] = [0, null];
    do {
      const done = await post("runs/retry", { ...query, cursor });
      [retried, cursor] = [retried + done.items.length, done.next];
    } while (cursor);
    toast(`${plural(retried, "run")} queued again`);
    list.restart();
  }
  const body = () => h("p", "Every failed run that matches the filters resumes at the step that did not finish.");
  const ask = () => modal({ title: "Retry them all?", body: body(), confirm: "Retry", run: retryAll });
  const retry = button("Retry all", { icon: "retry", needs: "write", hidden: status !== "failed" }, ask);

  function oninput() {
    page.remember({ status: null, jobId: null, bizdate: null, ...query });
    retry.hidden = query.status !== "failed";
    list.restart();
  }
  const names = [...jobs.values()]
    .map(({ id, name }) => [id, name])
    .sort(([, one], [, other]) => one.localeCompare(other));
  const filters = h(
    "div.toolbar.filters",
    { oninput },
    field("Status", select(query, "status", [["", "Any"], ...STATUSES.map((name) => [name, capital(name)])])),
    field("Job", select(query, "jobId", [["", "Any"], ...names])),
    field("Business date", textInput(query, "bizdate", { type: "date", max: "9996-12-31" })),
  );
  return [
    header({ title: "Runs", about: "Every load and job run, the latest first." }, retry),
    card({}, filters, list),
  ];
}

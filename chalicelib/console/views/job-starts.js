// Dialogs that start a job's runs. Each resolves to null if it was dismissed.

import { path, post } from "../lib/api.js";
import { addDays, plural, today } from "../lib/format.js";
import { modal } from "../ui/dialog.js";
import { checkbox, field, group, instantInput, row, textInput } from "../ui/fields.js";
import { valueEditor } from "../ui/lists.js";
import { toast } from "../ui/parts.js";

const dateInput = (object, key, required) => textInput(object, key, { type: "date", max: "9996-12-31", required });

export function runWith(job) {
  const given = {};
  const body = [
    row(
      field("Start at", instantInput(given, "at"), "By default, now."),
      field("Business date", dateInput(given, "bizdate")),
    ),
    job.watch && field("Record", textInput(given, "object"), `The id of a record of ${job.watch.structure}.`),
    group("Input", valueEditor(given, "input"), "Steps read it as {{name}}."),
  ];
  async function run() {
    await post(path`jobs/${job.id}/runs`, given);
    toast(given.at ? "Timer set" : "Started");
  }
  return modal({ title: `Run “${job.name}”`, body, confirm: "Run", run });
}

export function signalField(given) {
  return field("Business date", dateInput(given, "bizdate"), "By default, the job's current one.");
}

export async function sendSignal(id, bizdate) {
  const answer = await post(path`jobs/${id}/trigger`, { bizdate });
  toast(answer.repeated ? `The signal for ${answer.bizdate} had come already` : `Signal sent for ${answer.bizdate}`);
}

export function signal(job) {
  const given = {};
  const run = () => sendSignal(job.id, given.bizdate);
  return modal({ title: `Signal “${job.name}”`, body: signalField(given), confirm: "Send", run });
}

export function backfill(job) {
  const given = { from: addDays(today(), -1), to: addDays(today(), -1) };
  const body = [
    row(field("From", dateInput(given, "from", true)), field("To", dateInput(given, "to", true))),
    job.dependants.length > 0 && checkbox("Also run the jobs that depend on it", given, "downstream"),
  ];
  async function run() {
    const started = await post(path`jobs/${job.id}/backfill`, given);
    toast(`Backfilling ${plural(started.runs, "run")}`);
  }
  return modal({ title: "Run past business dates", body, confirm: "Backfill", run });
}

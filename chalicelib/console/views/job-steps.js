// A job's steps: their editors, and each in words.

import { h } from "../lib/dom.js";
import { text } from "../lib/exact.js";
import { seconds } from "../lib/format.js";
import { checkbox, codeInput, field, group, numberInput, row, select, textInput } from "../ui/fields.js";
import { filterEditor } from "../ui/filter.js";
import { headersGroup, listEditor, valueEditor } from "../ui/lists.js";
import { LOAD_TYPES } from "../ui/runs.js";

export const STEP_NAMES = {
  http: "Call an address",
  queue: "Send to a queue",
  load: "Load a file",
  wait: "Wait",
  check: "Check a record",
  write: "Write an object",
};

const METHODS = ["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD"];

const CONTROLS = {
  http: (step) => [
    row(field("Method", select(step, "method", METHODS)), address(step)),
    headersGroup(step),
    body(step),
  ],
  queue: (step) => [
    row(
      field("Queue", textInput(step, "queue")),
      field("Exchange", textInput(step, "exchange")),
      field("Routing key", textInput(step, "routing")),
    ),
    body(step),
  ],
  load: (step, profiles) => [
    address(step),
    row(
      field("Profile", select(step, "profileId", [["", "None"], ...profiles.map(({ id, name }) => [id, name ?? id])])),
      field("Dictionary code", codeInput(step, "code")),
      field("Dictionary title", textInput(step, "title")),
      field("Load type", select(step, "loadType", LOAD_TYPES)),
    ),
    headersGroup(step),
  ],
  wait: (step) => row(field("Seconds", numberInput(step, "seconds", { required: true }))),
  check(step) {
    const filter = filterEditor(step, "filter");
    filter.addEventListener("input", () => (step.filter ??= {}));
    const own = { placeholder: "The run's own record" };
    return [
      group("Go on only if", filter),
      row(field("Structure", codeInput(step, "structure", own)), field("Object", textInput(step, "object", own))),
    ];
  },
  write: (step) => [
    row(
      field("Structure", codeInput(step, "structure", { required: true })),
      field("Object", textInput(step, "object", { placeholder: "A new one" })),
    ),
    group("Set", valueEditor(step, "set", { fieldsOnly: true })),
    group("Append to lists", valueEditor(step, "append", { fieldsOnly: true })),
  ],
};

function address(step) {
  const element = field("Address", textInput(step, "url", { required: true, placeholder: "https://" }));
  element.classList.add("long");
  return element;
}

function body(step) {
  return [
    group(
      "Body",
      valueEditor(step, "body"),
      "Sent as JSON; by default the run's record or input. Text may hold {{bizdate}}.",
    ),
    checkbox("Send the body as it is, with no templates filled in", step, "literal"),
  ];
}

export function stepsEditor(steps, profiles) {
  // Open runs and stored secrets go by a step's id, so a new step never takes that of a removed one.
  const used = new Set(steps.map(({ id }) => id));
  function make(type, number = 1) {
    const id = `${type}${number}`;
    if (used.has(id)) return make(type, number + 1);
    used.add(id);
    return { id, type, ...(type === "check" && { filter: {} }) };
  }
  const render = (step) =>
    h(
      "fieldset.step.stack",
      { "aria-label": `Step ${step.id}` },
      h("h3", STEP_NAMES[step.type], h("span.muted", ` ${step.id}`)),
      CONTROLS[step.type](step, profiles),
    );
  const adders = Object.fromEntries(Object.entries(STEP_NAMES).map(([type, label]) => [label, () => make(type)]));
  return h("div.step-editor", listEditor(steps, render, adders, { ordered: true, noun: "step" }));
}

export function stepInWords(step) {
  const words = {
    http: () => `${step.method} ${step.url}`,
    queue: () => [step.queue, step.exchange, step.routing].filter(Boolean).join(" / "),
    load: () => step.url,
    wait: () => seconds(step.seconds),
    check: () => text(step.filter),
    write: () => [step.structure, step.object].filter(Boolean).join(" / "),
  };
  return words[step.type]();
}

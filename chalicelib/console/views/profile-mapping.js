// The mapping table: a line for each field, which opens to show its rules.

import { changed, fill, h, newId, refill } from "../lib/dom.js";
import { text } from "../lib/exact.js";
import { modal } from "../ui/dialog.js";
import { select, store } from "../ui/fields.js";
import { renamed } from "../ui/filter.js";
import { actions, button, card, empty, unseen } from "../ui/parts.js";
import { ruleControls, rulesInWords } from "./profile-rules.js";

const TYPES = [
  ["string", "Text"],
  ["integer", "Whole number"],
  ["number", "Number"],
  ["boolean", "Yes or no"],
  ["date", "Date"],
  ["datetime", "Date and time"],
  ["time", "Time"],
  ["object", "JSON object"],
  ["array", "JSON list"],
];
const OF_A_TYPE = ["format", "decimalChar", "groupChar", "bareNumber", "trueValues", "falseValues"];

/** A card with `redraw(columns)`, `mark(rejects)` and `allowDraft()`. `onNames` hears of changes to the fields' names. */
export function mappingTable(profile, onNames, draftAgain) {
  const body = h("div");
  const columns = h("datalist", { id: newId() });
  const faults = new Map();
  let closeRules = null; // Of the one field whose rules are open.

  function add() {
    profile.fields.push({ name: unusedName(profile), type: "string" });
    edited();
    [...body.querySelectorAll("input.mono")].at(-1).select();
  }

  async function confirmDraft() {
    const warning = h("p", "The fields, their rules and the key are replaced by a new draft from the file.");
    await modal({ title: "Draft the fields again?", body: warning, confirm: "Draft again", run: draftAgain });
  }

  function edited() {
    redraw();
    onNames();
    changed(body);
  }

  function redraw(names) {
    if (names)
      fill(
        columns,
        names.map((value) => h("option", { value })),
      );
    faults.clear();
    const heads = ["Key", "Field", "From column", "Type", "Rules", ""].map((name) => h("span", name));
    const none = empty("No fields yet", "Without fields, every column is kept under its own header.");
    refill(body, profile.fields.length ? [h("div.mapping.heads", heads), profile.fields.map(line)] : none);
  }

  function line(field, index) {
    const label = (what) => ({ "aria-label": `${what} of field ${index + 1}` });
    const from = fromInput(field, { ...label("Column"), list: columns.id });
    const name = h("input.mono", { ...label("Name"), required: true, spellcheck: "false", value: field.name });
    name.oninput = () => {
      const isTaken = profile.fields.some((other) => other !== field && other.name === name.value);
      name.setCustomValidity(isTaken ? "Another field has this name." : "");
      if (!isTaken && name.value) rename(profile, field, name.value);
      onNames();
    };
    const type = select(field, "type", TYPES, label("Type"));
    type.addEventListener("input", () => {
      for (const key of OF_A_TYPE) delete field[key];
      onRule();
      if (panel.firstChild) fill(panel, ruleControls(field));
    });
    const key = h("input", { type: "checkbox", ...label("Key"), checked: profile.primaryKey.includes(field.name) });
    key.oninput = () => {
      const others = profile.primaryKey.filter((name) => name !== field.name);
      profile.primaryKey = key.checked ? [...others, field.name] : others;
    };
    const words = h("span", rulesInWords(field));
    const opener = { "aria-expanded": "false", type: "button" };
    const rules = h("button.rules", opener, unseen(`Rules of field ${index + 1}: `), words);
    rules.onclick = () => {
      const wasOpen = Boolean(panel.firstChild);
      closeRules?.();
      if (wasOpen) return;
      showRules(true);
      closeRules = () => showRules(false);
    };
    const drop = button(`Remove field ${index + 1}`, { kind: "quiet", icon: "close", bare: true }, () => {
      profile.fields.splice(index, 1);
      profile.primaryKey = profile.primaryKey.filter((name) => name !== field.name);
      edited();
    });
    function showRules(isOpen) {
      rules.ariaExpanded = isOpen;
      fill(panel, isOpen && ruleControls(field));
    }
    function onRule() {
      fill(words, rulesInWords(field));
      from.show();
    }
    faults.set(field, h("small.fault"));
    const panel = h("div.panel.stack", { oninput: onRule });
    return h("div.mapping", h("label", key), name, from, type, rules, drop, faults.get(field), panel);
  }

  function mark(rejects) {
    for (const [field, element] of faults) {
      const first = rejects.find((reject) => reject.field === field.name);
      fill(element, first && `Row ${first.row}: ${first.message}`);
    }
  }

  const draft = button("Draft again", { kind: "quiet", icon: "retry", disabled: true }, confirmDraft);
  const aside = actions(draft, button("Add field", { kind: "quiet", icon: "plus" }, add));
  redraw();
  const element = card({ title: "Fields", aside }, body, columns);
  return Object.assign(element, { redraw, mark, allowDraft: () => (draft.disabled = false) });
}

/** A header as it is written, or a position as #3. Several columns and constants are set among the rules. */
function fromInput(field, attributes) {
  const input = h("input", { spellcheck: "false", placeholder: "Header, or #3", ...attributes });
  const write = (origin) => (typeof origin === "number" ? `#${origin}` : origin);
  input.oninput = () => store(field, "from", /^#\d+$/.test(input.value) ? Number(input.value.slice(1)) : input.value);
  input.show = () => {
    input.readOnly = field.value != null || Array.isArray(field.from);
    const origins = [field.from ?? field.name].flat();
    input.value = field.value == null ? origins.map(write).join(" + ") : `always ${text(field.value)}`;
  };
  input.show();
  return input;
}

/** The field goes on reading the same column, and whatever names it follows. */
function rename(profile, field, name) {
  const old = field.name;
  const follow = (names) => names.map((each) => (each === old ? name : each));
  if (field.value == null) field.from ??= old;
  field.name = name;
  profile.primaryKey = follow(profile.primaryKey);
  if (profile.filter) profile.filter = renamed(profile.filter, old, name);
  for (const key of profile.foreignKeys) {
    key.fields &&= follow(key.fields);
    if (!key.reference.resource) key.reference.fields &&= follow(key.reference.fields);
  }
}

function unusedName({ fields }, number = fields.length + 1) {
  return fields.some(({ name }) => name === `field${number}`) ? unusedName({ fields }, number + 1) : `field${number}`;
}

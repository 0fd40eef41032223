// What differs between two versions, record by record and cell by cell.

import { all, read, whenReady } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { own } from "../lib/exact.js";
import { capital, count } from "../lib/format.js";
import { field, select } from "../ui/fields.js";
import { MAX_COLUMNS, cell, grid, head, shown } from "../ui/grid.js";
import { paged } from "../ui/live.js";
import { actions, badge, card, empty } from "../ui/parts.js";

const TONES = { added: "good", changed: "warn", removed: "bad" };

export async function diff(page, dictionary, base) {
  const versions = (await all(`${base}/versions`)).map(({ version }) => [String(version), `Version ${version}`]);
  const to = page.query.to ?? String(dictionary.version);
  const choice = { to, from: page.query.from ?? String(to - 1), change: page.query.change };
  const load = (cursor) => whenReady(`${base}/diff`, { ...choice, limit: 100, cursor }).then(read);
  const total = (found) => (choice.change ? found[choice.change] : found.added + found.changed + found.removed);
  const list = paged(load, (changes, found) => render(changes, found, dictionary.schema), { total });
  function oninput() {
    page.remember({ change: null, ...choice });
    list.restart();
  }
  const toolbar = h(
    "div.toolbar.filters",
    { oninput },
    field("From", select(choice, "from", [...versions, ["0", "Nothing"]])),
    field("To", select(choice, "to", versions)),
    field(
      "Show",
      select(choice, "change", [["", "All changes"], ...Object.keys(TONES).map((kind) => [kind, capital(kind)])]),
    ),
  );
  return card({}, toolbar, list);
}

function render(changes, found, schema) {
  const totals = Object.entries(TONES).map(([kind, tone]) =>
    badge(`${count(found[kind])} ${kind}`, found[kind] ? tone : "plain"),
  );
  if (!changes.length) return empty("No such changes", "These two versions do not differ in that way.");
  const fields = fieldsOf(changes, schema);
  const heads = [h("th", { scope: "col" }, "Change"), fields.map((field) => head(field))];
  return [
    h("div.toolbar", actions(totals)),
    grid(
      "Changes",
      heads,
      changes.map((change) => line(change, fields)),
    ),
  ];
}

/** Either version may have fields that the current one lacks. Of a wide table, those that changed are kept. */
function fieldsOf(changes, schema) {
  const present = new Set(changes.flatMap((change) => Object.keys({ ...change.old, ...change.new })));
  const known = schema.fields.filter(({ name }) => present.delete(name));
  const fields = [...known, ...[...present].map((name) => ({ name }))];
  const matters = ({ name }) => changes.some((change) => own(change.key, name) !== undefined || differs(change, name));
  return fields.filter((field, index) => index < MAX_COLUMNS || matters(field));
}

function differs(change, name) {
  const json = (record) => JSON.stringify(own(record, name) ?? null);
  return change.change === "changed" && json(change.old) !== json(change.new);
}

function line(change, fields) {
  function cellOf(field) {
    const [before, after] = [change.old, change.new].map((record) => shown(own(record, field.name)));
    if (!differs(change, field.name)) return cell(field, change.new ? after : before);
    return cell(field, [before && h("del", before), " ", after && h("ins", after)]);
  }
  const tone = TONES[change.change];
  return h("tr", { class: change.change }, h("td", badge(capital(change.change), tone)), fields.map(cellOf));
}

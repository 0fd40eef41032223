// Tables of users' records.

import { h } from "../lib/dom.js";
import { own, text } from "../lib/exact.js";

export const MAX_COLUMNS = 50; // A thousand columns would be 100,000 cells a page.
const MAX_TEXT = 2000;

const isNumeric = ({ type }) => type === "integer" || type === "number";

export function grid(label, heads, rows) {
  const table = h("table.grid", h("thead", h("tr", heads)), h("tbody", rows));
  return h("div.scroll.tall", { tabindex: 0, role: "region", "aria-label": label }, table);
}

export function head(field, content = field.name, attributes) {
  const title = [field.title, field.type, field.description].filter(Boolean).join(" · ");
  return h("th", { scope: "col", class: isNumeric(field) && "numeric", title, ...attributes }, content);
}

export function cell(field, content, tone) {
  return h("td", { class: [isNumeric(field) && "numeric", tone] }, h("div", content));
}

export function shown(value) {
  const whole = text(value);
  return whole.length > MAX_TEXT ? `${whole.slice(0, MAX_TEXT)}…` : whole;
}

export function recordRow(fields, record) {
  return h(
    "tr",
    fields.map((field) => cell(field, shown(own(record, field.name)))),
  );
}

// A dictionary's records, a page at a time. The server searches and sorts, so size makes no difference here.

import { get, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { copy, parse } from "../lib/exact.js";
import { download } from "../lib/files.js";
import { modal } from "../ui/dialog.js";
import { field, select, toggle } from "../ui/fields.js";
import { filterEditor } from "../ui/filter.js";
import { MAX_COLUMNS, grid, head, recordRow } from "../ui/grid.js";
import { icon } from "../ui/icons.js";
import { paged, searchBox } from "../ui/live.js";
import { actions, button, card, empty, linkButton, notice } from "../ui/parts.js";

const FORMATS = [
  ["xlsx", "Excel"],
  ["csv", "CSV"],
  ["jsonl", "JSON Lines"],
  ["parquet", "Parquet"],
  ["zip", "Data Package (zip)"],
];

export async function records(page, dictionary, base) {
  const isOld = page.query.version && page.query.version !== String(dictionary.version);
  const { schema, rows, version } = isOld ? await get(`${base}/versions/${Number(page.query.version)}`) : dictionary;
  const names = schema.fields.map(({ name }) => name);
  const [sort, filter, picked] = ["sort", "filter", "columns"].map(
    (key) => () => page.query[key] && parse(page.query[key]),
  );
  const columns = () => picked()?.filter((name) => names.includes(name)) ?? names.slice(0, MAX_COLUMNS);
  const isNarrowed = () => Boolean(page.query.search || page.query.filter);

  function choice() {
    const orderBy = sort() ? [sort().join(" ")] : [];
    return { version, search: page.query.search || null, filter: filter(), orderBy };
  }

  function change(key, value) {
    page.remember({ [key]: typeof value === "object" && value ? JSON.stringify(value) : value });
    label();
    return list.restart();
  }

  function sortable(field) {
    const way = sort()?.[0] === field.name && sort()[1];
    const next = way === "desc" ? null : [field.name, way ? "desc" : "asc"];
    const content = [
      schema.primaryKey.includes(field.name) && icon("key"),
      field.name,
      way && icon(way === "asc" ? "up" : "down"),
    ];
    const control = h("button", { type: "button", onclick: () => change("sort", next) }, content);
    return head(field, control, { "aria-sort": way && `${way}ending` });
  }

  function render(items) {
    if (!items.length) return empty(isNarrowed() ? "No record matches" : "This version has no records");
    const fields = schema.fields.filter(({ name }) => columns().includes(name));
    return grid(
      "Records",
      fields.map(sortable),
      items.map((record) => recordRow(fields, record)),
    );
  }

  async function editFilter() {
    const edited = copy({ filter: filter() });
    const check = () => post(`${base}/query`, { version, filter: edited.filter, limit: 1 });
    const body = filterEditor(edited, "filter", names);
    if (await modal({ title: "Show records where", body, confirm: "Apply", run: check }))
      change("filter", edited.filter);
  }

  async function editColumns() {
    const chosen = await chooseColumns(names, columns());
    if (chosen) change("columns", chosen.length === names.length && names.length <= MAX_COLUMNS ? null : chosen);
  }

  function exportRecords() {
    const options = { format: FORMATS[0][0] };
    const { filter, columns } = page.query;
    const query = () => ({
      ...choice(),
      ...options,
      filter,
      columns,
      orderBy: sort() && JSON.stringify(choice().orderBy),
    });
    const what = `${isNarrowed() ? "The matching records" : "Every record"}, with ${columns ? "the chosen" : "all"} columns.`;
    const body = field("Format", select(options, "format", FORMATS), what);
    return modal({ title: "Export", body, confirm: "Download", run: () => download(`${base}/export`, query()) });
  }

  const filterButton = button("Filter", { icon: "filter" }, editFilter);
  const columnsButton = button("Columns", { icon: "columns" }, editColumns);
  function label() {
    const { length } = columns();
    fill(filterButton, icon("filter"), filter() ? "Filter: on" : "Filter");
    fill(columnsButton, icon("columns"), length < names.length ? `Columns: ${length} of ${names.length}` : "Columns");
  }

  const load = (cursor) => post(`${base}/query`, { ...choice(), columns: columns(), limit: 100, cursor });
  const list = paged(load, render, { total: () => (isNarrowed() ? null : rows) });
  const toolbar = h(
    "div.toolbar",
    searchBox("Search records", page.query.search ?? "", (search) => change("search", search)),
    actions(filterButton, columnsButton, button("Export", { icon: "download" }, exportRecords)),
  );
  label();
  return [
    isOld &&
      notice("busy", `This is version ${version}, not the current one.`, linkButton("Show the current one", base)),
    card({}, toolbar, list),
  ];
}

function chooseColumns(names, current) {
  const chosen = new Set(current);
  const boxes = h("div.choices");
  const flip = (name) => (isOn) => (isOn ? chosen.add(name) : chosen.delete(name));
  const draw = () =>
    fill(
      boxes,
      names.map((name) => toggle(name, chosen.has(name), flip(name))),
    );
  const setAll = (label, isOn) =>
    button(label, { kind: "chip" }, () => {
      for (const name of names) flip(name)(isOn);
      draw();
    });
  function run() {
    if (!chosen.size) throw new Error("Choose at least one column.");
    return names.filter((name) => chosen.has(name));
  }
  const body = [actions(setAll("All", true), setAll("None", false)), draw()];
  return modal({ title: "Columns", body, confirm: "Apply", run });
}

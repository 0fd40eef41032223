// Laying out a graph from left to right: each node stands one column after its last upstream.

import { h } from "../lib/dom.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [188, 68, 56, 28];

/** A node is `{id, after, isDone, element}`. */
export function drawing(nodes) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const upstreams = (node) => node.after.map((id) => byId.get(id)).filter(Boolean);
  const places = new Map();
  const taken = new Set();
  let floor = 0;

  function place(node) {
    if (places.has(node)) return places.get(node);
    const before = upstreams(node).map(place);
    const column = Math.max(-1, ...before.map(({ column }) => column)) + 1;
    let row = before.length ? Math.min(...before.map(({ row }) => row)) : floor;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    floor = Math.max(floor, row + 1);
    places.set(node, { column, row, x: column * (WIDTH + ACROSS), y: row * (HEIGHT + DOWN) });
    return places.get(node);
  }

  // One family at a time, so that unrelated jobs never share a row.
  const seen = new Set();
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    place(node);
    [...nodes.filter((other) => other.after.includes(node.id)), ...upstreams(node)].forEach(visit);
  }
  nodes.forEach(visit);

  const edges = nodes.flatMap((node) =>
    upstreams(node).map((from) =>
      h("path", { d: edge(places.get(from), places.get(node)), class: from.isDone && "done" }),
    ),
  );
  for (const [{ element }, { x, y }] of places)
    Object.assign(element.style, pixels({ left: x, top: y, width: WIDTH, height: HEIGHT }));
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + WIDTH;
  const style = pixels({ width, height: floor * (HEIGHT + DOWN) - DOWN });
  const boxes = [...places.keys()].map(({ element }) => element);
  return h("div.scroll.padded", h("div.graph", { style }, h("svg", { "aria-hidden": "true" }, edges), boxes));
}

const pixels = (lengths) => Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));

/** An edge that skips a column runs between the rows, clear of the nodes there. */
function edge(from, to) {
  const bend = (x, y, endY) => `C${x + ACROSS / 2} ${y} ${x + ACROSS / 2} ${endY} ${x + ACROSS} ${endY}`;
  const [x, y, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
  const lane = from.y + HEIGHT + DOWN / 2;
  const way =
    to.column - from.column > 1
      ? `${bend(x, y, lane)}H${to.x - ACROSS}${bend(to.x - ACROSS, lane, endY)}`
      : bend(x, y, endY);
  return `M${x} ${y}${way}m-6 -4l6 4l-6 4`;
}

// Calls to the public API. Paths are relative to the page.

import { parse } from "./exact.js";
import { session } from "./session.js";

const AT_ONCE = 6;

/** A path with its values percent-encoded: path`jobs/${id}`. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function withQuery(address, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return given.size ? `${address}?${given}` : address;
}

/** The response, if it is not a refusal. An error has the API's `title` and `status`. */
export async function send(method, address, { body, key = session.key } = {}) {
  const headers = { Authorization: `Bearer ${key}` };
  if (body !== undefined && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(address, { method, headers, body }).catch(() => {
    throw Object.assign(new Error("Check your connection, and that Almanac is running."), { title: "No answer" });
  });
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) location.reload(); // The key was revoked: sign in again.
  const problem = await response.json().catch(() => ({}));
  const message = problem["invalid params"] ?? problem.message ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { title: problem.title, status: response.status });
}

export const read = async (response) => (response.status === 204 ? null : parse(await response.text()));

export const get = (address, query, options) => send("GET", withQuery(address, query), options).then(read);
export const post = (address, body = {}) => send("POST", address, { body }).then(read);
export const put = (address, body) => send("PUT", address, { body }).then(read);
export const patch = (address, body) => send("PATCH", address, { body }).then(read);
export const remove = (address) => send("DELETE", address).then(read);

/** Every item of a list. */
export async function all(address, query) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(address, { limit: 1000, ...query, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** The results of `call` for each item, a few calls at a time. */
export async function each(items, call) {
  const results = [];
  const queue = items.entries();
  const work = async () => {
    for (const [index, item] of queue) results[index] = await call(item);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return results;
}

/** A GET that may answer 202 with a run, and is to be repeated until that has ended. */
export async function whenReady(address, query) {
  for (let wait = 300; ; wait = Math.min(wait * 1.5, 2000)) {
    const response = await send("GET", withQuery(address, query));
    if (response.status !== 202) return response;
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

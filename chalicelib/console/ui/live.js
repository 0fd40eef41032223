// Parts of a view that fetch their own data, with loading and error states.

import { debounce, fill, h, refill } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { actions, button, empty, failure, loading, muted, notice } from "./parts.js";

const SHOWN_AT_ONCE = 100;

/**
 * An element that shows `render(await load())`, and has `refresh()`. `every(data)` gives the milliseconds until it
 * loads again, or nothing. It rests while the tab is hidden or a dialog is open, and ends with its view.
 */
export function live(load, render, every) {
  const element = h("div.live", loading());
  let latest = 0;
  let timer, shown, pause, warning;

  async function update(isPoll) {
    const ticket = ++latest;
    clearTimeout(timer);
    if (!isPoll) element.ariaBusy = "true";
    try {
      const data = await load();
      if (ticket !== latest) return;
      warning?.remove();
      const state = JSON.stringify(data);
      if (state !== shown || !isPoll) refill(element, render(data));
      [shown, pause] = [state, every?.(data)];
    } catch (error) {
      if (ticket !== latest) return;
      warning?.remove();
      if (isPoll) {
        warning = notice("warn", `This may be out of date. ${error.message}`);
        element.prepend(warning);
      } else {
        pause = null;
        fill(element, failure(error, element.refresh));
      }
    }
    element.ariaBusy = null;
    if (pause) timer = setTimeout(poll, pause);
  }

  function poll() {
    if (!element.isConnected) return;
    if (document.hidden || document.querySelector("dialog[open]")) timer = setTimeout(poll, 500);
    else update(true);
  }

  element.refresh = () => update(false);
  element.ready = element.refresh();
  return element;
}

/** A live list with Previous and Next. `load(cursor)` gives a page, and `restart()` goes back to the first. */
export function paged(load, render, { every, total } = {}) {
  let trail = [{ cursor: null, before: 0 }];

  async function loadPage() {
    const place = trail.at(-1);
    let page = await load(place.cursor);
    // A filtered list may answer with nothing yet, and a cursor.
    for (let tries = 0; !page.items.length && page.next && tries < 5; tries++) page = await load(page.next);
    return { page, place, earlier: trail.slice(0, -1) };
  }

  function show({ page, place, earlier }) {
    const turn = (to) => async () => {
      trail = to;
      await element.refresh();
      if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
    };
    const end = place.before + page.items.length;
    const whole = total?.(page);
    const span = `${count(place.before + 1)}–${count(end)}${whole == null ? "" : ` of ${count(whole)}`}`;
    const onward = [...earlier, place, { cursor: page.next, before: end }];
    const pager = h(
      "footer.pager",
      muted(page.items.length ? span : ""),
      actions(
        button("Previous", { disabled: !earlier.length }, turn(earlier)),
        button("Next", { disabled: !page.next }, turn(onward)),
      ),
    );
    if (!page.items.length && page.next) return [empty("Nothing yet", "Next looks further back."), pager];
    return [render(page.items, page), (page.next || earlier.length > 0) && pager];
  }

  const element = live(loadPage, show, every && (({ page }) => every(page.items)));
  element.restart = () => {
    trail = trail.slice(0, 1);
    return element.refresh();
  };
  return element;
}

export function searchBox(label, value, onSearch) {
  const input = h("input.search", { type: "search", placeholder: label, "aria-label": label, maxlength: 200, value });
  input.oninput = debounce(() => input.isConnected && onSearch(input.value.trim()), 200);
  return input;
}

/** A search box over a list that is all here. `words(item)` are the texts to search; `redraw(items)` changes the list. */
export function searchable(page, label, items, words, render) {
  const list = h("div");
  let limit = SHOWN_AT_ONCE;

  function redraw(fresh = items) {
    items = fresh;
    const needle = (page.query.search ?? "").toLowerCase();
    const found = items.filter((item) => words(item).some((word) => word?.toLowerCase().includes(needle)));
    const more = button("Show more", {}, () => {
      limit += SHOWN_AT_ONCE;
      redraw();
    });
    refill(
      list,
      found.length ? render(found.slice(0, limit)) : empty("Nothing matches", "Try fewer letters."),
      found.length > limit && h("footer.pager", muted(`${count(limit)} of ${count(found.length)}`), more),
    );
  }

  const box = searchBox(label, page.query.search ?? "", (search) => {
    page.remember({ search });
    redraw();
  });
  redraw();
  return Object.assign(h("section.card", h("div.toolbar", box), list), { redraw });
}

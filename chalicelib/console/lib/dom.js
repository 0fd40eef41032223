// Making elements. A string is always text: nothing in the console parses HTML.

const SVG_TAGS = new Set(["svg", "path"]);

/** h("a.button.quiet", {href}, ...children). The attributes are optional; children may be nested lists or absent. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const { class: more, style, value, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  for (const name of [...classes, more].flat()) if (name) element.classList.add(name);
  for (const [name, given] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), given);
    else if (given !== false && given != null) element.setAttribute(name, given === true ? "" : given);
  }
  Object.assign(element.style, style); // The policy forbids the attribute, but not the object.
  fill(element, children);
  if (value !== undefined) element.value = value; // After a select has its options.
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** Like `fill`, but the keyboard's focus and the tables' scrolling pass to their successors. */
export function refill(element, ...children) {
  const name = (control) => control.href ?? control.ariaLabel ?? control.textContent;
  const twins = (control) => [...element.querySelectorAll(control.tagName)].filter((c) => name(c) === name(control));
  const focused = document.activeElement;
  const place = element.contains(focused) ? twins(focused).indexOf(focused) : -1;
  const scrolled = [...element.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  fill(element, children);
  element.querySelectorAll(".scroll").forEach((box, index) => scrolled[index] && (box.scrollLeft = scrolled[index]));
  if (place < 0) return;
  const heir = twins(focused)[place];
  if (!heir || heir.disabled) element.tabIndex = -1;
  (heir && !heir.disabled ? heir : element).focus({ preventScroll: true });
}

/** Tell the form around `element` that something changed without typing. */
export function changed(element) {
  element.dispatchEvent(new Event("input", { bubbles: true }));
}

export function debounce(work, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

let ids = 0;
export const newId = () => `id${++ids}`;

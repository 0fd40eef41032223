// JSON whose numbers keep their digits. One that a float would not print back as written stays raw JSON.

export function parse(json) {
  return JSON.parse(json, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}

export const copy = (value) => parse(JSON.stringify(value));

export const isNumber = (value) => typeof value === "number" || JSON.isRawJSON(value);

export const isObject = (value) => typeof value === "object" && !!value && !Array.isArray(value) && !isNumber(value);

/** Any value as it is shown. Null is empty. */
export function text(value) {
  if (value == null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The number that someone typed, or undefined. */
export function toNumber(typed) {
  const digits = typed
    .trim()
    .replace(/^(-?)0*(?=\d)/, "$1")
    .replace(/^(-?)\./, "$10.");
  return /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/.test(digits) ? parse(digits) : undefined;
}

/** A record's field, even one named `constructor`. */
export const own = (record, name) => (record && Object.hasOwn(record, name) ? record[name] : undefined);

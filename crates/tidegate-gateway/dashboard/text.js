"use strict";
// The gateway joins this folder's scripts into one, this one first.
// Elements are only ever made here, and text only ever becomes a text node, so no name can be read as markup.

const SVG_TAGS = new Set(["svg", "path", "line"]);

/** `el("p.note", {title}, "text", child)`. Children may be nested in lists; null and false are left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) setAttributes(node, Object.entries(child));
    else if (child !== null && child !== undefined && child !== false) node.append(child);
  }
  return node;
}

function setAttributes(node, attributes) {
  for (const [name, value] of attributes) {
    // The page's policy allows a style to be set only this way.
    if (name === "style") node.style.cssText = value;
    else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
}

/** Makes `shown` like `wanted` with the least change, which keeps the focus, a selection and what was typed. */
function morph(shown, wanted) {
  if (shown.nodeName !== wanted.nodeName) return shown.replaceWith(wanted);
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  setAttributes(shown, wanted.getAttributeNames().map((name) => [name, wanted.getAttribute(name)]));
  const [old, fresh] = [[...shown.childNodes], [...wanted.childNodes]];
  fresh.forEach((child, at) => (old[at] ? morph(old[at], child) : shown.append(child)));
  old.slice(fresh.length).forEach((child) => child.remove());
}

/** Someone else's text. It cannot turn the direction of what stands around it. */
const named = (text) => el("bdi", text);
/** One of the gateway's sentences, which mark names with backticks. */
const prose = (text) => text.split("`").map((part, at) => (at % 2 ? el("b", named(part)) : part));

const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const most = (items, figure) => items.reduce((highest, item) => Math.max(highest, figure(item)), 0);
const amount = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 100 ? 1 : 0 });
const count = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100 + 1e-9)}%`);
const width = (share) => `width: ${(Math.min(share, 1) * 100).toFixed(2)}%`;

function duration(ms) {
  if (ms < 1000) return `${Math.ceil(ms)} ms`;
  if (ms < 10_000) return `${Math.round(ms / 100) / 10} s`;
  const seconds = Math.ceil(ms / 1000);
  const units = [[86_400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const at = units.findIndex(([size]) => seconds >= size);
  const [[size, unit], [smaller, smallerUnit] = []] = units.slice(at);
  const rest = Math.floor((seconds % size) / smaller);
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${smallerUnit}` : ""}`;
}

/** Buttons of which one is pressed. `main.js` stores the choice under `setting`. */
function choices(setting, label, options, chosen) {
  const button = ([value, text]) =>
    el("button", { "data-setting": setting, "data-value": value, "aria-pressed": value === chosen }, text);
  return el(".choices", { role: "group", "aria-label": label }, options.map(button));
}

function table(headings, rows) {
  return el("table",
    el("thead", el("tr", headings.map((heading) => el("th", heading)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))))));
}

"use strict";
// Makes elements, and words numbers and times. The gateway joins this folder's scripts into one, this one first.
// Elements are only ever made here, and text only ever becomes a text node, so no name can be read as markup.

const SVG_TAGS = new Set(["svg", "path", "line", "rect"]);
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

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
const prose = (text) => text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? el("b", named(part)) : named(part)));

const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const most = (items, figure) => items.reduce((highest, item) => Math.max(highest, figure(item)), 0);
const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const amount = (number) => NUMBER.format(number < 100 ? number : Math.round(number));
const count = (number, noun) => `${amount(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100 + 1e-9)}%`);
const clamp = (number, least, greatest) => Math.min(Math.max(number, least), greatest);
const cssShare = (share) => `${(clamp(share, 0, 1) * 100).toFixed(2)}%`;
const width = (share) => `width: ${cssShare(share)}`;
const upToSeconds = (ms) => Math.ceil(ms / 1000) * 1000;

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

/** How long something lasted, with no seconds once they no longer matter. */
const lasting = (ms) => duration(ms < 10 * MINUTE ? Math.max(Math.round(ms / 1000), 1) * 1000 : Math.round(ms / MINUTE) * MINUTE);
/** A length to the nearest unit, as in "7 h". */
const roughly = (ms) => (ms < MINUTE ? "a moment" : ms < HOUR ? `${Math.round(ms / MINUTE)} min` : `${Math.round(ms / HOUR)} h`);

const CLOCK = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const WEEKDAY = new Intl.DateTimeFormat("en", { weekday: "short" });
const midnight = (ms) => new Date(ms).setHours(0, 0, 0, 0);
const dayName = (ms) => `${WEEKDAY.format(ms)} ${new Date(ms).getDate()}`;

/** A moment in the browser's time zone, as in "Yesterday 23:10". */
function moment(ms, now) {
  const daysAgo = Math.round((midnight(now) - midnight(ms)) / DAY);
  return `${["Today", "Yesterday"][daysAgo] ?? `${dayName(ms)},`} ${CLOCK.format(ms)}`;
}


// Draws charts. A `period` is the time that one covers, as `from` and `to`.
// A point of a pool has `at`, `taken`, the part of that from `outside`, the `ceiling` of market reads, and the `limit`.

const CHART = { width: 1000, height: 100, headroom: 1.04 };

const shareOf = (period, at) => (at - period.from) / (period.to - period.from);
const xOf = (period, at) => (shareOf(period, at) * CHART.width).toFixed(1);
const yOf = (share) => (CHART.height * (1 - share)).toFixed(1);

const canvas = (kind, ...shapes) =>
  el(`svg.${kind}`, { viewBox: `0 0 ${CHART.width} ${CHART.height}`, preserveAspectRatio: "none", "aria-hidden": true }, shapes);

/** The area between two outlines, each a list of "x y". */
const band = (kind, low, high) => el(`path.band.${kind}`, { d: `M${[...high, ...low.toReversed()].join("L")}Z` });

/** How far across a chart the pointer or the keyboard's cursor is, from 0 up to 1. Null if it is elsewhere. */
const cursorOn = (key) => (view.cursor?.key === key ? clamp(view.cursor.share, 0, 0.99999) : null);

/** The frame that takes the pointer and the arrow keys. `reading` is what a screen reader says of the cursor's place. */
function plot({ key, label, steps, reading, cursor }, ...children) {
  const slider = {
    tabindex: 0, role: "slider", "aria-label": label, "aria-valuetext": reading,
    "aria-valuemin": 0, "aria-valuemax": steps - 1, "aria-valuenow": cursor === null ? steps - 1 : Math.floor(cursor * steps),
  };
  return el(".plot", slider, { "data-chart": key, "data-steps": steps }, children,
    cursor !== null && el("i.cursor", { style: `left: ${cssShare(cursor)}` }));
}

/** A pool's use, as a share of the limit that it had at each time. */
function poolShapes(points, period) {
  const top = Math.max(most(points, (point) => point.taken / point.limit), 1) * CHART.headroom;
  const trace = (figure) => points.map((point) => `${xOf(period, point.at)} ${yOf(figure(point) / point.limit / top)}`);
  const level = (kind, share) => el(`line.${kind}`, { x1: 0, x2: CHART.width, y1: yOf(share / top), y2: yOf(share / top) });
  const [outside, taken] = [trace((point) => point.outside), trace((point) => point.taken)];
  return [
    [0.25, 0.5, 0.75].map((share) => level("grid", share)),
    band("reserve", trace((point) => point.ceiling), trace((point) => point.limit)),
    band("outside", trace(() => 0), outside),
    band("own", outside, taken),
    level("limit", 1),
    el("path.line.own", { d: `M${taken.join("L")}` }),
  ];
}

/** Series stacked on each other. Each is a colour's class and a value for each step, and `top` is the highest sum. */
function stackedShapes(series, top) {
  const outline = (values) => values.flatMap((value, step) =>
    [step, step + 1].map((edge) => `${((edge / values.length) * CHART.width).toFixed(1)} ${yOf(value / top)}`));
  let below = series[0][1].map(() => 0);
  return series.map(([colour, values]) => {
    const low = below;
    below = low.map((value, step) => value + values[step]);
    return band(`solid.${colour}`, outline(low), outline(below));
  });
}

function poolLegend(point) {
  const figure = (kind, label, value) => el("span", el(`i.key.${kind}`), `${label} `, el("b", amount(value)));
  return el(".legend",
    figure("own", "Bots", point.taken - point.outside),
    figure("outside", "Outside", point.outside),
    figure("reserve", "Reserve", Math.floor(point.limit - point.ceiling)));
}

/** Round local times to label: midnights over a week, and every few hours over a day. */
function ticks(period) {
  const isWeek = period.to - period.from > 2 * DAY;
  const hours = isWeek ? 24 : PHONE.matches ? 6 : 3;
  const found = [];
  for (let hour = 0, at = 0; at < period.to; hour += hours) {
    at = new Date(period.from).setHours(hour, 0, 0, 0);
    const label = hour % 24 ? CLOCK.format(at) : isWeek && PHONE.matches ? WEEKDAY.format(at) : dayName(at);
    if (at > period.from && at < period.to) found.push({ at, label });
  }
  return found;
}

const tickLines = (period) =>
  ticks(period).map(({ at }) => el("line.grid", { x1: xOf(period, at), x2: xOf(period, at), y1: 0, y2: CHART.height }));

function timeAxis(period) {
  const label = ({ at, label }) => el("span", { style: `left: ${cssShare(shareOf(period, at))}` }, label);
  return el(".axis.ticks", ticks(period).filter(({ at }) => Math.abs(shareOf(period, at) - 0.5) < 0.48).map(label));
}


// One pool's use over time, against its limit.

const CHART = { width: 1000, height: 100, headroom: 1.06 };

const chartKey = (venue, pool, scope) => JSON.stringify([venue, pool, scope]);
const fullness = (pool) => (pool.used + pool.held) / pool.limit;

function poolCard(pool, key, view) {
  const from = view.now - view.range;
  const all = view.charts.get(key) ?? [];
  // One point from before the left edge lets the line start at that edge.
  const points = all.slice(Math.max(all.findLastIndex((point) => point.at <= from), 0));
  const latest = { at: view.now, taken: pool.used + pool.held, outside: pool.outside, ceiling: pool.ceilings.market, limit: pool.limit };
  points.push(latest);
  const pointedAt = view.pointer?.key === key ? from + view.pointer.share * view.range : null;
  const read = pointedAt === null ? latest : (points.findLast((point) => point.at <= pointedAt) ?? points[0]);

  const per = pool.period_ms === null || pool.shape === "bucket" ? "" : ` per ${duration(pool.period_ms)}`;
  const state =
    read !== latest ? `${duration(view.now - read.at)} ago`
    : pool.paused_for_ms !== null ? el("b.bad", `paused for ${duration(pool.paused_for_ms)}`)
    : pool.resets_in_ms !== null ? `resets in ${duration(Math.ceil(pool.resets_in_ms / 1000) * 1000)}`
    : pool.shape;
  const figure = (kind, label, value) => el("span", el(`i.key.${kind}`), `${label} `, el("b", amount(value)));
  return el("article.card.pool",
    el("header",
      el("div", el("h3", named(pool.name)), el("p.quiet", named(pool.scope))),
      el(".reading", el("strong", percent(read.taken / read.limit)), el("p.quiet", state))),
    el(".plot", { "data-chart": key },
      el("span.limit", `limit ${amount(pool.limit)}${per}${pool.configured_limit > 0 && pool.configured_limit !== pool.limit ? ", learned" : ""}`),
      plot(points, from, view.range, read === latest ? null : read)),
    el(".axis", el("span", `${duration(view.range)} ago`), el("span", "now")),
    el(".legend",
      figure("own", "Bots", read.taken - read.outside),
      figure("outside", "Outside", read.outside),
      figure("reserve", "Reserve", Math.floor(read.limit - read.ceiling))));
}

function plot(points, from, range, marked) {
  const top = most(points, (point) => Math.max(point.limit, point.taken)) * CHART.headroom;
  const x = (point) => (((point.at - from) / range) * CHART.width).toFixed(1);
  const y = (value) => (CHART.height * (1 - value / top)).toFixed(1);
  const trace = (figure) => points.map((point) => `${x(point)} ${y(figure(point))}`);
  const line = (kind, figure) => el(`path.line.${kind}`, { d: `M${trace(figure).join("L")}` });
  const band = (kind, low, high) => el(`path.band.${kind}`, { d: `M${[...trace(high), ...trace(low).reverse()].join("L")}Z` });
  const level = (kind, value) => el(`line.${kind}`, { x1: 0, x2: CHART.width, y1: y(value), y2: y(value) });
  const { taken, limit } = points.at(-1);
  const label = `${amount(taken)} of ${amount(limit)} in use; at most ${amount(most(points, (point) => point.taken))} lately`;
  return el("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    [0.25, 0.5, 0.75].map((share) => level("grid", limit * share)),
    band("reserve", (point) => point.ceiling, (point) => point.limit),
    band("outside", () => 0, (point) => point.outside),
    band("own", (point) => point.outside, (point) => point.taken),
    level("limit", limit),
    line("own", (point) => point.taken),
    marked && el("line.marker", { x1: x(marked), x2: x(marked), y1: 0, y2: CHART.height }));
}


// Asks the gateway every second, and draws the page.

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const RANGES = [["60000", "1 min"], ["300000", "5 min"], ["900000", "15 min"]];
const MOST_BANNERS = 6;

const view = {
  status: null,
  /** When that arrived, by the browser's clock and by the gateway's. */
  heardAt: null,
  now: 0,
  charts: new Map(),
  /** Null while the gateway answers; else "gone", "token", or its words of refusal. */
  problem: null,
  settings: new Map(),
  pointer: null,
  get range() {
    // Until one is chosen, the shortest that shows all there is.
    const known = most([...this.charts.values()], (points) => this.now - (points[0]?.at ?? this.now));
    return Number(this.settings.get("range") ?? RANGES[known > RANGES[0][0] * 2 ? 1 : 0][0]);
  },
};

async function ask(path) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(path, { headers: token ? { "Tidegate-Token": token } : {}, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return reply.json();
}

async function refresh() {
  try {
    const status = await ask("status");
    if (!status.venues) {
      view.problem = status.error.includes("Tidegate-Token") ? "token" : status.error;
      return;
    }
    // A gateway that was gone may have restarted, and its time with it.
    const since = view.problem ? 0 : most([...view.charts.values()], (points) => (points.at(-1)?.at ?? -1) + 1);
    const history = await ask(`_/live/${since}`);
    Object.assign(view, { status, heardAt: new Date(), now: history.now_ms, problem: null, charts: extended(history, since) });
  } catch {
    view.problem = "gone";
  }
}

function extended(history, since) {
  const isKept = (point) => point.at < since && point.at <= history.now_ms && point.at > history.now_ms - RANGES.at(-1)[0];
  return new Map(history.charts.map((chart) => {
    const key = chartKey(chart.venue, chart.pool, chart.scope);
    const fresh = chart.points.map(([at, [taken, outside, ceiling, limit]]) => ({ at, taken, outside, ceiling, limit }));
    return [key, (view.charts.get(key) ?? []).filter(isKept).concat(fresh)];
  }));
}

function problemBanner() {
  const age = view.heardAt ? ` What follows is from ${view.heardAt.toLocaleTimeString()}.` : "";
  return view.problem === "gone"
    ? ["bad", "No answer", `The gateway has stopped or cannot be reached. Trying again every second.${age}`]
    : ["bad", "Refused", named(view.problem)];
}

function draw() {
  const { status, problem } = view;
  const needsToken = problem === "token";
  const venues = status?.venues.filter(isInUse) ?? [];
  const banners = needsToken ? [] : problem ? [problemBanner()] : status ? troubles(status) : [];
  const calm = needsToken ? ["info", "Locked"] : !status ? ["info", "Connecting"] : ["good", venues.length ? "All clear" : "Ready"];
  const [tone, headline] = banners[0] ?? calm;
  document.title = tone === "bad" || tone === "warn" ? `${headline} · Tidegate` : "Tidegate";
  morph(document.getElementById("page"), el("div", { id: "page" },
    el("header.top",
      el("img", { src: "_/icon.svg", alt: "" }),
      el("h1", "Tidegate"),
      el(`span.pill.${tone}`, { role: "status" }, headline),
      venues.length > 0 && choices("range", "Time shown", RANGES, String(view.range))),
    el(".banners", some(banners, MOST_BANNERS, "banners", view, (shown) => shown.map(banner))),
    needsToken ? tokenForm(sessionStorage.getItem("token") !== null) : status && el(problem ? "main.stale" : "main",
      venues.length ? [tiles(status, venues), venues.map((venue) => venueSection(venue, view))] : welcome(status)),
    status && el("footer.quiet",
      el("span", `Tidegate ${status.version} · `, named(status.store)),
      el("span", el("a", { href: "status" }, "JSON"), " · ", el("a", { href: "metrics" }, "Metrics")))));
}

async function poll() {
  const began = performance.now();
  try {
    if (!document.hidden || !view.status) await refresh();
    draw();
  } finally {
    // A very large status is asked for less often.
    setTimeout(poll, Math.max(POLL_MS, view.problem ? 0 : (performance.now() - began) * 2));
  }
}

addEventListener("click", (event) => {
  const { setting, value } = event.target.closest("[data-setting]")?.dataset ?? {};
  if (setting) view.settings.set(setting, value);
  draw();
});

addEventListener("pointermove", (event) => {
  const chart = event.target.closest?.("[data-chart]");
  if (!chart && !view.pointer) return;
  const box = chart?.getBoundingClientRect();
  view.pointer = chart ? { key: chart.dataset.chart, share: (event.clientX - box.left) / box.width } : null;
  draw();
});

addEventListener("submit", (event) => {
  event.preventDefault();
  // Anything else could not be sent in a header, and is no part of a token.
  sessionStorage.setItem("token", event.target.elements.token.value.replace(/[^!-~]/g, ""));
});

draw();
poll();

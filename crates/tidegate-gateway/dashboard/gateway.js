
// Asks the gateway for its figures, and keeps them in `view`.

const TIMEOUT_MS = 10_000;
const LIVE_KEPT_MS = 15 * MINUTE;
/** The store's history is written about twice a minute, and a long range is far larger than the status. */
const HISTORY_EVERY_MS = MINUTE;
const HISTORY_RETRY_MS = 5000;

const storedToken = () => sessionStorage.getItem("token");

function ask(path) {
  const headers = storedToken() ? { "Tidegate-Token": storedToken() } : {};
  return fetch(path, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
}

const askJson = async (path) => (await ask(path)).json();

/** `withCharts` is false while no live chart can be seen. */
async function loadStatus(withCharts) {
  const token = storedToken();
  try {
    const status = await askJson("status");
    if (status.venues) {
      if (withCharts) await loadCharts();
      else view.chartsSince = 0;
      Object.assign(view, { status, events: status.events.map(parseEvent), receivedAt: Date.now(), failure: null, wrongTokens: 0 });
    } else if (!status.error.includes("Tidegate-Token")) {
      view.failure = { kind: "refused", text: status.error };
    } else if (token === storedToken()) {
      if (token !== null) view.wrongTokens += 1;
      sessionStorage.removeItem("token");
      Object.assign(view, { status: null, events: [], histories: new Map(), raw: null, failure: { kind: "token" } });
    }
  } catch {
    view.failure = { kind: "no answer" };
  }
  // A gateway that was gone may have restarted, and the time of its charts with it.
  if (view.failure) view.chartsSince = 0;
}

/** The gateway times its samples from its own start. Here they get calendar times, which events have too. */
async function loadCharts() {
  const since = view.chartsSince;
  const { now_ms: uptime, unix_ms: now, charts } = await askJson(`_/live/${since}`);
  const isKept = (point) => point.uptime < since && point.uptime <= uptime && point.uptime > uptime - LIVE_KEPT_MS;
  view.charts = new Map(charts.map((chart) => {
    const key = chartKey(chart.venue, chart.pool, chart.scope);
    const fresh = chart.points.map(([uptime, [taken, outside, ceiling, limit]]) => ({ uptime, taken, outside, ceiling, limit }));
    const points = (view.charts.get(key) ?? []).filter(isKept).concat(fresh);
    for (const point of points) point.at = now - (uptime - point.uptime);
    return [key, points];
  }));
  view.chartsSince = most([...view.charts.values()], (points) => (points.at(-1)?.uptime ?? -1) + 1);
  Object.assign(view, { sampledAt: now, clockOffset: now - Date.now() });
}

/** Loads a long range if it is due, and returns whether it was. What was loaded before outlasts a failure. */
async function loadHistory(id) {
  const loaded = view.histories.get(id) ?? { dueAt: 0 };
  if (performance.now() < loaded.dueAt) return false;
  view.histories.set(id, loaded);
  loaded.dueAt = Infinity;
  try {
    const reply = await ask(`_/history/${id}`);
    const { error, venues, events, unix_ms: now } = await reply.json();
    // The status reports a refusal, and once that is mended the range must load at once.
    if (reply.status === 403) return view.histories.delete(id);
    loaded.error = error;
    if (venues) {
      Object.assign(loaded, { venues: venues.map(parseUsage).filter((venue) => venue.pools.length), events: events.map(parseEvent) });
      view.clockOffset = now - Date.now();
    }
  } catch {
    loaded.error = "the gateway did not answer.";
  }
  loaded.dueAt = performance.now() + (loaded.error ? HISTORY_RETRY_MS : HISTORY_EVERY_MS);
  return true;
}

/** A raw page is loaded once, so that its text stays still while it is read. */
async function loadRaw(path) {
  if (view.raw?.path === path) return false;
  const text = await ask(path).then((reply) => (reply.status === 403 ? null : reply.text())).catch(() => null);
  if (text !== null) view.raw = { path, text };
  return true;
}

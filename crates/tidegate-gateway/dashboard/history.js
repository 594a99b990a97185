
// The long ranges: the events, each pool's peaks and each bot's spending, from the store's history.

const SHOWN_IN_HISTORY = { events: 6, pools: 6, spenders: 7 };
const UNUSED = { taken: 0, outside: 0, ceiling: 1, limit: 1, scope: "" };

const peakShare = (peak) => peak.taken / peak.limit;
const historyKey = (venue) => `history ${venue}`;

/** Regroups a venue of the gateway's answer by pool, fullest first. It is done once, since drawing follows the pointer. */
function parseUsage({ name, title, start_ms: from, step_ms: step, pools: counters, bots }) {
  const steps = (counters[0]?.peaks ?? bots[0]?.spent ?? []).length;
  const pool = (name) => {
    const own = counters.filter((counter) => counter.pool === name);
    // Of a pool that is counted by account, endpoint or instrument, each step shows the fullest counter.
    const peaks = Array(steps).fill(UNUSED);
    for (const { scope, peaks: stored } of own) {
      for (const [at, figures] of stored.entries()) {
        const [taken, outside, ceiling, limit] = figures ?? [];
        if (limit > 0 && taken / limit > peakShare(peaks[at])) peaks[at] = { taken, outside, ceiling, limit, scope };
      }
    }
    const spenders = bots.filter((bot) => bot.pool === name).map(({ bot, spent }) => ({ bot, spent, total: sum(spent, Number) }));
    const share = most(peaks, peakShare);
    const fullestStep = peaks.findLastIndex((peak) => peakShare(peak) === share);
    return { name, peaks, share, fullestStep, counters: own.length, spenders: spenders.sort((a, b) => b.total - a.total) };
  };
  const pools = [...new Set([...counters, ...bots].map((row) => row.pool))].map(pool).sort((a, b) => b.share - a.share);
  return { name, title, step, steps, pools, period: { from, to: from + step * steps }, bots: new Set(bots.map((row) => row.bot)).size };
}

function historyPage(range, loaded) {
  if (!loaded?.venues) return loaded?.error ? historyFailure(loaded) : el("p.loading.quiet", "Reading the history…");
  // The status comes every second, so its events are fresher.
  const events = [...new Map([...loaded.events, ...view.events].map((event) => [event.id, event])).values()];
  const { venues } = loaded;
  const isCharted = (event) => venues.some((venue) => venue.name === event.venue && event.from >= venue.period.from);
  return [
    el("div", loaded.error && historyFailure(loaded)),
    historyTiles(range, venues, events),
    eventsCard(events, `Events in the last ${range.words}`, SHOWN_IN_HISTORY.events, (event) => (isCharted(event) ? event.venue : null)),
    venues.length
      ? venueSections(venues.map((venue) => historyVenue(venue, range, eventsAt(venue.name, events, venue.period))))
      : el("p.loading.quiet", `No usage is on record for the last ${range.words}.`),
  ];
}

const historyFailure = ({ error }) => banner({ severity: "warning", title: "History", text: `It cannot be read just now: ${error}` });

/** For how long at least one of these events went on within a period. */
function timeCovered(events, period) {
  let [total, reached] = [0, period.from];
  for (const event of events.toSorted((a, b) => a.from - b.from)) {
    const end = Math.min(event.to, period.to);
    total += Math.max(end - Math.max(event.from, reached), 0);
    reached = Math.max(reached, end);
  }
  return total;
}

function historyTiles(range, venues, events) {
  const critical = events.filter((event) => event.tone === "bad").length;
  const bans = events.filter((event) => event.kind === "banned");
  const banned = timeCovered(bans, { from: view.now - range.length, to: view.now });
  const [venue] = venues.toSorted((a, b) => b.pools[0].share - a.pools[0].share);
  const pool = venue?.pools[0];
  const where = () => [named(pool.name), " on ", named(shortTitle(venue))];
  const heaviest = pool?.spenders[0];
  return el(".tiles",
    tile("Critical events", amount(critical), `of ${count(events.length, "event")}`, critical > 0),
    tile("Time banned", bans.length ? lasting(banned) : "None", bans.length ? `in ${count(bans.length, "ban")}` : `in the last ${range.words}`, bans.length > 0),
    pool?.share > 0
      ? tile("Highest peak", percent(pool.share), where())
      : tile("Highest peak", "0%", "no pool was in use"),
    heaviest && tile("Heaviest bot", named(heaviest.bot), [`${percent(heaviest.total / sum(pool.spenders, (spender) => spender.total))} of `, where()]));
}

function historyVenue(venue, range, events) {
  const pool = venue.pools.find((pool) => pool.name === view.settings.get(`history pool ${venue.name}`)) ?? venue.pools[0];
  const byTone = (tone) => events.filter((event) => event.tone === tone);
  const body = () => {
    const pointed = cursorOn(historyKey(venue.name));
    const step = pointed === null ? null : Math.floor(pointed * venue.steps);
    const colour = botColours(pool.spenders.map((spender) => spender.bot));
    return el(".grid.wide", peaksCard(venue, pool, events, step, colour), spendersCard(venue, pool, range, step, colour));
  };
  return {
    name: venue.name,
    title: venue.title,
    share: venue.pools[0].share,
    note: count(venue.bots, "bot"),
    alarms: [...byTone("bad"), ...byTone("warn")].map(({ title, tone }) => ({ title, tone: `${tone}.past` })),
    sparkline: () => [peakShapes(venue, venue.pools[0]), eventShapes(events, venue.period)],
    body,
  };
}

const stepPeriod = ({ period, step }, at) => ({ from: period.from + at * step, to: period.from + (at + 1) * step });
const stepLength = ({ step }) => (step === HOUR ? "hour" : duration(step));
const stepName = (period) => `${moment(period.from, view.now)} to ${CLOCK.format(period.to)}`;

/** The shapes are kept with the pool, since the page is drawn again at each move of the pointer. */
function peakShapes(venue, pool) {
  // A peak holds for its whole step, so it has a point at each end.
  const points = () => pool.peaks.flatMap((peak, step) => Object.values(stepPeriod(venue, step)).map((at) => ({ ...peak, at })));
  pool.peakShapes ??= poolShapes(points(), venue.period).flat();
  return pool.peakShapes.map((shape) => shape.cloneNode());
}

/** The chart of each step's spending, stacked by bot. Bots of one colour make one layer. */
function spendingChart(venue, pool, colour) {
  if (!pool.spendingChart) {
    const layers = new Map();
    for (const { bot, spent } of pool.spenders) {
      const below = layers.get(colour(bot));
      layers.set(colour(bot), spent.map((cost, at) => cost + (below?.[at] ?? 0)));
    }
    const highest = most(pool.peaks.map((_, at) => sum([...layers.values()], (spent) => spent[at])), Number);
    pool.spendingChart = { highest, shapes: stackedShapes([...layers], highest) };
  }
  const { highest, shapes } = pool.spendingChart;
  return [
    el("p.caption", `Spent by bot, up to ${amount(highest)} in each ${stepLength(venue)}`),
    canvas("spent", tickLines(venue.period), shapes.map((shape) => shape.cloneNode())),
  ];
}

/** `step` is the one under the cursor. Without one, the card reads the fullest. */
function peaksCard(venue, pool, events, step, colour) {
  const { period, steps } = venue;
  const [peak, during] = [pool.peaks[step ?? pool.fullestStep], stepPeriod(venue, step ?? pool.fullestStep)];
  const titles = [...new Set(events.filter((event) => overlaps(event, during)).map((event) => event.title))];
  const figures = peak === UNUSED ? "no use on record" : `${amount(peak.taken)} of ${amount(peak.limit)}`;
  const cursor = step === null ? null : (step + 0.5) / steps;
  const reading = [stepName(during), figures, ...titles].join(", ");
  const options = (pools) => choices(`history pool ${venue.name}`, "Pool", pools.map(({ name }) => [name, name]), pool.name);
  return el("article.card.pool",
    el("header",
      el("div", el("h3", "Peak use of ", named(pool.name)),
        el("p.quiet", `in each ${stepLength(venue)}`, pool.counters > 1 && ", by its fullest counter")),
      el(".reading", el("strong", percent(peakShare(peak))), el("p.quiet", step === null ? `at most: ${moment(during.from, view.now)}` : stepName(during)))),
    el(".readout",
      poolLegend(peak),
      el("p.quiet.detail", titles.map((title) => [el("b", title), " · "]), figures, peak.scope && [" · ", named(peak.scope)])),
    plot({ key: historyKey(venue.name), label: `Peak use of ${pool.name} on ${venue.title}`, steps, reading, cursor },
      eventStrip(events, period),
      canvas("use", tickLines(period), peakShapes(venue, pool), eventShapes(events, period)),
      pool.spenders.length > 0 && spendingChart(venue, pool, colour)),
    timeAxis(period),
    venue.pools.length > 1 && el(".pools", some(venue.pools, SHOWN_IN_HISTORY.pools, `history pools ${venue.name}`, options)));
}

function spendersCard(venue, pool, range, step, colour) {
  const spent = (spender) => (step === null ? spender.total : spender.spent[step]);
  const [spenders, total] = [pool.spenders.toSorted((a, b) => spent(b) - spent(a)), sum(pool.spenders, spent)];
  const row = (spender) =>
    rankedRow(el("b", named(spender.bot)), spent(spender), spent(spender) / total, [[colour(spender.bot), spent(spender) / (spent(spenders[0]) || 1)]]);
  return el("article.card.spending",
    el("header", el("div", el("h3", "Spent by bot"),
      el("p.quiet", named(pool.name), ", ", step === null ? `in the last ${range.words}` : stepName(stepPeriod(venue, step))))),
    spenders.length
      ? some(spenders, SHOWN_IN_HISTORY.spenders, `history bots ${venue.name}`, (shown) => shown.map(row))
      : el("p.quiet", "No bot's spending is on record for this pool."));
}


// The live ranges: each venue's pools now, who waits for them, and who spent them.

const SHOWN = { charts: 4, pools: 5, spenders: 8, queues: 5, notes: 3, events: 4 };
/** A pool that has stayed emptier than this gets a chart only if it is the fullest, or on request. */
const BUSY = 0.1;
/** How many presses of an arrow key cross a live chart. */
const LIVE_STEPS = 60;

const chartKey = (venue, pool, scope) => JSON.stringify([venue, pool, scope]);
const fullness = (pool) => (pool.used + pool.held) / pool.limit || 0;
const isInUse = (venue) => venue.bots.length + venue.bans.length + venue.usage.length > 0 || venue.pools.some((pool) => pool.scope);

function livePage(status, length) {
  const venues = status.venues.filter(isInUse);
  const period = { from: view.sampledAt - length, to: view.sampledAt };
  // An event that is going on has a banner or a note.
  const ended = view.events.filter((event) => event.ended);
  return [
    venues.length ? [liveTiles(status, venues), venueSections(venues.map((venue) => liveVenue(venue, period)))] : welcome(status),
    ended.length > 0 && eventsCard(ended, "Earlier in the last day", SHOWN.events),
  ];
}

function liveTiles(status, venues) {
  const total = (figure) => sum(venues, figure);
  const pools = venues.flatMap((venue) => venue.pools.filter(fullness).map((pool) => ({ venue, pool })));
  const [fullest] = pools.sort((a, b) => fullness(b.pool) - fullness(a.pool));
  const longest = most(venues.flatMap((venue) => venue.queues), (queue) => queue.waited_ms);
  const [admitted, sent, shared, refused, wouldDelay, wouldRefuse] =
    ["admitted", "sent", "shared", "refused", "would_delay", "would_refuse"].map((key) => total((venue) => venue.calls[key]));
  const limited = total((venue) => (venue.replies.rate_limited ?? 0) + (venue.replies.banned ?? 0));
  return el(".tiles",
    fullest
      ? tile("Fullest pool", percent(fullness(fullest.pool)), [named(fullest.pool.name), " on ", named(shortTitle(fullest.venue))])
      : tile("Fullest pool", "0%", "no pool is in use"),
    status.gateway.observing
      ? [tile("Would have waited", amount(wouldDelay), `of ${count(admitted, "call")}`),
         tile("Would have been refused", amount(wouldRefuse), `of ${count(admitted, "call")}`)]
      : [tile("Waiting now", amount(total((venue) => venue.waiting)), longest ? `the oldest for ${duration(longest)}` : `${amount(refused)} turned away so far`),
         tile("Saved by sharing", amount(shared), status.gateway.sharing ? `${percent(shared / (shared + sent) || 0)} of all calls` : "sharing is off")],
    tile("Rate-limit replies", amount(limited), `of ${count(sent, "call")} sent`, limited > 0));
}

function liveVenue(venue, period) {
  const key = (pool) => chartKey(venue.name, pool.name, pool.scope);
  // The peak changes less often than the present use, so the charts keep their places.
  const peak = (pool) => Math.max(most(view.charts.get(key(pool)) ?? [], (point) => point.taken / point.limit), fullness(pool));
  const ranked = venue.pools.filter((pool) => pool.scope || pool.used).map((pool) => [peak(pool), pool]);
  const pools = ranked.sort(([a], [b]) => b - a).map(([, pool]) => pool);
  const picked = pools.filter((pool) => key(pool) === view.settings.get(`chart ${venue.name}`));
  const busy = ranked.filter(([share]) => share >= BUSY).map(([, pool]) => pool);
  const charted = [...new Set([...pools.slice(0, 1), ...picked, ...busy])].slice(0, SHOWN.charts);
  const problems = view.status.problems.filter((problem) => problem.venue === venue.name);
  const events = eventsAt(venue.name, view.events, period).filter(isAlarm);
  return {
    name: venue.name,
    title: venue.title,
    share: most(pools, fullness),
    note: count(venue.bots.length, "bot") + (venue.waiting ? ` · ${amount(venue.waiting)} waiting` : ""),
    alarms: problems.filter(isAlarm).map(({ title, severity }) => ({ title, tone: TONES[severity] })),
    sparkline: () => pools.length > 0 && [poolShapes(livePoints(pools[0], key(pools[0]), period), period), eventShapes(events, period)],
    body: () => el(".grid",
      el(".charts", charted.map((pool) => poolCard(pool, key(pool), period, events))),
      recentSpending(venue, pools),
      el(".stack", queuesCard(venue), waitsCard(venue)),
      el(".stack", poolList(venue, pools.filter((pool) => !charted.includes(pool)), key), notesCard(venue, problems))),
  };
}

/** The last point is the pool as it is now. */
function livePoints(pool, key, period) {
  const all = view.charts.get(key) ?? [];
  // One point from before the left edge lets the line start at that edge.
  const points = all.slice(Math.max(all.findLastIndex((point) => point.at <= period.from), 0));
  return [...points, { at: period.to, taken: pool.used + pool.held, outside: pool.outside, ceiling: pool.ceilings.market, limit: pool.limit }];
}

function poolCard(pool, key, period, events) {
  const [points, length, pointed] = [livePoints(pool, key, period), period.to - period.from, cursorOn(key)];
  const read = pointed === null ? points.at(-1) : (points.findLast((point) => point.at <= period.from + pointed * length) ?? points[0]);
  const per = pool.period_ms === null || pool.shape === "bucket" ? "" : ` per ${duration(pool.period_ms)}`;
  const isLearned = pool.configured_limit > 0 && pool.configured_limit !== pool.limit;
  const state =
    pointed !== null ? `${duration(upToSeconds(period.to - read.at))} ago`
    : pool.paused_for_ms !== null ? `paused for ${duration(pool.paused_for_ms)}`
    : pool.resets_in_ms !== null ? `resets in ${duration(upToSeconds(pool.resets_in_ms))}`
    : pool.shape;
  const reading = `${amount(read.taken)} of ${amount(read.limit)}, ${state}`;
  return el("article.card.pool",
    el("header",
      el("div", el("h3", named(pool.name)),
        el("p.quiet", `limit ${amount(pool.limit)}${per}${isLearned ? ", learned" : ""}`, pool.scope && [" · ", named(pool.scope)])),
      el(".reading", el("strong", percent(read.taken / read.limit)), el(pool.paused_for_ms !== null && pointed === null ? "p.bad" : "p.quiet", state))),
    plot({ key, label: `Use of ${pool.name}`, steps: LIVE_STEPS, reading, cursor: pointed === null ? null : clamp(shareOf(period, read.at), 0, 0.99999) },
      events.length > 0 && eventStrip(events, period),
      canvas("use", poolShapes(points, period), eventShapes(events, period))),
    el(".axis", el("span", `${duration(length)} ago`), el("span", "now")),
    poolLegend(read));
}

function poolList(venue, pools, key) {
  const row = (pool) =>
    el("button.row", sets(`chart ${venue.name}`, key(pool)), { title: "Show its chart" },
      el("span.name", named(pool.name), " ", el("span.quiet", named(pool.scope))),
      el("span.figure", `${amount(pool.used + pool.held)} of ${amount(pool.limit)}`),
      el("span.bar", el("i.own", { style: width(fullness(pool)) })));
  return pools.length > 0 && el("article.card", el("header", el("h3", "Other pools")),
    some(pools, SHOWN.pools, `pools ${venue.name}`, (shown) => shown.map(row)));
}

/** Costs in different pools cannot be added up, so both cards show one pool at a time. */
function recentSpending(venue, pools) {
  const usage = venue.usage.filter(({ recent_calls: calls }) => calls.admitted + calls.refused + calls.shared > 0);
  if (!usage.length) return null;
  const spentIn = new Set(usage.flatMap((row) => Object.keys(row.recent_spent)));
  const names = [...new Set([...pools.map((pool) => pool.name), ...spentIn])].filter((name) => spentIn.has(name));
  const setting = `spent ${venue.name}`;
  const pool = names.find((name) => name === view.settings.get(setting)) ?? names[0];
  const spent = (row) => (Object.hasOwn(row.recent_spent, pool) ? row.recent_spent[pool] : 0);
  const groupedBy = (key) => [...new Set(usage.map((row) => row[key]))]
    .map((name) => [name, usage.filter((row) => row[key] === name)])
    .sort(([, a], [, b]) => sum(b, spent) - sum(a, spent));
  const colour = botColours(groupedBy("bot").map(([bot]) => bot));

  const card = (key, title) => {
    const groups = groupedBy(key);
    const largest = sum(groups[0][1], spent) || 1;
    const row = ([name, rows]) => {
      const calls = (result) => sum(rows, (each) => each.recent_calls[result]);
      const others = [
        [calls("admitted") - calls("sent"), "never left"], [calls("shared"), "shared"], [calls("delayed"), "delayed"],
        [calls("refused"), "turned away"], [calls("would_delay"), "would wait"], [calls("would_refuse"), "would be refused"],
      ];
      const notes = [[calls("sent"), "sent"], ...others.filter(([number]) => number)].map(([number, words]) => `${amount(number)}\u00a0${words}`);
      const part = (each) => [colour(each.bot), spent(each) / largest, `${each.bot}, ${each.route}: ${amount(spent(each))}`];
      return rankedRow([el("b", named(name)), " ", el("span.quiet", notes.join(" · "))],
        sum(rows, spent), sum(rows, spent) / sum(usage, spent), rows.filter(spent).map(part));
    };
    return el("article.card.spending",
      el("header",
        el("div", el("h3", title), el("p.quiet", `in the last ${duration(upToSeconds(venue.recent_ms))}`)),
        names.length > 0 && choices(setting, "Pool", names.map((name) => [name, name]), pool)),
      some(groups, SHOWN.spenders, `${key} ${venue.name}`, (shown) => shown.map(row)));
  };
  return [card("bot", "Spent by bot"), card("route", "Spent by route")];
}

function queuesCard(venue) {
  const row = (queue) =>
    el(".queue",
      el("span.name", el("b", named(queue.bot)), ` ${amount(queue.calls)} × `, named(queue.route), " ", el("span.tag", queue.priority)),
      el("span.figure", outlook(queue)),
      el("p.quiet", `Waiting ${duration(queue.waited_ms)}: `, prose(queue.reason)));
  const outlook = ({ bot, route, goes_in_ms: goesIn }) =>
    goesIn === null ? "needs a report"
    // Such a call waits for the venue to recover, and its time is only that of the next probe.
    : venue.breakers.some((breaker) => breaker.bot === bot && [route, ""].includes(breaker.route)) ? "until the venue answers"
    : goesIn ? `goes in ${duration(goesIn)}` : "going";
  const brief = venue.waiting ? "No call has waited for as long as a second." : "No call is waiting.";
  return el("article.card",
    el("header", el("h3", "Waiting, and why"), el("span.quiet", count(venue.waiting, "call"))),
    venue.queues.length ? some(venue.queues, SHOWN.queues, `queues ${venue.name}`, (shown) => shown.map(row)) : el("p.quiet", brief));
}

function waitsCard(venue) {
  const within = (waits, share) => {
    const found = waits.within_ms.find(([, calls]) => calls >= waits.calls * share);
    return found ? `≤ ${duration(found[0])}` : `> ${duration(waits.within_ms.at(-1)[0])}`;
  };
  const rows = venue.waits.map((waits) => [waits.priority, amount(waits.calls), within(waits, 0.5), within(waits, 0.99)]);
  return rows.length > 0 && el("article.card", el("header", el("h3", "Waits so far")), table(["Priority", "Calls", "Median", "99%"], rows));
}

/** What is worth knowing but needs nobody. A notice that is also a problem is left to that problem. */
function notesCard(venue, problems) {
  const isProblem = (notice) => notice.kind === "store_unreachable" || problems.some((problem) => problem.kind === notice.kind);
  const notes = [...problems.filter((problem) => !isAlarm(problem)), ...venue.notices.filter((notice) => !isProblem(notice))];
  return notes.length > 0 && el("article.card", el("header", el("h3", "Notes")),
    some(notes, SHOWN.notes, `notes ${venue.name}`, (shown) => shown.map((note) => el("p.note", prose(note.text)))));
}

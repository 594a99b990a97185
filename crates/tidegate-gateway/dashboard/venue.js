
// One venue: its pools, who waits for them, and who spent them.

const SHOWN = { charts: 4, pools: 5, spenders: 8, queues: 5, colours: 8, everything: 300 };
/** A pool that has stayed emptier than this gets a chart only if it is the fullest, or on request. */
const BUSY = 0.1;

const isInUse = (venue) => venue.bots.length + venue.bans.length + venue.usage.length > 0 || venue.pools.some((pool) => pool.scope);

function venueSection(venue, view) {
  const key = (pool) => chartKey(venue.name, pool.name, pool.scope);
  // The peak changes less often than the present use, so the charts keep their places.
  const peak = (pool) => Math.max(most(view.charts.get(key(pool)) ?? [], (point) => point.taken / point.limit), fullness(pool));
  const ranked = venue.pools.filter((pool) => pool.scope || pool.used).map((pool) => [peak(pool), pool]);
  const pools = ranked.sort(([a], [b]) => b - a).map(([, pool]) => pool);
  const picked = pools.filter((pool) => key(pool) === view.settings.get(`chart ${venue.name}`));
  const busy = ranked.filter(([share]) => share >= BUSY).map(([, pool]) => pool);
  const charted = [...new Set([...pools.slice(0, 1), ...picked, ...busy])].slice(0, SHOWN.charts);
  const [name, host] = venue.name.split(/@(.*)/);
  return el("section.venue",
    el("header", el("h2", named(name)), host && el("span.tag", named(host)), el("span.quiet", count(venue.bots.length, "bot"))),
    venue.notices.filter((notice) => notice.kind !== "store_unreachable").map((notice) => banner(["info", "Note", named(notice.text)])),
    el(".grid",
      el(".charts", charted.map((pool) => poolCard(pool, key(pool), view))),
      spending(venue, pools, view),
      queuesCard(venue, view),
      el(".stack", waitsCard(venue), poolList(venue, pools.filter((pool) => !charted.includes(pool)), key, view))));
}

/** The first few items, and a button for the rest. */
function some(items, few, setting, view, draw) {
  const isOpen = view.settings.get(setting) === "all";
  const toggle = { "data-setting": setting, "data-value": isOpen ? "few" : "all" };
  return [
    draw(items.slice(0, isOpen ? SHOWN.everything : few)),
    items.length > few && el("button.more", toggle, isOpen ? "Show fewer" : `Show ${amount(items.length - few)} more`),
  ];
}

function poolList(venue, pools, key, view) {
  const row = (pool) =>
    el("button.row", { "data-setting": `chart ${venue.name}`, "data-value": key(pool), title: "Show its chart" },
      el("span.name", named(pool.name), " ", el("span.quiet", named(pool.scope))),
      el("span.figure", `${amount(pool.used + pool.held)} of ${amount(pool.limit)}`),
      el("span.bar", el("i.own", { style: width(fullness(pool)) })));
  return pools.length > 0 && el("article.card", el("header", el("h3", "Other pools")),
    some(pools, SHOWN.pools, `pools ${venue.name}`, view, (shown) => shown.map(row)));
}

/** Costs in different pools cannot be added up, so both cards show one pool at a time. */
function spending(venue, pools, view) {
  const usage = venue.usage.filter(({ recent_calls: calls }) => calls.admitted + calls.refused + calls.shared > 0);
  if (!usage.length) return null;
  const spentIn = new Set(usage.flatMap((row) => Object.keys(row.recent_spent)));
  const names = [...new Set([...pools.map((pool) => pool.name), ...spentIn])].filter((name) => spentIn.has(name));
  const setting = `spent ${venue.name}`;
  const pool = names.find((name) => name === view.settings.get(setting)) ?? names[0];
  const spent = (row) => (Object.hasOwn(row.recent_spent, pool) ? row.recent_spent[pool] : 0);
  const bots = [...new Set(venue.usage.map((row) => row.bot))];
  const colour = (bot) => `bot${bots.indexOf(bot) % SHOWN.colours}`;

  const card = (key, title) => {
    const groups = [...new Set(usage.map((row) => row[key]))].map((name) => [name, usage.filter((row) => row[key] === name)]);
    groups.sort(([, a], [, b]) => sum(b, spent) - sum(a, spent));
    const largest = sum(groups[0][1], spent) || 1;
    const row = ([name, rows]) => {
      const calls = (result) => sum(rows, (each) => each.recent_calls[result]);
      const results = [["shared", "shared"], ["delayed", "delayed"], ["refused", "turned away"], ["would_delay", "would wait"], ["would_refuse", "would be refused"]];
      const notes = results.filter(([result]) => calls(result)).map(([result, words]) => `${amount(calls(result))}\u00a0${words}`);
      const part = (each) => el(`i.${colour(each.bot)}`, { style: width(spent(each) / largest), title: `${each.bot}, ${each.route}: ${amount(spent(each))}` });
      return el(".row",
        el("span.name", el("b", named(name)), " ", el("span.quiet", [`${amount(calls("admitted"))} sent`, ...notes].join(" · "))),
        el("span.figure", amount(sum(rows, spent)), el("span.quiet.share", percent(sum(rows, spent) / sum(usage, spent) || 0))),
        el("span.bar", rows.filter(spent).map(part)));
    };
    return el("article.card",
      el("header",
        el("div", el("h3", title), el("p.quiet", `in the last ${duration(Math.ceil(venue.recent_ms / 1000) * 1000)}`)),
        names.length > 0 && choices(setting, "Pool", names.map((name) => [name, name]), pool)),
      some(groups, SHOWN.spenders, `${key} ${venue.name}`, view, (shown) => shown.map(row)));
  };
  return [card("bot", "Spent by bot"), card("route", "Spent by route")];
}

function queuesCard(venue, view) {
  const row = (queue) =>
    el(".queue",
      el("span.name", el("b", named(queue.bot)), ` ${amount(queue.calls)} × `, named(queue.route), " ", el("span.tag", queue.priority)),
      el("span.figure", queue.goes_in_ms === null ? "needs a report" : queue.goes_in_ms ? `goes in ${duration(queue.goes_in_ms)}` : "going"),
      el("p.quiet", `Waiting ${duration(queue.waited_ms)}: `, prose(queue.reason)));
  const brief = venue.waiting ? "No call has waited for as long as a second." : "No call is waiting.";
  return el("article.card",
    el("header", el("h3", "Waiting, and why"), el("span.quiet", count(venue.waiting, "call"))),
    venue.queues.length ? some(venue.queues, SHOWN.queues, `queues ${venue.name}`, view, (shown) => shown.map(row)) : el("p.quiet", brief));
}

function waitsCard(venue) {
  const within = (waits, share) => {
    const found = waits.within_ms.find(([, calls]) => calls >= waits.calls * share);
    return found ? `≤ ${duration(found[0])}` : `> ${duration(waits.within_ms.at(-1)[0])}`;
  };
  const rows = venue.waits.map((waits) => [waits.priority, amount(waits.calls), within(waits, 0.5), within(waits, 0.99)]);
  return rows.length > 0 && el("article.card", el("header", el("h3", "Waits so far")), table(["Priority", "Calls", "Median", "99%"], rows));
}


// The top of the page: whether all is well, and what is not.

/** What stops calls or needs a person, worst first: a tone, a headline, its details and any time left. */
function troubles(status) {
  const each = (key, describe) => status.venues.flatMap((venue) => venue[key].map((item) => describe(venue, item)));
  const dropped = status.gateway.audit_dropped;
  const orders = (areOrphans) => (status.in_doubt ?? []).filter((order) => (order.state === "orphan") === areOrphans);
  return [
    orders(true).map((order) => ["bad", "Orphan order", doubt(order)]),
    each("bans", (venue, ban) => ["bad", "Banned",
      [named(venue.name), " has banned ", named(ban.scope), ` (ban number ${ban.strikes}).`], ban.ends_in_ms]),
    status.error ? [["bad", "Cut off from the store", ["Some figures are missing: ", named(status.error)]]] : [],
    each("notices", (venue, notice) => notice.kind === "store_unreachable" &&
      ["bad", "Cut off from the store", [named(venue.name), ": ", named(notice.text)]]),
    status.journal_error ? [["bad", "Orders pass unwatched", ["The journal cannot be read: ", named(status.journal_error)]]] : [],
    orders(false).map((order) => ["bad", "Order in doubt", doubt(order)]),
    each("breakers", (venue, breaker) => ["bad", "Outage",
      [named(venue.name), breaker.group === "*" ? "" : ["'s ", named(breaker.group), " API"],
        " seems to be down. Only probes, cancels, exits and the reads that they need are sent."], breaker.probes_in_ms]),
    each("pools", (venue, pool) => pool.paused_for_ms !== null && ["warn", "Paused",
      [named(venue.name), " refused a call, so ", named(pool.name), " rests for ", named(pool.scope), "."], pool.paused_for_ms]),
    dropped ? [["warn", "Audit log", `${count(dropped, "line")} could not be written.`]] : [],
    status.gateway.observing ? [["info", "Observing", "Nothing is delayed or refused. The figures show what would have been."]] : [],
  ].flat().filter(Boolean);
}

function doubt({ id, order, venue, bot, reason, since }) {
  const facts = [venue, bot, since && new Date(since).toLocaleString(), reason].filter(Boolean);
  return [el("b", named(order ?? id)), facts.map((fact) => [" · ", named(fact)]),
    el("span.next", "Next: ", el("kbd", "tidegate guard show ", named(id)))];
}

function banner([tone, headline, details, leftMs]) {
  return el(`.banner.${tone}`, el("strong", headline), el("span", details), leftMs > 0 && el("time", `${duration(leftMs)} left`));
}

function tiles(status, venues) {
  const total = (figure) => sum(venues, figure);
  const pools = venues.flatMap((venue) => venue.pools.map((pool) => ({ venue, pool })));
  const [fullest] = pools.sort((a, b) => fullness(b.pool) - fullness(a.pool));
  const longest = most(venues.flatMap((venue) => venue.queues), (queue) => queue.waited_ms);
  const [admitted, shared, unsent, wouldDelay, wouldRefuse] =
    ["admitted", "shared", "refused", "would_delay", "would_refuse"].map((key) => total((venue) => venue.calls[key]));
  const refused = total((venue) => (venue.replies.rate_limited ?? 0) + (venue.replies.banned ?? 0));
  const tile = (label, value, note, isAlarming) =>
    el(".card.tile", el("h3", label), el(isAlarming ? "strong.bad" : "strong", value), el("p.quiet", note));
  return el(".tiles",
    fullest && tile("Fullest pool", percent(fullness(fullest.pool)), [named(fullest.pool.name), " on ", named(fullest.venue.name.split("@")[0])]),
    status.gateway.observing
      ? [tile("Would have waited", amount(wouldDelay), `of ${count(admitted, "call")}`),
         tile("Would have been refused", amount(wouldRefuse), `of ${count(admitted, "call")}`)]
      : [tile("Waiting now", amount(total((venue) => venue.waiting)), longest ? `the oldest for ${duration(longest)}` : `${amount(unsent)} turned away so far`),
         tile("Saved by sharing", amount(shared), status.gateway.sharing ? `${percent(shared / (shared + admitted) || 0)} of all calls` : "sharing is off")],
    tile("Refused by a venue", amount(refused), `of ${count(admitted, "call")} sent`, refused > 0));
}

function welcome(status) {
  // A companion of `tidegate run` has no base URLs.
  const venues = Object.keys(status.gateway.serves);
  const baseUrl = () => [
    el("h3", "Or give a bot this base URL"),
    el("code", `${new URL(".", location.href).href}binance@BOT`),
    el("p.quiet", `Venues: ${venues.join(", ")}`),
  ];
  return el("section.card.welcome",
    el("h2", "No calls yet"),
    el("p.quiet", "Budgets, bots and queues appear here with the first call."),
    el("h3", "Start a bot, in any language, on this store"),
    el("code", "tidegate run -- python bot.py"),
    ...(venues.length ? baseUrl() : []));
}

function tokenForm(wasWrong) {
  return el("form.card.welcome",
    el("h2", "This gateway has a token"),
    el(wasWrong ? "p.bad" : "p.quiet", wasWrong ? "That is not it." : "It is kept only until this tab is closed."),
    el(".field",
      el("input", { type: "password", name: "token", "aria-label": "Token", autocomplete: "off", required: "" }),
      el("button", "Show the dashboard")));
}

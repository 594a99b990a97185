
// What stands in place of the figures: the empty page, the form for the token, and the gateway's raw pages.

function welcome(status) {
  // A companion of `tidegate run` has no base URLs.
  const venues = Object.keys(status.gateway.serves);
  const hasPast = view.events.length > 0 || view.histories.get("7d")?.venues?.length > 0;
  return el("section.card.welcome",
    el("h2", hasPast ? "No calls lately" : "No calls yet"),
    el("p.quiet", "Budgets, bots and queues appear here with the next call. ", hasPast && el("a.link", { href: "#7d" }, "See the last 7 days")),
    status.store !== "memory" && [
      el("h3", "Start a bot, in any language, on this store"),
      copyable(`${status.gateway.run_command} -- python bot.py`),
    ],
    venues.length > 0 && [
      el("h3", "A bot can also be given this base URL"),
      copyable(`${new URL(".", location.href).href}binance@BOT`),
      el("p.quiet", `Venues: ${venues.join(", ")}`),
    ]);
}

function tokenForm(wrongTokens) {
  const verdict = wrongTokens > 1 ? `That is not it either (${wrongTokens} tries).` : wrongTokens ? "That is not it." : "";
  return el("form.card.welcome",
    el("h2", "This gateway has a token"),
    el("p.quiet", prose("It is `token` in its config, or its TIDEGATE_TOKEN. This page keeps it only until the tab is closed.")),
    el(".field",
      el("input", { type: "password", name: "token", "aria-label": "Token", autocomplete: "off", required: "" }),
      el("button", "Show the dashboard")),
    el("p.bad", { role: "alert" }, verdict));
}

/** A link cannot carry the token, so with one the dashboard fetches the raw page and shows it. */
function rawLink(path, label) {
  return el("a", { href: storedToken() === null ? path : `#${path}` }, label);
}

function rawPage(path) {
  return el("section.card",
    el("header", el("h2", `/${path}`), el("a.link", { href: "#" }, "Back to the dashboard")),
    el("pre", view.raw?.path === path ? view.raw.text : "Loading…"));
}


// Holds the page's state, draws the page from it, and keeps it fresh.

const POLL_MS = 1000;
/** A hidden tab asks only for the status, which its title needs. */
const HIDDEN_POLL_MS = 3000;
const PHONE = matchMedia("(max-width: 760px)");
/** The page's address ends in the id of its range, or in the name of a raw page. */
const RANGES = [
  { id: "1m", label: "1 min", length: MINUTE },
  { id: "5m", label: "5 min", length: 5 * MINUTE },
  { id: "15m", label: "15 min", length: 15 * MINUTE },
  { id: "24h", label: "24 h", length: DAY, words: "24 hours", isLong: true },
  { id: "7d", label: "7 d", length: 7 * DAY, words: "7 days", isLong: true },
];
const RAW_PAGES = { status: "JSON", metrics: "Metrics" };

const view = {
  /** The latest status, its events, and when it arrived by the browser's clock. */
  status: null,
  events: [],
  receivedAt: 0,
  /** Null while the gateway answers. Otherwise its `kind` is "no answer", "token" or "refused". */
  failure: null,
  wrongTokens: 0,
  /** The live charts' points, the gateway's time when they came, and from when to ask for more. */
  charts: new Map(),
  sampledAt: Date.now(),
  chartsSince: 0,
  /** How far the gateway's clock is ahead of the browser's. */
  clockOffset: 0,
  /** The long ranges that have been loaded, by id. */
  histories: new Map(),
  raw: null,
  settings: new Map(Object.entries(localStorage)),
  cursor: null,
  copied: null,
  get now() {
    return Date.now() + this.clockOffset;
  },
  get rawPath() {
    return Object.keys(RAW_PAGES).find((path) => location.hash === `#${path}`);
  },
  get range() {
    // Until one is chosen, the range grows once there is enough to fill a longer one.
    const known = most([...this.charts.values()], (points) => this.sampledAt - (points[0]?.at ?? this.sampledAt));
    return RANGES.find(({ id }) => location.hash === `#${id}`) ?? RANGES[known > 2 * MINUTE ? 1 : 0];
  },
};

function pageHeader(current, unseen) {
  const [tone, words] = summary(current, unseen);
  const shown = !view.rawPath && view.range;
  const link = (range) => el("a", { href: `#${range.id}`, "aria-current": range === shown }, range.label);
  return el("header.top",
    el("img", { src: "_/icon.svg", alt: "" }),
    el("h1", "Tidegate"),
    el(`span.pill.${tone}`, { role: "status" }, words, current.length > 1 && ` +${current.length - 1}`),
    el("span.lately", unseen.length > 0 && !current.length && el("span.pill.bad.past", `${unseen[0].title} ${roughly(view.now - unseen[0].to)} ago`)),
    view.status && el("nav.choices", { "aria-label": "Time shown" }, RANGES.map(link)));
}

function pageBody() {
  const { status, range, rawPath } = view;
  if (rawPath) return rawPage(rawPath);
  return range.isLong ? historyPage(range, view.histories.get(range.id)) : livePage(status, range.length);
}

function draw() {
  const { status, failure } = view;
  const [current, unseen, hadForm] = [alarms(), unseenEvents(), document.forms.length > 0];
  markTab(current, unseen);
  if (document.hidden && document.querySelector("main")) return;
  morph(document.getElementById("page"), el("div", { id: "page" },
    pageHeader(current, unseen),
    // A long range lists the earlier events itself.
    banners(current, view.range.isLong ? [] : unseen),
    failure?.kind === "token" ? tokenForm(view.wrongTokens) : status && el(failure ? "main.stale" : "main", pageBody()),
    status && el("footer.quiet",
      el("span", `Tidegate ${status.version} · `, named(status.store)),
      el("span.links", Object.entries(RAW_PAGES).map(([path, label]) => rawLink(path, label))))));
  if (!hadForm) document.forms[0]?.elements.token.focus();
}

let frame;

function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

/** Starts to load what the page shows beside the status. It may be slow, so the status does not wait for it. */
function loadPage() {
  const { status, range, rawPath } = view;
  // The empty page says whether there is an earlier week to look at.
  const id = range.isLong ? range.id : status?.venues.some(isInUse) === false && "7d";
  const loading = rawPath ? loadRaw(rawPath) : id && loadHistory(id);
  if (loading) loading.then((hasChanged) => hasChanged && draw());
}

/** Ends the pause between two polls. */
let pollNow = () => {};

async function poll() {
  const began = performance.now();
  const woken = new Promise((resolve) => (pollNow = resolve));
  try {
    const isSeen = !document.hidden || !view.status;
    if (!view.status && !view.failure) loadPage();
    await loadStatus(isSeen && !view.range.isLong);
    if (isSeen && !view.failure) loadPage();
    draw();
  } finally {
    // A very large status is asked for less often.
    const pause = Math.max(document.hidden ? HIDDEN_POLL_MS : POLL_MS, view.failure ? 0 : (performance.now() - began) * 2);
    setTimeout(pollNow, pause);
    woken.then(poll);
  }
}

addEventListener("hashchange", () => {
  Object.assign(view, { cursor: null, raw: null });
  draw();
  pollNow();
});
document.addEventListener("visibilitychange", () => pollNow());
PHONE.addEventListener("change", draw);

draw();
poll();

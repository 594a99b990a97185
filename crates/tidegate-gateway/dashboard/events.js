
// Events: their list, and their marks on the charts.

const TONES = { critical: "bad", warning: "warn", info: "info" };
/** A label above a chart needs about this many pixels. */
const LABEL_PIXELS = 110;

/** An event of the gateway's JSON, with its times as numbers. One that is going on ends at infinity. */
function parseEvent(event) {
  return { ...event, tone: TONES[event.severity], from: Date.parse(event.started), to: event.ended ? Date.parse(event.ended) : Infinity };
}

const overlaps = (event, period) => event.from < period.to && event.to >= period.from;
const lengthOf = (event) => (event.ended ? lasting(event.duration_ms) : "going on");

/** The events that belong on a venue's charts. One with no venue, such as a failing store, belongs on all. */
const eventsAt = (venue, events, period) => events.filter((event) => (event.venue ?? venue) === venue && overlaps(event, period));

/** Where each event lies across a chart, the worst last so that it is drawn on top. Those that coincide get one mark. */
function spans(events, period) {
  const span = (event) => {
    const [left, right] = [event.from, event.to].map((at) => clamp(shareOf(period, at), 0, 1));
    return [`${event.tone} ${left.toFixed(2)} ${right.toFixed(2)}`, { event, left, right }];
  };
  const byTone = ["info", "warn", "bad"].flatMap((tone) => events.filter((event) => event.tone === tone));
  return [...new Map(byTone.map(span)).values()];
}

/** A strip above a chart, with a bar for each event and as many titles as fit. */
function eventStrip(events, period) {
  const marks = spans(events, period);
  const room = LABEL_PIXELS / Math.min(innerWidth - 60, 760);
  const labelled = [];
  for (const mark of marks.toReversed()) {
    const at = clamp(mark.left, 0, 1 - room / 2);
    if (labelled.every((other) => Math.abs(other.at - at) > room)) labelled.push({ ...mark, at });
  }
  const label = ({ event, left, right }) =>
    el(`b.${event.tone}`, { style: left > 1 - room ? `right: ${cssShare(1 - right)}` : `left: ${cssShare(left)}` }, event.title);
  const bar = ({ event, left, right }) => el(`i.mark.${event.tone}`, { style: `left: ${cssShare(left)}; ${width(right - left)}` });
  return el(".strip", marks.map(bar), labelled.map(label));
}

/** Shades a chart where a critical event went on. */
function eventShapes(events, period) {
  const shade = ({ left, right }) =>
    el("rect.event", { x: left * CHART.width, width: Math.max((right - left) * CHART.width, 1), y: 0, height: CHART.height });
  return spans(events.filter((event) => event.tone === "bad"), period).map(shade);
}

/** `chartOf` gives the key of the chart on which an event can be shown, if there is one. */
function eventsCard(events, title, few, chartOf = () => null) {
  const row = (event) =>
    el(`li.event.${event.tone}`,
      el("span.when", el("time", { datetime: event.started, title: new Date(event.from).toLocaleString() }, moment(event.from, view.now)),
        el("span.quiet", lengthOf(event))),
      el("span.what", el("strong", event.title), event.bot && el("span.quiet", "bot ", named(event.bot))),
      el("p", prose(event.text)),
      chartOf(event) && el("button.link", { "data-show-chart": chartOf(event), "data-at": event.from, "aria-label": `Show on the chart: ${event.title}` }, "Show on the chart"));
  const critical = events.filter((event) => event.tone === "bad");
  const isMixed = events.length > few && critical.length > 0 && critical.length < events.length;
  // In a long list the critical events come by themselves at first, so that lesser ones cannot push them out of sight.
  const filter = isMixed ? view.settings.get("severity") ?? "critical" : "all";
  const listed = (filter === "all" ? events : critical).toSorted((a, b) => b.from - a.from);
  const filters = [["critical", `Critical (${amount(critical.length)})`], ["all", `All (${amount(events.length)})`]];
  return el("section.card.events",
    el("header", el("h2", title), isMixed && choices("severity", "Events listed", filters, filter)),
    events.length
      ? some(listed, few, "events", (shown) => el("ol", shown.map(row)))
      : el("p.quiet", "None: no ban, pause, outage or order in doubt."));
}

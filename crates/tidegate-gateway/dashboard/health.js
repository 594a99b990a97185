
// The top of the page: whether all is well, and what is not. The gateway decides what counts as a problem.

const SHOWN_BANNERS = 4;

const isAlarm = (problem) => problem.severity !== "info";

/** What needs a person now, worst first, each in the form of a problem. The last that was known stays while the gateway is down. */
function alarms() {
  const { status, failure, receivedAt } = view;
  const age = status ? ` What follows is from ${new Date(receivedAt).toLocaleTimeString()}.` : "";
  const dropped = status?.gateway.audit_dropped;
  return [
    failure?.kind === "no answer" &&
      { severity: "critical", title: "No answer", text: `The gateway has stopped or cannot be reached. This page keeps trying.${age}` },
    failure?.kind === "refused" && { severity: "critical", title: "Refused", text: failure.text + age },
    ...(status?.problems.filter(isAlarm) ?? []),
    dropped && { severity: "warning", title: "Audit log", text: `${count(dropped, "line")} could not be written.` },
  ].filter(Boolean);
}

/** The last day's critical events that are over and have not been dismissed, newest first. */
function unseenEvents() {
  const dismissed = Number(view.settings.get("dismissed until") ?? 0);
  return view.events.filter((event) => event.tone === "bad" && event.ended && event.to > dismissed).toSorted((a, b) => b.to - a.to);
}

/** The tone and the words of the summary beside the page's name. */
function summary(current, unseen) {
  if (view.failure?.kind === "token") return ["info", "Locked"];
  if (current.length) return [TONES[current[0].severity], current[0].title];
  if (!view.status) return ["info", "Connecting"];
  if (unseen.length) return ["good", "Clear now"];
  if (view.status.gateway.observing) return ["info", "Observing"];
  return ["good", view.status.venues.some(isInUse) ? "All clear" : "Ready"];
}

/** A tab that is not in front shows only its title and its icon. */
function markTab(current, unseen) {
  const words = [...new Set(current.map((problem) => problem.title))].slice(0, 2);
  if (!words.length && unseen.length) words.push(`Earlier: ${unseen[0].title}`);
  if (view.failure?.kind === "token") words.push("Locked");
  document.title = [...words, "Tidegate"].join(" · ");
  const isCritical = current.some((problem) => problem.severity === "critical");
  setAttributes(document.querySelector("link[rel=icon]"), [["href", isCritical ? "_/alarm.svg" : "_/icon.svg"]]);
}

function banners(current, unseen) {
  const observing = { severity: "info", title: "Observing", text: "Nothing is delayed or refused. The figures show what would have been." };
  return el(".banners",
    el("div", some(current, SHOWN_BANNERS, "banners", (shown) => shown.map(banner))),
    el("div", unseen.length > 0 && earlierBanner(unseen)),
    view.status?.gateway.observing && banner(observing));
}

function banner({ severity, title, text, advice, command, ends_in_ms: endsIn }) {
  const left = endsIn - (view.failure ? Date.now() - view.receivedAt : 0);
  const isReachable = view.status?.store !== "memory";
  return el(`.banner.${TONES[severity]}`,
    el("strong", title),
    el("div",
      el("p", prose(text)),
      advice && el("p.advice", prose(advice)),
      command && (isReachable ? copyable(command) : el("p.advice", "(No command can reach this gateway's store, which is in its memory.)"))),
    endsIn > 0 && el("time", left > 0 ? `${duration(upToSeconds(left))} left` : "due to have ended"));
}

/** Each kind's latest event stands for the rest of its kind. */
function earlierBanner(unseen) {
  const latest = unseen.filter((event, at) => unseen.findIndex((other) => other.kind === event.kind) === at);
  const line = (event) =>
    el("p", el("b.bad", event.title), ` · ${moment(event.from, view.now)}, for ${lengthOf(event)}`, el("br"), prose(event.text));
  const hasMore = unseen.length > Math.min(latest.length, SHOWN_BANNERS);
  return el(".banner.earlier",
    el("strong", "Earlier"),
    el("div", latest.slice(0, SHOWN_BANNERS).map(line), hasMore && el("p.advice", "There were more.")),
    el(".actions",
      el("a.plain", { href: "#24h" }, "See the last 24 hours"),
      el("button.plain", sets("dismissed until", unseen[0].to), "Dismiss")));
}

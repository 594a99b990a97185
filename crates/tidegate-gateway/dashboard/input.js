
// Acts on the pointer, the keyboard and the token's form.

const COPIED_FOR_MS = 2000;
/** These choices outlast the tab. The others, such as a list's length, begin afresh. */
const isSaved = (setting) => setting === "dismissed until" || setting.startsWith("fold ");

function choose(setting, value) {
  view.settings.set(setting, value);
  if (isSaved(setting)) localStorage.setItem(setting, value);
}

function copy(button) {
  const text = button.dataset.copy;
  getSelection().selectAllChildren(button.previousElementSibling);
  // Browsers offer `navigator.clipboard` only on loopback and over TLS, and a gateway may be on neither.
  view.copied = document.execCommand("copy") ? text : null;
  if (view.copied) getSelection().removeAllRanges();
  setTimeout(() => {
    if (view.copied === text) view.copied = null;
  }, COPIED_FOR_MS);
}

/** Unfolds a venue, scrolls to it, and gives the focus to the part of it that `selector` names. */
function showVenue(name, selector) {
  view.settings.set(`fold ${name}`, "open");
  draw();
  const section = [...document.querySelectorAll("[data-venue]")].find((section) => section.dataset.venue === name);
  section.querySelector(selector).focus({ preventScroll: true });
  section.scrollIntoView();
}

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  const { setting, value, showVenue: venue, showChart, at } = button.dataset;
  if (setting) choose(setting, value);
  if (button.dataset.copy) copy(button);
  if (venue) showVenue(venue, ".fold");
  if (showChart) {
    showVenue(showChart, ".plot");
    const { period } = view.histories.get(view.range.id).venues.find((venue) => venue.name === showChart);
    view.cursor = { key: historyKey(showChart), share: shareOf(period, Number(at)), isPinned: true };
  }
  draw();
});

function moveCursor(cursor) {
  if (!cursor && !view.cursor) return;
  view.cursor = cursor;
  drawSoon();
}

for (const type of ["pointerdown", "pointermove"]) {
  addEventListener(type, (event) => {
    const chart = event.target.closest?.("[data-chart]");
    const box = chart?.getBoundingClientRect();
    // A cursor that was placed by a key or a button stays while the mouse moves about elsewhere.
    if (chart) moveCursor({ key: chart.dataset.chart, share: (event.clientX - box.left) / box.width });
    else if (type === "pointerdown" || !view.cursor?.isPinned) moveCursor(null);
  });
}

// A finger that is lifted, or that begins to scroll, leaves the page without moving off the chart.
addEventListener("pointerout", (event) => {
  if (!event.relatedTarget && !view.cursor?.isPinned) moveCursor(null);
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => {
    if (event.pointerType !== "mouse") moveCursor(null);
  });
}

addEventListener("focusout", () => {
  if (view.cursor?.isPinned) moveCursor(null);
});

addEventListener("keydown", (event) => {
  const { chart: key, steps } = event.target.dataset ?? {};
  if (!key || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") return moveCursor(null);
  const step = Math.floor((cursorOn(key) ?? 1) * steps);
  const wanted = { ArrowLeft: step - 1, ArrowRight: step + 1, PageDown: step - 12, PageUp: step + 12, Home: 0, End: steps - 1 }[event.key];
  if (wanted === undefined) return;
  event.preventDefault();
  moveCursor({ key, share: (clamp(wanted, 0, steps - 1) + 0.5) / steps, isPinned: true });
});

addEventListener("submit", (event) => {
  event.preventDefault();
  // Anything else could not be sent in a header, and is no part of a token.
  sessionStorage.setItem("token", event.target.elements.token.value.replace(/[^!-~]/g, ""));
  event.target.reset();
  event.target.elements.token.focus();
  pollNow();
});

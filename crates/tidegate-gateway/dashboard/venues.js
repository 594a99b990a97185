
// Lays out the venues: an index to jump by, and a section for each that folds to one line.

/** Up to this many venues start unfolded. Of more, a desktop unfolds the first and a phone none. */
const UNFOLDED = { desktop: 3, phone: 2 };

/** A venue's title without its host. */
const shortTitle = (venue) => venue.title.split("@")[0];

/**
 * Each of `venues` has a `name`, a `title`, a `share` of its fullest pool, a `note`, the `alarms` that mark it, and
 * functions that draw its `sparkline` and its `body`.
 */
function venueSections(venues) {
  const isFew = venues.length <= (PHONE.matches ? UNFOLDED.phone : UNFOLDED.desktop);
  const isOpen = (venue, at) => {
    const chosen = view.settings.get(`fold ${venue.name}`);
    return chosen ? chosen === "open" : isFew || (at === 0 && !PHONE.matches);
  };
  const entry = (venue) =>
    el(`button.plain${venue.alarms.length ? `.marked.${venue.alarms[0].tone}` : ""}`, { "data-show-venue": venue.name }, named(shortTitle(venue)));
  const needsIndex = venues.length > 2 && venues.some(isOpen);
  return el(".venues",
    el("nav.index", { "aria-label": "Venues" }, needsIndex && venues.map(entry)),
    venues.map((venue, at) => venueSection(venue, isOpen(venue, at))));
}

function venueSection(venue, isOpen) {
  const host = venue.title.split(/@(.*)/)[1];
  const marks = [...new Map(venue.alarms.map((alarm) => [alarm.title, alarm.tone]))].slice(0, 2);
  return el(isOpen ? "section.venue" : "section.venue.folded", { "data-venue": venue.name },
    el("h2", el("button.fold", sets(`fold ${venue.name}`, isOpen ? "closed" : "open"), { "aria-expanded": isOpen },
      el("span.label",
        el("span.title", named(shortTitle(venue))),
        host && el("span.tag", named(host)),
        el("span.quiet", venue.note),
        marks.map(([title, tone]) => el(`span.pill.${tone}`, title))),
      !isOpen && [canvas("sparkline", venue.sparkline()), el("span.figure", percent(venue.share))])),
    isOpen && venue.body());
}

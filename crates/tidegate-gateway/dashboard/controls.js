
// The small parts that several cards share: buttons, lists, tables and commands. `input.js` acts on their `data-` attributes.

const MORE_AT_ONCE = 50;
const BOT_COLOURS = 7;

/** The attributes of a button that stores a choice in `view.settings`. */
const sets = (setting, value) => ({ "data-setting": setting, "data-value": value });

/** Buttons of which one is pressed. */
function choices(setting, label, options, chosen) {
  const button = ([value, text]) => el("button", sets(setting, value), { "aria-pressed": value === chosen }, text);
  return el(".choices", { role: "group", "aria-label": label }, options.map(button));
}

/** The first few items, and buttons for more and for fewer. */
function some(items, few, setting, draw) {
  const shown = Number(view.settings.get(setting) ?? few);
  const more = Math.min(items.length - shown, MORE_AT_ONCE);
  return [
    draw(items.slice(0, shown)),
    items.length > few && el(".more",
      more > 0 && el("button.link", sets(setting, shown + more), `Show ${amount(more)} more`),
      shown > few && el("button.link", sets(setting, few), "Show fewer")),
  ];
}

function table(headings, rows) {
  return el("table",
    el("thead", el("tr", headings.map((heading) => el("th", heading)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell))))));
}

/** Text for a terminal, with a button that copies it. */
function copyable(text) {
  return el(".command", el("code", text),
    el("button.plain", { "data-copy": text, "aria-live": "polite" }, view.copied === text ? "Copied" : "Copy"));
}

function tile(label, value, note, isAlarming) {
  return el(".card.tile", el("h3", label), el(isAlarming ? "strong.bad" : "strong", value), el("p.quiet", note));
}

/** One line of a ranking. Each of `parts` is a colour's class and a share of the bar. */
function rankedRow(label, value, share, parts) {
  return el(".row",
    el("span.name", label),
    el("span.figure", amount(value), el("span.quiet.share", percent(share || 0))),
    el("span.bar", parts.map(([colour, part, title]) => el(`i.${colour}`, { style: width(part) }, title && { title }))));
}

const usualColours = new Map();

/** Gives the first few of these bots a colour each, and the rest grey. Where it can, a bot has one colour in all cards. */
function botColours(bots) {
  const owners = Array(BOT_COLOURS).fill(null);
  const first = bots.slice(0, BOT_COLOURS);
  for (const bot of first) if (usualColours.has(bot)) owners[usualColours.get(bot)] ??= bot;
  for (const bot of first) {
    if (!owners.includes(bot)) owners[owners.indexOf(null)] = bot;
    if (!usualColours.has(bot)) usualColours.set(bot, owners.indexOf(bot));
  }
  return (bot) => (owners.includes(bot) ? `bot${owners.indexOf(bot)}` : "rest");
}

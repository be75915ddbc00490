// A model's heat maps for one question, and the command that draws them.
const LONGEST_COMMAND = 20000; // characters of context; a longer one is given in a file
const PRINTED_TOKENS = 45; // in a line

// A weight comes as its square root in thousandths, which also keeps small ones visible.
const shade = (root) => `background: rgb(23 78 140 / ${root / 1000})`;
const percent = (root) => `${Number((root ** 2 / 1e4).toPrecision(2))}%`;

function scale() {
  const steps = [0, 0.1, 1, 5, 10, 25, 50, 100].map((step) =>
    make("span", {}, make("i", { style: shade(100 * Math.sqrt(step)) }), `${step}%`));
  return make("p", { className: "scale note" }, ...steps);
}

// Of all the context's tokens, or of those from `first` up to `last`.
function heatTable(item, n, first, last) {
  const { start, end, asked, attention } = item.answers[n].maps;
  const offsets = item.answers[n].maps.offsets.slice(first, last);
  const [slice] = sliceOf(item);
  const tokens = offsets.map((span) => slice(...span));
  const row = (name, cells) => make("tr", {}, make("th", { scope: "row" }, name), ...cells);
  const weights = (name, values) => row(name, values.slice(first, last).map((value, p) =>
    make("td", { title: `${name}, ${tokens[p]}: ${percent(value)}`, style: shade(value) })));
  const marked = (name, className, spans) => row(name, offsets.map(([from, to]) =>
    make("td", spans.some(([a, b]) => a < to && from < b) ? { className } : {})));
  const block = (title, rows) => make("tbody", {},
    make("tr", {}, make("th", { colSpan: tokens.length + 1, className: "title" },
      make("b", {}, title))),
    ...rows);
  const head = tokens.map((token) => make("th", { scope: "col" }, make("span", {}, token)));
  return make("table", { className: "heat" },
    make("thead", {}, row("", head),
      marked("gold", "gold", item.spans),
      marked(NAMES[n], "ab"[n], [item.answers[n].span].filter(Boolean))),
    block("The answer's probabilities", [weights("start", start), weights("end", end)]),
    ...attention.map(([name, rows]) =>
      block(`Attention: ${name}`, rows.map((values, q) => weights(asked[q], values)))));
}

function showHeatMaps(details, item, n) {
  const box = make("div", { className: "scroll", tabIndex: 0 }, heatTable(item, n));
  const printed = make("div", { className: "printed" });
  details.append(box, printed, scale());
  const { peak: column, attention, offsets } = item.answers[n].maps;
  addEventListener("beforeprint", () => { // paper does not scroll, so it gets the map in lines
    printed.replaceChildren();
    for (let first = 0; first < offsets.length; first += PRINTED_TOKENS) {
      printed.append(heatTable(item, n, first, first + PRINTED_TOKENS));
    }
  });
  if (!attention.length) details.append(make("p", { className: "note" }, noAttention[n]));
  const peak = box.querySelectorAll('th[scope="col"]')[column];
  const labels = box.querySelector("th").offsetWidth;
  box.scrollLeft = peak.offsetLeft - (labels + box.clientWidth) / 2;
}

// One word for a shell. A terminal would obey a pasted control character, even inside quotes.
function quoted(text) {
  const printable = text.replace(/[\0-\t\v-\x1f\x7f-\x9f]/g, " ");
  return `'${printable.replace(/['\\]/g, "'\\$&'")}'`;
}

function showCommand(details, item, n) {
  const context = contexts[item.context];
  const long = context.length > LONGEST_COMMAND;
  const given = long ? "--context-file context.txt" : `--context ${quoted(context)}`;
  const command = `${commands[n]} --question ${quoted(item.question)} ${given} --output maps.pdf`;
  details.append(make("pre", { className: "command" }, command));
  if (long) {
    const href = URL.createObjectURL(new Blob([context], { type: "text/plain" }));
    details.append(make("a", { href, download: "context.txt" }, "Save context.txt"));
  }
}

function heatMaps(item, n) {
  const drawn = item.answers[n].maps;
  const whose = NAMES.length > 1 ? `${NAMES[n]}'s heat maps` : "Heat maps";
  const details = make("details", { className: "ab"[n] },
    make("summary", {}, drawn ? `${whose}, and their command` : `${whose}: the command that draws them`));
  details.addEventListener("toggle", () => {
    if (drawn) showHeatMaps(details, item, n);
    showCommand(details, item, n);
  }, { once: true });
  return details;
}

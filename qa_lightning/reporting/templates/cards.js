// One question's card. Text from the data only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const { contexts, items, commands, noAttention } = JSON.parse(byId("data").textContent);
const NAMES = commands.length > 1 ? ["A", "B"] : ["Predicted"];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Offsets count code points, and JavaScript's strings do not.
function sliceOf(item) {
  const characters = Array.from(contexts[item.context]);
  return [(start, end) => characters.slice(start, end).join(""), characters.length];
}

const MARGIN = 1500; // characters of a long context shown around the marked spans

function markedContext(item) {
  const [slice, length] = sliceOf(item);
  const spans = [
    ...item.spans.map((span) => ["gold", span]),
    ...item.answers.map(({ span }, n) => ["ab"[n], span]).filter(([, span]) => span),
  ];
  const cuts = [...new Set([0, length, ...spans.flatMap(([, span]) => span)])]
    .sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, n) => {
    const start = cuts[n];
    const here = spans.filter(([, [a, b]]) => a <= start && end <= b);
    if (here.length) {
      const className = [...new Set(here.map(([name]) => name))].join(" ");
      const mark = make("mark", { className }, slice(start, end));
      const ending = here.filter(([name, span]) => name !== "gold" && span[1] === end);
      if (NAMES.length > 1 && ending.length) {
        mark.dataset.ends = ending.map(([name]) => name.toUpperCase()).join("");
      }
      return mark;
    }
    if (end - start <= 3 * MARGIN) return slice(start, end);
    return `${slice(start, start + MARGIN)} […] ${slice(end - MARGIN, end)}`;
  });
  return make("p", { className: "context" }, ...pieces);
}

function prediction({ text, kind, f1, occurrences }, n) {
  let note = `${kind}, F1 ${Math.round(f1)}`;
  if (occurrences === 0) note += "; it is not in the context";
  if (occurrences > 1) note += `; its place is a guess, as it occurs ${occurrences} times`;
  return make("p", { className: `prediction ${"ab"[n]}` },
    make("b", {}, `${NAMES[n]}:`), ` ${text === null ? "(missing)" : text || "(no answer)"} `,
    make("span", { className: "note" }, note));
}

function card(item) {
  const placed = item.spans.length ? ", so its place is a guess" : "";
  return make("article", { tabIndex: -1 },
    make("h3", {}, item.question),
    make("p", { className: "note id" }, item.id),
    make("p", {}, make("b", {}, "Gold:"), ` ${item.gold.join(" | ") || "(no answer)"} `,
      make("span", { className: "note" }, item.doubt ? item.doubt + placed : "")),
    ...item.answers.map(prediction),
    markedContext(item),
    ...item.answers.flatMap((_, n) => (commands[n] ? [heatMaps(item, n)] : [])));
}

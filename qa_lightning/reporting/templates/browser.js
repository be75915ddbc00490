// The example browser. Text from the data only ever becomes text nodes.
const { contexts, items } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 20;
const MARGIN = 1500; // characters of a long context shown around the marked spans
const byId = (id) => document.getElementById(id);
let matching = [];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function markedContext(item) {
  const characters = Array.from(contexts[item.context]); // offsets count code points
  const spans = [["gold", item.span], ...item.answers.map((a, n) => ["ab"[n], a.span])]
    .filter(([, span]) => span);
  const cuts = [...new Set([0, characters.length, ...spans.flatMap(([, span]) => span)])]
    .sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, n) => {
    const start = cuts[n];
    const text = (from, to) => characters.slice(from, to).join("");
    const names = spans.filter(([, [a, b]]) => a <= start && end <= b).map(([name]) => name);
    if (names.length) return make("mark", { className: names.join(" ") }, text(start, end));
    if (end - start <= 3 * MARGIN) return text(start, end);
    return `${text(start, start + MARGIN)} […] ${text(end - MARGIN, end)}`;
  });
  return make("p", { className: "context" }, ...pieces);
}

function heatTable({ tokens, pointers, attention }) {
  const rows = (named, colour) => named.map(([name, values]) =>
    make("tr", {}, make("th", { scope: "row" }, name), ...values.map((value, n) =>
      make("td", {
        title: `${name}, ${tokens[n]}: ${value}%`,
        style: `background: rgb(${colour} / ${Math.sqrt(value / 100)})`,
      }))));
  const head = tokens.map((token) => make("th", { scope: "col" }, make("span", {}, token)));
  return make("table", { className: "heat" },
    make("tr", {}, make("th", { scope: "row" }), ...head),
    ...rows(pointers, "217 72 15"), ...rows(attention, "37 99 168"));
}

function card(item) {
  const several = item.answers.length > 1;
  const article = make("article", {},
    make("h3", {}, item.question),
    make("p", {}, `Gold: ${item.gold.join(" | ")}`),
    ...item.answers.map((answer, n) => make("p", { className: "prediction" },
      `${several ? "AB"[n] : "Predicted"}: ${answer.text ?? "(none)"} `,
      make("span", { className: "note" }, `${answer.kind}, F1 ${answer.f1}`))),
    markedContext(item));
  if (item.maps) {
    const title = `${several ? "A's p" : "P"}ointers (orange) and attention over the question (blue)`;
    const details = make("details", {}, make("summary", {}, title));
    const draw = () => details.append(make("div", { className: "scroll" }, heatTable(item.maps)));
    details.addEventListener("toggle", draw, { once: true });
    article.append(details);
  }
  return article;
}

function showMore() {
  const list = byId("examples");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(card));
  byId("more").hidden = list.children.length >= matching.length;
}

function filter() {
  const kind = byId("kind").value;
  const winner = Number(byId("winner")?.value ?? 0);
  const words = byId("search").value.toLowerCase();
  matching = items.filter(({ question, answers }) =>
    (!kind || answers.some((answer) => answer.kind === kind))
    && (!winner || Math.sign(answers[0].f1 - answers[1].f1) === winner)
    && question.toLowerCase().includes(words));
  byId("count").textContent = `${matching.length.toLocaleString("en")} questions`;
  byId("examples").replaceChildren();
  showMore();
}

document.querySelector(".controls").addEventListener("input", filter);
byId("more").addEventListener("click", showMore);
filter();

// The filters, and the list of the cards that pass them.
const PAGE = 20;
const controls = [...document.querySelectorAll(".controls input, .controls select")];
const list = byId("examples");
let matching = [];

// Letters whose stroke or ligature Unicode does not take apart.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", "’": "'" };
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "")
  .replace(/[ßæœøłđı’]/g, (letter) => PLAIN[letter]);

function searched(item) {
  const texts = () => [item.id, item.question, ...item.gold, ...item.answers.map((a) => a.text)];
  return item.searched ??= folded(texts().join("\n"));
}

function showMore() {
  const cards = matching.slice(list.children.length, list.children.length + PAGE).map(card);
  list.append(...cards);
  byId("more").hidden = list.children.length >= matching.length;
  return cards;
}

const chosen = () => Object.fromEntries(controls.map(({ id, value }) => [id, value]));

function filter() {
  const { search, kind, word, length, winner } = chosen();
  const words = folded(search).split(/\s+/).filter(Boolean);
  const isOfKind = (answer) =>
    (kind === "all wrong answers" ? answer.kind !== "correct" : answer.kind === kind);
  matching = items.filter((item) =>
    (!kind || item.answers.some(isOfKind))
    && (!word || item.word === word)
    && (!length || item.length === length)
    && (!winner || Math.sign(item.answers[0].f1 - item.answers[1].f1) === Number(winner))
    && words.every((each) => searched(item).includes(each)));
  const count = matching.length;
  byId("count").textContent = `${count.toLocaleString("en")} question${count === 1 ? "" : "s"}`;
  list.replaceChildren();
  showMore();
}

// The filters live in the address, so that Back, a reload and a bookmark all restore them.
function restore() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) control.value = stored.get(control.id) ?? "";
  filter();
}

document.querySelector(".controls").addEventListener("input", () => {
  filter();
  const stored = new URLSearchParams(Object.entries(chosen()).filter(([, value]) => value));
  history.replaceState(null, "", `#${stored}`);
  if (byId("browser").getBoundingClientRect().top < 0) byId("browser").scrollIntoView();
});
byId("more").addEventListener("click", () => showMore()[0].focus());
addEventListener("hashchange", restore);
restore();

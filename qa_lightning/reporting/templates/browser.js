// The filters, and the list of the cards that pass them.
const PAGE = 20;
const bar = document.querySelector(".controls");
const controls = [...bar.querySelectorAll("input, select")];
const list = byId("examples");
let matching = [];

// Letters whose stroke or ligature Unicode does not take apart.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", "’": "'" };
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "")
  .replace(/[ßæœøłđı’]/g, (letter) => PLAIN[letter]).replace(/\s+/g, " ");

// Single words, and phrases in quotes. The last quote may not have been typed yet.
const termsOf = (search) => [...folded(search).matchAll(/["“„]([^"“”]*)["“”]?|[^\s"“”„]+/g)]
  .map(([word, phrase]) => (phrase ?? word).trim()).filter(Boolean);

// A hexadecimal id holds most short numbers somewhere. So a term finds an id only as the whole of
// it, as one of its parts or as a long beginning.
const LONG_BEGINNING = 8;

function isFound(item, term) {
  const texts = () => [item.question, ...item.gold, ...item.answers.map((a) => a.text ?? "")];
  item.searched ??= { text: texts().map(folded).join("\n"), id: folded(item.id) };
  const { text, id } = item.searched;
  return text.includes(term) || id === term
    || (term.length >= LONG_BEGINNING && id.startsWith(term))
    || (id.includes(term) && id.split(/[^\p{L}\p{N}]+/u).includes(term));
}

function showMore() {
  const cards = matching.slice(list.children.length, list.children.length + PAGE).map(card);
  list.append(...cards);
  byId("more").hidden = list.children.length >= matching.length;
  return cards;
}

const chosen = () => Object.fromEntries(controls.map(({ id, value }) => [id, value]));

function filter() {
  const { search, kind, whose, word, length, winner } = chosen();
  const terms = termsOf(search);
  const isOfKind = (answer) =>
    (kind === "all wrong answers" ? answer.kind !== "correct" : answer.kind === kind);
  matching = items.filter((item) =>
    (!kind || (whose ? isOfKind(item.answers[whose]) : item.answers.some(isOfKind)))
    && (!word || item.word === word)
    && (!length || item.length === length)
    && (!winner || Math.sign(item.answers[0].f1 - item.answers[1].f1) === Number(winner))
    && terms.every((term) => isFound(item, term)));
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

bar.addEventListener("input", () => {
  filter();
  const stored = new URLSearchParams(Object.entries(chosen()).filter(([, value]) => value));
  history.replaceState(null, "", `#${stored}`);
  if (byId("browser").getBoundingClientRect().top < 0) byId("browser").scrollIntoView();
});
// To the browser, what lies under the sticky bar is in view.
list.addEventListener("focusin", ({ target }) => requestAnimationFrame(() => {
  const covered = Math.max(0, bar.getBoundingClientRect().bottom) - target.getBoundingClientRect().top;
  if (covered > 0 && target.matches(":focus-visible")) scrollBy(0, -covered - 8);
}));
byId("more").addEventListener("click", () => showMore()[0].focus());
addEventListener("hashchange", restore);
restore();

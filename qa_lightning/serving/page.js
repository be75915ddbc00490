// Strings are appended as text, and the server cuts them, so no offset is counted here.
const byId = (id) => document.getElementById(id);
const [context, question, problem, results] = ["context", "question", "problem", "results"].map(byId);
const [useDocuments, useText] = ["use-documents", "use-text"].map(byId);
const MOST_LISTED = 1000;
const MS_BETWEEN_LOOKS = 2000;
const WEAK = 0.2; // an answer of a lower probability is shown as a guess
let described = ""; // the server's last description of itself
let underWay = null; // the AbortController of the question that is being answered

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The form. The tab stores it, so that it outlasts Back, and a reload while the server is down.

function remember() {
  const source = document.querySelector("[name=source]:checked")?.id;
  try {
    sessionStorage.form = JSON.stringify({ source, context: context.value, question: question.value });
  } catch {} // a browser may refuse a long text, or any storage
}

function restore() {
  try {
    const stored = JSON.parse(sessionStorage.form);
    [context.value, question.value] = [stored.context, stored.question];
    byId(stored.source).checked = true;
  } catch {} // nothing was stored, or nothing was chosen yet
}

function showChoice() {
  byId("pasted").hidden = useDocuments.checked;
  byId("listing").hidden = !useDocuments.checked;
}

function list(details, title, lines) {
  const shown = lines.slice(0, MOST_LISTED);
  if (lines.length > shown.length) shown.push(`and ${lines.length - shown.length} more`);
  details.querySelector("summary").textContent = title;
  details.querySelector("ul").replaceChildren(...shown.map((line) => element("li", "", line)));
}

async function describeServer() {
  const reply = await fetch("about").then((x) => x.ok && x.text()).catch(() => null);
  if (!reply || reply === described) return; // asking says what is wrong
  const { abstains, documents } = JSON.parse((described = reply));
  byId("always").hidden = abstains;
  if (!useDocuments.checked && !useText.checked) (documents ? useDocuments : useText).checked = true;
  remember();
  byId("choice").hidden = !documents && useText.checked;
  showChoice();
  const { read, skipped } = documents ?? { read: [], skipped: [] };
  const causes = skipped.map(({ name, cause }) => `${name}: ${cause}`);
  list(byId("read"), counted(read.length, "document"), read);
  list(byId("skipped"), `${causes.length} skipped, wholly or in part`, causes);
  byId("skipped").hidden = !causes.length;
}

// Results.

const COLUMNS = /[^\s.!?:](?: {2,}|\t)[ \t]*\S.*\r?\n.*[^\s.!?:](?: {2,}|\t)[ \t]*\S/; // in two lines
const WRAP = /(?<=[^\r\n]{30}[\p{L},])[ \t]*\r?\n[ \t]*(?=\p{Ll}(?!\p{L}{0,3}[.)] ))/gu;

// Only a line end that is clearly inside a sentence becomes a space, as rows must stay lines.
function unwrapped(parts) {
  const padded = (wrap, kept) => kept.padEnd(wrap.length, "\0"); // so the parts keep their lengths
  const isProse = (block) => /[.!?]["”’)]?(\s|$)/.test(block) && !COLUMNS.test(block);
  const text = parts.join("")
    .replace(/(?<=\xad)[ \t]*\r?\n[ \t]*/g, (wrap) => padded(wrap, ""))
    .split(/(\n\s*\n)/)
    .map((block) => (isProse(block) ? block.replace(WRAP, (wrap) => padded(wrap, " ")) : block))
    .join("");
  let end = 0;
  return parts.map((part) => text.slice(end, (end += part.length)).replaceAll("\0", ""));
}

function card(answer, excerpt, place) {
  const parts = [excerpt.earlier, excerpt.before, answer.text, excerpt.after, excerpt.later];
  const [earlier, before, marked, after, later] = excerpt.is_log ? parts : unwrapped(parts);
  const isWeak = answer.score < WEAK;
  const facts = [
    place > 0 && "Runner-up",
    `probability ${answer.score.toFixed(2)}`,
    excerpt.name,
    answer.page && `page ${answer.page}`,
  ];
  const mark = element("mark", "", marked);
  mark.removeAttribute("dir");
  const passage = element("p", "passage");
  function fill(isLong) {
    const [left, right] = isLong ? [earlier + before, after + later] : [before, after];
    const hasLines = excerpt.is_log || COLUMNS.test(left + marked + right);
    const gap = hasLines ? "\n" : " ";
    const opening = excerpt.more_earlier || (earlier && !isLong) ? `…${gap}` : "";
    const closing = excerpt.more_later || (later && !isLong) ? `${gap}…` : "";
    passage.replaceChildren(opening + left, mark, right + closing);
    passage.classList.toggle("lines", hasLines);
  }
  let isLong = false;
  fill(isLong);
  const made = element(
    "article", isWeak ? "weak" : "",
    element("h3", "", isWeak ? `A weak guess: ${marked}` : marked),
    element("p", "note", facts.filter(Boolean).join(" · ")),
    element("p", "headings", excerpt.headings.join(" › ")),
    passage,
  );
  if (earlier || later) {
    const button = made.appendChild(element("button", "quiet", "Show more text"));
    button.onclick = () => {
      fill((isLong = !isLong));
      button.textContent = isLong ? "Show less text" : "Show more text";
      mark.scrollIntoView({ block: "nearest" });
    };
  }
  return made;
}

const worthShowing = (answer) => answer.score.toFixed(2) !== "0.00" && /[\p{L}\p{N}]/u.test(answer.text);

function show(asked, { answers, excerpts }) {
  const where = "context" in asked ? "the text" : "the documents";
  const cards = answers[0].text
    ? answers.flatMap((answer, n) => (n === 0 || worthShowing(answer) ? [card(answer, excerpts[n], n)] : []))
    : [element("article", "", element("h3", "", `No answer was found in ${where}.`))];
  const result = element("section", "", element("h2", "", asked.question), ...cards);
  results.prepend(result);
  (result.querySelector("mark") ?? result).scrollIntoView({ block: "nearest" });
}

// Asking.

const TOO_LONG = "The text is too long. Paste a part of it, of less than 1 MB.";
const STOPPED = "The server has stopped or cannot be reached. Start qa serve, then ask again.";

async function whyRefused(response) {
  if (response.status === 413) return TOO_LONG;
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 503) {
    return detail?.includes("stopping") ? STOPPED : "The server is busy. Ask again in a moment.";
  }
  if (response.status === 422 && detail) {
    const cause = detail.replaceAll("the context", "the text");
    const advice = cause.includes("documents")
      ? "Check the server's folder, or paste a text."
      : "Change it, then ask again.";
    return `${cause[0].toUpperCase()}${cause.slice(1)}. ${advice}`;
  }
  return `The request failed with status ${response.status}. Ask again. If it fails again, look at the server's terminal.`;
}

function stopWaiting(status) {
  underWay?.abort();
  underWay = null;
  if (document.activeElement === byId("cancel")) question.focus();
  byId("cancel").hidden = true;
  byId("status").textContent = status;
}

function complain(message, field) {
  problem.textContent = message;
  field?.focus({ preventScroll: true });
  if (message) problem.scrollIntoView({ block: "nearest" });
}

async function ask() {
  stopWaiting("");
  complain("");
  const asked = { question: question.value.trim(), top: 3, distinct: true, excerpts: true };
  if (!useDocuments.checked) asked.context = context.value;
  if (asked.context?.trim() === "") return complain("There is no text yet. Paste one into the Text box.", context);
  if (!asked.question) return complain("There is no question yet. Type one into the Question box.", question);
  const body = new Blob([JSON.stringify(asked)], { type: "application/json" });
  if (body.size > 1e6) return complain(TOO_LONG); // the server may hang up before it is all sent

  const { signal } = (underWay = new AbortController());
  byId("cancel").hidden = false;
  byId("status").textContent = `Looking for the answer to “${asked.question}”…`;
  let reply = null, cause = STOPPED;
  try {
    const response = await fetch("answer", { method: "POST", body, signal });
    if (response.ok) reply = await response.json();
    else cause = await whyRefused(response);
  } catch {} // the cause stands
  if (signal.aborted) return;
  stopWaiting("");
  if (reply) show(asked, reply);
  else complain(cause);
  describeServer();
}

const form = document.querySelector("form");
form.onsubmit = (event) => {
  event.preventDefault();
  remember();
  ask();
};
form.oninput = (event) => {
  if (event.target === context) useText.checked = true; // also before the server has been heard
  showChoice();
  remember();
};
byId("cancel").onclick = () => stopWaiting("Cancelled.");

async function follow() {
  if (!document.hidden || !described) await describeServer();
  setTimeout(follow, MS_BETWEEN_LOOKS);
}

restore();
showChoice();
follow();

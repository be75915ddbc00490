// Strings are appended as text, and the server cuts them, so no offset is counted here.
const byId = (id) => document.getElementById(id);
const [context, question, problem, results] = ["context", "question", "problem", "results"].map(byId);
const useDocuments = byId("use-documents");
const MOST_LISTED = 1000;
let underWay = null; // the AbortController of the question that is being answered

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The form. It is kept in this tab's history, so that Back restores it.

function remember() {
  const state = { pasted: byId("use-text").checked, context: context.value, question: question.value };
  try {
    history.replaceState(state, "");
  } catch {} // a browser may refuse a large state, or frequent changes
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
  const response = await fetch("about").catch(() => null);
  if (!response?.ok) return; // asking says what is wrong
  const { abstains, documents } = await response.json();
  byId("always").hidden = abstains;
  byId("choice").hidden = !documents;
  useDocuments.checked = Boolean(documents) && !byId("use-text").checked;
  showChoice();
  if (!documents) return;
  const skipped = documents.skipped.map(({ name, cause }) => `${name}: ${cause}`);
  list(byId("read"), counted(documents.read.length, "document"), documents.read);
  list(byId("skipped"), `${skipped.length} skipped, wholly or in part`, skipped);
  byId("skipped").hidden = !skipped.length;
}

// Results.

// A line end inside a sentence becomes a space. The parts keep their lengths.
function unwrapped(parts) {
  const inside = /(?<=[^\r\n]{30}[^\s.:;!?|])[ \t]*\r?\n(?=[ \t]*[\p{L}\p{N}("“](?!\d*[.)] ))/gu;
  const text = parts.join("")
    .replace(/(?<=\xad)[ \t]*\r?\n[ \t]*/g, (wrap) => "\0".repeat(wrap.length))
    .replace(inside, (wrap) => " ".repeat(wrap.length));
  let end = 0;
  return parts.map((part) => text.slice(end, (end += part.length)).replaceAll("\0", ""));
}

function card(answer, excerpt, place) {
  const [earlier, before, marked, after, later] =
    unwrapped([excerpt.earlier, excerpt.before, answer.text, excerpt.after, excerpt.later]);
  const facts = [
    place > 0 && "Runner-up",
    `probability ${answer.score.toFixed(2)}`,
    excerpt.name,
    answer.page && `page ${answer.page}`,
  ];
  const more = [earlier, later].map((text) => Object.assign(element("span", "", text), { hidden: true }));
  const mark = element("mark", "", marked);
  for (const inline of [mark, ...more]) inline.removeAttribute("dir");
  const made = element(
    "article", "",
    element("h3", "", marked),
    element("p", "note", facts.filter(Boolean).join(" · ")),
    element("p", "headings", excerpt.headings.join(" › ")),
    element("p", "passage", more[0], before, mark, after, more[1]),
  );
  if (earlier || later) {
    const button = made.appendChild(element("button", "quiet", "Show more text"));
    button.onclick = () => {
      for (const part of more) part.hidden = !part.hidden;
      button.textContent = more[0].hidden ? "Show more text" : "Show less text";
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
  field?.focus();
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
form.oninput = () => {
  showChoice();
  remember();
};
byId("cancel").onclick = () => stopWaiting("Cancelled.");
for (const details of document.querySelectorAll("details")) details.ontoggle = describeServer;
byId("use-text").checked = history.state?.pasted ?? false;
context.value = history.state?.context ?? "";
question.value = history.state?.question ?? "";
describeServer();

// The page's data, and how elements are made. Text from the data only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const { contexts, items, commands } = JSON.parse(byId("data").textContent);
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

// The page can be read without this. It only ever sets text, never markup.
"use strict";

const LINES_AROUND = 5;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// One line of C. Says whether it ends inside a comment.
function colour(code, startsInComment) {
  const tokens = /(\/\*.*?(?:\*\/|$)|\/\/.*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b\d\w*)|(^\s*#\s*\w+|\b(?:break|case|const|continue|default|do|else|enum|extern|for|goto|if|inline|return|sizeof|static|struct|switch|typedef|union|volatile|while)\b)/g;
  const skipped = startsInComment ? 2 : 0;
  const text = (startsInComment ? "/*" : "") + code.textContent;
  let [end, isOpen] = [skipped, false];
  code.replaceChildren();
  for (const { 0: token, 1: comment, 2: literal, index } of text.matchAll(tokens)) {
    const kind = comment ? "comment" : literal ? "literal" : "keyword";
    code.append(text.slice(end, index), element("span", kind, text.slice(Math.max(index, skipped), index + token.length)));
    end = index + token.length;
    isOpen = token.startsWith("/*") && !token.slice(2).endsWith("*/");
  }
  code.append(text.slice(end));
  return isOpen;
}

const coloured = new WeakSet();

function colourListing(listing) {
  if (!listing || coloured.has(listing)) return;
  coloured.add(listing);
  let [isInComment, last] = [false, 0];
  for (const line of listing.querySelectorAll(".line")) {
    const number = Number(line.firstChild.textContent);
    isInComment = colour(line.lastChild, isInComment && number === last + 1);
    last = number;
  }
}

function sourceAround(id) {
  const line = id && document.getElementById(id);
  if (!line) return [];
  colourListing(line.parentElement);
  const [file, number] = id.split("-");
  const first = Math.max(1, Number(number) - LINES_AROUND);
  const lines = Array.from({ length: 2 * LINES_AROUND + 1 }, (_, at) => document.getElementById(`${file}-${first + at}`));
  return lines.filter(Boolean).map((it) => element("div", it === line ? "line here" : "line", ...it.cloneNode(true).childNodes));
}

// What is known after these rows, by heading.
function valuesAfter(rows) {
  const [shared, own, held] = [new Map(), new Map(), new Map()];
  for (const { dataset: { thread, scene } } of rows) {
    const { call, values = {}, locals = {}, holds = [] } = JSON.parse(scene);
    Object.entries(values).forEach(([name, value]) => shared.set(name, value));
    own.set(thread, new Map([...(call ? [] : own.get(thread) ?? []), ...Object.entries(locals)]));
    held.set(thread, holds);
  }
  const mutexes = new Map([...held].flatMap(([thread, holds]) => holds.map((mutex) => [mutex, `held by ${thread}`])));
  return new Map([["Shared", shared], ["Mutexes", mutexes], ...own]);
}

function valueRows(now, before) {
  return [...now].filter(([, values]) => values.size > 0).flatMap(([heading, values]) => [
    element("tr", "", Object.assign(element("th", "", heading), { colSpan: 2 })),
    ...[...values].map(([name, value]) =>
      element("tr", before.get(heading)?.get(name) === value ? "" : "changed", element("td", "", name), element("td", "", value))),
  ]);
}

function animate(run) {
  const rows = [...run.querySelectorAll(".timeline tbody tr")];
  const shown = () => rows.filter((row) => run.classList.contains("full") || !row.classList.contains("idle"));
  let current;
  const show = (row) => {
    if (!row) return;
    current?.removeAttribute("aria-current");
    (current = row).setAttribute("aria-current", "step");
    const at = rows.indexOf(row);
    const file = document.getElementById(row.dataset.line)?.parentElement.dataset.file;
    run.querySelector(".status").textContent = `Step ${at + 1} of ${rows.length}: ${row.dataset.thread}${file ? `, in ${file}` : ""}`;
    run.querySelector(".window").replaceChildren(...sourceAround(row.dataset.line));
    run.querySelector(".values").replaceChildren(...valueRows(valuesAfter(rows.slice(0, at + 1)), valuesAfter(rows.slice(0, at))));
  };
  const press = (key) => {
    const [all, at] = [shown(), shown().indexOf(current)];
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[key];
    show(all[to]);
    return to !== undefined;
  };
  run.addEventListener("keydown", (event) => {
    if (!press(event.key)) return;
    event.preventDefault();
    current.scrollIntoView({ block: "nearest" });
  });
  run.addEventListener("click", ({ target }) => press(target.dataset.key) || show(target.closest(".timeline tbody tr")));
  run.addEventListener("change", ({ target }) => {
    run.classList.toggle("full", target.checked);
    if (!shown().includes(current)) press("Home");
  });
  run.querySelector(".inspector").hidden = false;
  show(run.querySelector(".fault") ?? shown()[0]);
}

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target?.matches(".line, .finding")) return;
  const folded = target.closest("details") ?? target.querySelector("details");
  if (folded) folded.open = true;
  target.scrollIntoView();
}

document.querySelectorAll("details[open] > .listing").forEach(colourListing);
document.addEventListener("toggle", ({ target }) => target.open && colourListing(target.querySelector(".listing")), true);
document.querySelectorAll(".run").forEach(animate);
addEventListener("hashchange", reveal);
reveal();

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((it) => (it.open = true));
  addEventListener("afterprint", () => folded.forEach((it) => (it.open = false)), { once: true });
});

"use strict";

const byId = (id) => document.getElementById(id);
const nameOf = (line) => line.title || String(line.item);
let liked = [];
// Answers can come out of order, so each search and each list knows whether it is the latest.
const latest = { search: 0, list: 0 };

// Titles and ids only ever become text nodes.
function element(tag, text, onClick) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (onClick) made.addEventListener("click", onClick);
  return made;
}

// An integer id may be too large for a JavaScript number, so it is kept as it was written.
const keepingIds = (key, value, context) =>
  key === "item" && typeof value === "number" && context ? context.source : value;

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (byId("token").value) headers.Authorization = `Bearer ${byId("token").value}`;
  const answer = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const content = JSON.parse(await answer.text(), keepingIds);
  if (answer.status === 401) {
    byId("token-field").hidden = false;
    throw new Error("Enter the server's token.");
  }
  if (!answer.ok) throw new Error(content.detail);
  return content;
}

function setLiked(lines) {
  liked = lines;
  byId("user").value = "";
  const remover = (line) => () => setLiked(liked.filter((other) => other !== line));
  byId("liked").replaceChildren(...liked.map((line) => element("button", nameOf(line), remover(line))));
  showList();
}

async function showMatches() {
  const turn = ++latest.search;
  const query = new URLSearchParams({ q: byId("search").value });
  const { items } = await ask(`search?${query}`).catch(() => ({ items: [] }));
  if (turn !== latest.search) return;
  const adder = (line) => () => setLiked([...liked.filter((other) => other.item !== line.item), line]);
  byId("matches").replaceChildren(...items.map((line) => element("button", nameOf(line), adder(line))));
}

async function showList() {
  const turn = ++latest.list;
  const [user, text] = [byId("user").value.trim(), byId("text").value.trim()];
  const whom = user ? { user } : { items: liked.map((line) => line.item), text: text || null };
  let items = [];
  let fault = "";
  try {
    ({ items } = await ask("recommend", whom));
  } catch (error) {
    fault = error.message;
  }
  if (turn !== latest.list) return;
  byId("error").textContent = fault;
  const rows = items.map((line) => element("li", nameOf(line)));
  byId("list").replaceChildren(...rows);
  for (const [place, line] of user || liked.length ? items.entries() : []) {
    const causes = await ask("explain", { ...whom, item: line.item, k: 1 }).catch(() => ({ items: [] }));
    if (turn !== latest.list) return;
    const [cause] = causes.items;
    if (cause?.score > 0) rows[place].append(element("small", `Because of ${nameOf(cause)}`));
  }
}

async function start() {
  const { model, users, items, reads_text: readsText } = await ask("health");
  byId("model").textContent = `${model}, for ${users.toLocaleString()} users and ${items.toLocaleString()} items`;
  byId("text-field").hidden = !readsText;
  await Promise.all([showMatches(), showList()]);
}

byId("search").addEventListener("input", showMatches);
byId("user").addEventListener("input", showList);
byId("text").addEventListener("input", () => setLiked(liked));
byId("token").addEventListener("input", start);
start();

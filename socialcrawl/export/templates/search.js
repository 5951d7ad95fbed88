// Reads the files that wacz_search.py writes.
const SHOWN = 20;
const FILES_AT_A_TIME = 30; // of texts, in which a phrase is looked for
const [form, input, report, list, more] = ["form", "input", "[role=status]", "ul", "#more"].map(
  (selector) => document.querySelector(selector),
);

async function load(path) {
  const reply = await fetch(path);
  if (!reply.ok) throw new Error(`The package's file ${path} cannot be read.`);
  return reply.json();
}

function words(text, layout) {
  const byLetter = (part) => Array.from(part, (letter) => layout.letters[letter] ?? letter).join("");
  let folded = byLetter(byLetter(text).normalize("NFKC"));
  for (const [run, plain] of Object.entries(layout.runs)) folded = folded.replaceAll(run, plain);
  return folded.match(new RegExp(layout.word, "gv")) ?? [];
}

function phrasesOf(query, layout) {
  const tokens = query.replace(/[“”„«»]/g, '"').match(/"[^"]*"?\*?|[^\s"]+/g) ?? [];
  if (tokens.some((token) => /^(OR|NOT)$|^[-(]/.test(token))) {
    throw new Error("OR, NOT, - and brackets do not work on this page.");
  }
  if (tokens.some((token) => /\*(?!"?$)/.test(token))) {
    throw new Error("* can stand only at the end of a word or phrase.");
  }
  const phrases = tokens
    .filter((token) => token !== "AND")
    .map((token) => ({ words: words(token, layout), isPrefix: /\*"?$/.test(token) }))
    .filter((phrase) => phrase.words.length);
  if (!phrases.length) throw new Error("That holds no letter, digit or emoji.");
  return phrases;
}

function fits(phrase, place, word) {
  const wanted = phrase.words[place];
  return phrase.isPrefix && place === phrase.words.length - 1 ? word?.startsWith(wanted) : word === wanted;
}

async function pagesWith(phrase, place, { starts }) {
  const pages = new Set();
  const first = starts.findLastIndex((start) => start <= phrase.words[place]);
  const shards = [...starts.keys()].filter((shard) => shard === first || fits(phrase, place, starts[shard]));
  for (const shard of shards) {
    for (const [word, steps] of await load(`words/${shard}`)) {
      let number = 0;
      if (fits(phrase, place, word)) steps.split(",").forEach((step) => pages.add((number += Number(step))));
    }
  }
  return pages;
}

function holds(text, phrase) {
  return text.some((_, start) => phrase.words.every((_, place) => fits(phrase, place, text[start + place])));
}

async function begin(query) {
  const layout = await load("layout");
  const phrases = phrasesOf(query, layout);
  const sets = await Promise.all(
    phrases.flatMap((phrase) => phrase.words.map((_, place) => pagesWith(phrase, place, layout))),
  );
  const waiting = [...sets[0]].filter((number) => sets.every((set) => set.has(number))).sort((a, b) => b - a);
  return { layout, waiting, inRows: phrases.filter((phrase) => phrase.words.length > 1), found: 0 };
}

// The word list does not tell whether words stand in a row, so that is checked in the texts.
async function next(search) {
  const { layout, waiting, inRows } = search;
  const files = new Map();
  const hits = [];
  while (waiting.length && hits.length < SHOWN && files.size < FILES_AT_A_TIME) {
    const number = waiting.pop();
    const file = Math.floor(number / layout.pagesInAFile);
    if (!files.has(file)) files.set(file, await load(`texts/${file}`));
    const [url, title, text] = files.get(file)[number % layout.pagesInAFile];
    const texts = inRows.length ? text.split(layout.betweenTexts).map((part) => words(part, layout)) : [];
    if (inRows.every((phrase) => texts.some((part) => holds(part, phrase)))) hits.push({ url, title });
  }
  search.found += hits.length;
  return hits;
}

function summary({ found, waiting, inRows }) {
  const count = (number) => number.toLocaleString("en");
  if (!inRows.length || !waiting.length) return `${count(found + waiting.length)} found`;
  return `${count(found)} found so far. ${count(waiting.length)} more hold the words, perhaps not in a row`;
}

let current;

async function show(wanted) {
  more.hidden = true;
  report.textContent = "Searching…";
  try {
    const search = await wanted;
    const hits = await next(search);
    if (wanted !== current) return;
    for (const { url, title } of hits) {
      const link = list.appendChild(document.createElement("li")).appendChild(document.createElement("a"));
      Object.assign(link, { href: url, textContent: title, dir: "auto" });
    }
    report.textContent = summary(search);
    more.hidden = !search.waiting.length;
  } catch (error) {
    if (wanted === current) report.textContent = error.message;
  }
}

function start() {
  list.replaceChildren();
  show((current = begin(input.value)));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  history.replaceState({ query: input.value }, ""); // for a reader who comes back from a hit
  start();
});
if (history.state?.query) {
  input.value = history.state.query;
  start();
}
more.addEventListener("click", () => show(current));

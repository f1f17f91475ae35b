// What every page shares: making elements, the address, the search and the long list.
// Text only ever enters the page as a text node.
"use strict";

const byId = (id) => document.getElementById(id);
const pageData = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator("en", { numeric: true });

/** el("p.note.wide", {title: "…"}, "text", child). Children that are null, false or "" are left out. */
function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

// The worst comes first. Each has a sign of its own, so that none depends on colour.
const VERDICTS = {
  fail: "✕ fail",
  error: "! error",
  invalid: "⊘ invalid",
  swapped: "⇄ looks swapped",
  not_elicited: "○ not elicited",
  unscored: "○ unscored",
  pass: "✓ pass",
  scored: "scored",
  unchecked: "– no checks",
};
const RANKS = new Map(Object.keys(VERDICTS).map((verdict, index) => [verdict, index]));
const worstFirst = (items) => [...items].sort((a, b) => RANKS.get(a.verdict) - RANKS.get(b.verdict));
const badge = (verdict) => el(`span.badge.${verdict}`, {}, VERDICTS[verdict]);

// The address

/** The page's state is its address, as in #verdict=fail&case=ID, so links, Back and reloading all keep it. */
const address = {
  followers: [],
  all: () => new URLSearchParams(location.hash.slice(1)),
  get: (name) => address.all().get(name) ?? "",

  /** The address with these names changed. An empty value removes its name. */
  with(changes) {
    const state = this.all();
    for (const [name, value] of Object.entries(changes)) value ? state.set(name, value) : state.delete(name);
    return `#${String(state).replaceAll("%2F", "/")}`;
  },

  /** Makes one step for Back to undo. Changes in a row with the same `step`, as in typing, share one. */
  go(changes, step) {
    if (this.with(changes) === this.with({})) return;
    history[step && history.state === step ? "replaceState" : "pushState"](step, "", this.with(changes));
    this.notify();
  },

  /** Changes the address without a step for Back. */
  amend(changes) {
    history.replaceState(history.state, "", this.with(changes));
    this.notify();
  },

  /** Calls `draw` now, and whenever a name changes that `matters`, which is a regular expression. */
  follow(matters, draw) {
    let drawn;
    const follower = () => {
      const state = JSON.stringify([...this.all()].filter(([name]) => matters.test(name)));
      if (state !== drawn) draw((drawn = state));
    };
    this.followers.push(follower);
    follower();
  },

  notify: () => address.followers.forEach((follower) => follower()),
};
addEventListener("hashchange", address.notify);

/** A menu whose choice is `name` in the address. `choices` are [value, label], and `any` labels no choice. */
function addressMenu(name, any, choices) {
  const menu = el("select", { id: `filter-${name}`, ariaLabel: name, autocomplete: "off" });
  menu.onchange = () => address.go({ [name]: menu.value });
  address.follow(new RegExp(`^${literal(name)}$`), () => {
    // A link may ask for a value that this page lacks. It then selects nothing, and the menu says why.
    const chosen = address.get(name);
    const missing = chosen && !choices.some(([value]) => value === chosen) ? [[chosen, `${chosen} (not found)`]] : [];
    fill(menu, [["", any], ...choices, ...missing].map(([value, label]) => el("option", { value }, label)));
    menu.value = chosen;
    menu.classList.toggle("chosen", Boolean(chosen));
    menu.hidden = choices.length < 2 && name !== "by" && !chosen;
  });
  return menu;
}

// The search

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const SEARCH_TERM = /(-?)(?:(agent|user|caller|tool):)?(?:["“„]([^"“”]*)["“”]?|(\S+))/giu;

/** The terms of the search in the address. Punctuation inside a phrase is ignored, since transcripts vary in it. */
function searchTerms() {
  return [...address.get("search").matchAll(SEARCH_TERM)].flatMap(([, minus, speaker, phrase, word]) => {
    const text = (phrase ?? word).trim();
    const source = (text.match(/[\p{L}\p{M}\p{N}]+/gu) ?? [literal(text)]).join("[^\\p{L}\\p{M}\\p{N}]+");
    const from = speaker?.toLowerCase().replace("caller", "user");
    return text ? [{ excludes: Boolean(minus), speaker: from, pattern: new RegExp(source, "iu") }] : [];
  });
}

/** The text, with what the terms find in it marked. */
function marked(text, terms, speaker) {
  const own = terms.filter((term) => !term.excludes && (term.speaker ?? speaker) === speaker);
  if (!own.length) return text;
  const parts = text.split(new RegExp(`(${own.map((term) => term.pattern.source).join("|")})`, "iu"));
  return parts.map((part, index) => (index % 2 ? el("mark", {}, part) : part));
}

// The list

const [ROWS_AT_FIRST, ROWS_AT_ONCE] = [50, 500];
const classOf = (column) => column.name.toLowerCase().replace(/\W+/g, "-");

class List {
  /**
   * `rowOf(item, terms)` gives the row for an item, with a `verdict`, or nothing if the item is not listed.
   * A column has a `name`, a `value(row)`, and perhaps a `cell(row, value)`.
   * `filters` give an item's values by name. With `open(row, play)`, a row can be chosen and heard.
   */
  constructor({ items, rowOf, columns, filters, open }) {
    Object.assign(this, { items, rowOf, filters, open });
    const verdict = { name: "Verdict", value: (row) => RANKS.get(row.verdict), cell: (row) => badge(row.verdict) };
    this.everyColumn = [verdict, ...columns];
    for (const [name, valuesOf] of Object.entries(filters)) {
      const values = [...new Set(items.flatMap(valuesOf))].filter(Boolean).sort(collator.compare);
      const choices = values.map((value) => [value, name === "verdict" ? VERDICTS[value] : value]);
      byId("filters").append(addressMenu(name, `Any ${name}`, choices));
    }
    byId("search").oninput = () => address.go({ search: byId("search").value }, "search");
    byId("more-rows").onclick = () => this.showMore(ROWS_AT_ONCE);
    byId("to-list").onclick = () => this.reveal();
    const ownNames = ["search", "sort", ...Object.keys(filters)];
    address.follow(new RegExp(`^(${ownNames.join("|")}|tag\\..*)$`), () => this.update());
    if (ownNames.some(address.get)) this.reveal();
  }

  reveal() {
    byId("list").scrollIntoView();
  }

  update() {
    byId("search").value = address.get("search");
    const terms = searchTerms();
    // The verdict is that of the row, which may depend on the other filters.
    const chosen = Object.entries(this.filters).map(([name, valuesOf]) => [address.get(name), valuesOf, name]);
    const narrowing = chosen.filter(([value, , name]) => value && name !== "verdict");
    const verdict = address.get("verdict");
    this.rows = this.items
      .filter((item) => narrowing.every(([value, valuesOf]) => [valuesOf(item)].flat().includes(value)))
      .map((item) => this.rowOf(item, terms))
      .filter((row) => row && (!verdict || row.verdict === verdict));
    this.columns = this.everyColumn.filter((column) => this.rows.some((row) => column.value(row) != null));

    const sort = address.get("sort");
    const sorted = this.everyColumn.find((one) => classOf(one) === sort.replace(/^-/, "")) ?? this.everyColumn[0];
    const sign = sort.startsWith("-") ? -1 : 1;
    this.rows.sort((first, second) => {
      const [a, b] = [sorted.value(first), sorted.value(second)];
      if (a == null || b == null) return (a == null) - (b == null); // unknown comes last in either direction
      return sign * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
    const headers = this.columns.map((column) => {
      const name = classOf(column);
      const onclick = () => address.go({ sort: column === sorted && sign > 0 ? `-${name}` : name });
      const header = el(`th.${name}`, { scope: "col" }, el("button", { onclick }, column.heading ?? column.name));
      if (column === sorted) header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      return header;
    });
    fill(byId("table").tHead, headers.length > 0 && el("tr", {}, this.open && el("td"), headers));
    byId("count").textContent = `${this.rows.length} of ${this.items.length}`;
    fill(byId("table").tBodies[0], !this.rows.length && el("tr", {}, el("td.muted", {}, "Nothing matches.")));
    this.showMore(ROWS_AT_FIRST);
  }

  showMore(count) {
    const body = byId("table").tBodies[0];
    body.append(...this.rows.slice(body.rows.length, body.rows.length + count).map((row) => this.draw(row)));
    byId("more-rows").hidden = body.rows.length >= this.rows.length;
  }

  draw(row) {
    const cells = this.columns.map((column) => {
      const value = column.value(row);
      const cell = el(`td.${classOf(column)}`, {}, value != null && (column.cell ? column.cell(row, value) : value));
      cell.dataset.label = column.name; // a narrow page has no columns, so it labels some cells
      return cell;
    });
    if (!this.open) return el("tr", {}, cells);
    const play = row.item.duration_s > 0 && playButton(`Hear ${row.item.name}`);
    return el("tr.opens", { onclick: opening((plays) => this.open(row, plays)) }, el("td", {}, play), cells);
  }
}

function playButton(label, onclick) {
  return el("button.round", { title: label, ariaLabel: label, onclick }, el("i.icon.play"));
}

/** A click on a row's button plays it, and a click elsewhere only opens it. */
const opening = (open) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the link opens in a new tab
  event.preventDefault();
  open(Boolean(event.target.closest("button")));
};

// A benchmark's items, failures first: what was asked, what was expected and what was found.

const SHOWN_LETTERS = 240;

/** A long text starts folded. */
function longText({ terms }, text) {
  if (text.length <= SHOWN_LETTERS) return marked(text, terms);
  const more = el("button.link", { onclick: () => fill(more.parentElement, marked(text, terms)) }, "more");
  return [marked(text.slice(0, SHOWN_LETTERS), terms), "… ", more];
}

const textColumn = (name) => ({ name, value: (row) => row[name.toLowerCase()] || null, cell: longText });

if (pageData.length) {
  new List({
    items: pageData,
    rowOf(item, terms) {
      const text = terms.length ? Object.values(item).join("\n") : "";
      return terms.every((term) => term.pattern.test(text) !== term.excludes) && { ...item, terms };
    },
    columns: [
      { name: "Case", heading: "Item", value: (row) => row.id, cell: (row, id) => [id, el("br"), el("small", {}, row.group)] },
      ...["Asked", "Expected", "Found", "Why"].map(textColumn),
    ],
    filters: { verdict: (item) => item.verdict, set: (item) => item.group, rule: (item) => item.rules ?? [] },
  });
}

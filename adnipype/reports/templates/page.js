// A click on a heading sorts its table. Empty cells go last either way.
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement, body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const collator = new Intl.Collator("en", { numeric: true });
    const rows = [...body.rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: cell.dataset.sort ?? cell.textContent.trim() };
    });
    rows.sort((a, b) => !a.key - !b.key || sign * (a.key - b.key || collator.compare(a.key, b.key)));
    body.replaceChildren(...rows.map(({ row }) => row));
  });
}

// A link to a folded section opens it, and paper gets every section.
addEventListener("click", ({ target }) => {
  const hash = target.closest("a[href^='#']")?.hash;
  if (hash) document.querySelector(`details${hash}`)?.setAttribute("open", "");
});
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});

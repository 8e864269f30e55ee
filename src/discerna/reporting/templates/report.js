// The behaviour of report.html: figures on demand, printing, attachments and the contents. `config` is plotly's.
const DRAW_DISTANCE = 800; // from the screen, in pixels
const PRINT_WIDTH = 680;

const views = new Map();
function getView(container) {
  if (!views.has(container)) {
    const source = container.querySelector("script");
    views.set(container, new FigureView(container, JSON.parse(source.textContent), config));
    source.remove();
  }
  return views.get(container);
}

function drawFigure(container) {
  if (container.closest("details:not([open])") || !container.offsetWidth) return;
  observer.unobserve(container);
  getView(container).draw();
}

// A figure is drawn when it nears the screen, so that a long report opens at once. The observer first reports
// after the load event, when a screenshot may have been taken, so the figures on the screen are drawn now.
const figures = document.querySelectorAll("figure");
const observer = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawFigure(entry.target)),
  { rootMargin: `${DRAW_DISTANCE}px` },
);
for (const container of figures) {
  observer.observe(container);
  if (container.getBoundingClientRect().top < innerHeight) drawFigure(container);
}

// Returns the number of leading columns that identify a row, such as 2 for "Class" and "Variable".
function countKeyColumns(rows) {
  const isKey = (count) => {
    const keys = rows.map((row) => [...row.cells].slice(0, count).map((cell) => cell.textContent).join("\t"));
    return new Set(keys).size === rows.length;
  };
  return [1, 2, 3].find(isKey) ?? 1;
}

// Returns copies of `table` that each fit the page, and repeat the key columns. Empty columns are left out.
function splitTable(table) {
  const rows = [...table.tBodies[0].rows];
  table.style.width = "min-content";
  const widths = [...table.rows[0].cells].map((cell) => cell.offsetWidth + 1);
  table.style.width = "";
  const sumWidths = (indices) => indices.reduce((sum, index) => sum + widths[index], 0);
  const keyIndices = [...widths.keys()].slice(0, countKeyColumns(rows));
  const groups = [[...keyIndices]];
  for (let index = keyIndices.length; index < widths.length; index++) {
    if (!rows.some((row) => row.cells[index].textContent)) continue;
    const isFull = groups.at(-1).length > keyIndices.length && sumWidths([...groups.at(-1), index]) > PRINT_WIDTH;
    if (isFull) groups.push([...keyIndices]);
    groups.at(-1).push(index);
  }
  return groups.map((indices) => {
    const copy = table.cloneNode(true);
    copy.className = sumWidths(indices) > PRINT_WIDTH ? "printed overflowing" : "printed";
    for (const row of copy.rows) row.replaceChildren(...indices.map((index) => row.cells[index]));
    return copy;
  });
}

let collapsedParts;
addEventListener("beforeprint", () => {
  if (collapsedParts) return;
  collapsedParts = document.querySelectorAll("details:not([open])");
  for (const part of collapsedParts) part.open = true;
  document.body.classList.add("printing");
  const tables = [...document.querySelectorAll(".table table")];
  tables.map(splitTable).forEach((copies, index) => tables[index].after(...copies));
  for (const container of figures) getView(container).startPrint();
});
addEventListener("afterprint", () => {
  for (const part of collapsedParts ?? []) part.open = false;
  collapsedParts = undefined;
  document.body.classList.remove("printing");
  for (const copy of document.querySelectorAll("table.printed")) copy.remove();
  for (const view of views.values()) view.endPrint();
});

for (const button of document.querySelectorAll("button.attachment")) {
  button.addEventListener("click", () => {
    // The byte order mark tells Excel that the file is in UTF-8.
    const file = new Blob(["\ufeff", JSON.parse(button.nextElementSibling.textContent)], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: button.name }).click();
  });
}
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => (document.querySelector(link.getAttribute("href")).open = true));
}

// Long tables start folded and can be searched. Without scripts they show every row.
document.documentElement.classList.add("scripted");

addEventListener("input", ({ target }) => {
  const box = target.closest(".long");
  const words = target.value.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = box.querySelector("tbody").rows;
  let found = 0;
  for (const row of rows) {
    row.words ??= Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
    const matches = words.every((word) => row.words.includes(word));
    found += matches;
    // Laying out thousands of rows at each key would stall the typing.
    row.hidden = words.length > 0 && (!matches || found > 200);
  }
  box.classList.toggle("searched", words.length > 0);
  box.querySelector("output").textContent = words.length
    ? `${found} of ${rows.length} rows match${found > 200 ? "; the first 200 are shown" : ""}`
    : "";
});

addEventListener("click", ({ target }) => {
  if (target.matches(".long button")) {
    target.setAttribute("aria-expanded", target.closest(".long").classList.toggle("unfolded"));
  }
});

let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = Array.from(document.querySelectorAll("details.printed:not([open])"));
  openedForPrint.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => openedForPrint.forEach((details) => (details.open = false)));

let plotly;
function loadPlotly() {
  return (plotly ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src: "plotly.js" });
    script.onload = () => resolve(window.Plotly);
    document.head.append(script);
  }));
}

// The two large libraries load while the user looks for a file. On other pages they load when needed.
const preloadLibraries = () => document.querySelector(".start .drop") && import("nicegui-aggrid").then(loadPlotly);
addEventListener("load", () => setTimeout(preloadLibraries, 300));

// A file dropped beside a drop area would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

// When a container is redrawn, the focus moves to the control of the same name.
const getName = (control) => control.getAttribute("aria-label") ?? control.textContent;
let focused;
addEventListener("focusin", ({ target }) => {
  if (!target.closest(".q-menu")) focused = target;
});
new MutationObserver(() => {
  if (!focused || focused.isConnected || document.activeElement !== document.body) return;
  const replacement = [...document.querySelectorAll(`.page ${focused.tagName}:is(button, input, [tabindex])`)].find(
    (control) => getName(control) && getName(control) === getName(focused),
  );
  focused = undefined;
  replacement?.focus({ preventScroll: true });
}).observe(document.documentElement, { childList: true, subtree: true });

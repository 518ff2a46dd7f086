// Runs before MLflow's own script, in the page that app.py serves.
(() => {
  "use strict";

  // MLflow opens a saved view only from an address without these, and then adds them to the
  // address. So after Back or a reload, they are taken out until the view has opened.
  const FACETS = [
    "searchFilter", "orderByKey", "orderByAsc", "startTime",
    "lifecycleFilter", "modelVersionFilter", "datasetsFilter",
  ];
  const replaceState = history.replaceState.bind(history);
  let kept = null; // the address as the user left it, perhaps with another filter or order
  let restoring = false;

  function parse(hash) {
    const [page, query] = hash.split("?");
    const params = new URLSearchParams(query);
    const view = params.get("viewStateShareKey");
    return { page, params, view, hasFacets: FACETS.some((name) => params.has(name)) };
  }

  function reopenView() {
    if (restoring) return;
    const { page, params, view, hasFacets } = parse(location.hash);
    kept = view && hasFacets ? location.hash : null;
    if (!kept) return;
    for (const name of FACETS) params.delete(name);
    replaceState(history.state, "", `${page}?${params}`);
  }

  function restoreFacets() {
    const now = parse(location.hash);
    if (!kept || !now.hasFacets) return;
    const before = parse(kept);
    kept = null;
    if (now.page !== before.page || now.view !== before.view) return;
    replaceState(history.state, "", `${before.page}?${before.params}`);
    restoring = true;
    dispatchEvent(new PopStateEvent("popstate", { state: history.state })); // tells the router
    restoring = false;
  }

  history.replaceState = (...args) => {
    replaceState(...args);
    if (kept) setTimeout(restoreFacets);
  };
  addEventListener("popstate", reopenView);
  reopenView();

  // Beside the charts, the list of runs starts 295 pixels wide whatever their names are. The rule
  // stops matching once the user drags its edge. A chart's toolbar would cover the best runs.
  const RUN_LIST = '.react-resizable[style*="flex: 0 0 295px"]';
  const style = document.createElement("style");
  style.textContent = `
    ${RUN_LIST} { flex-basis: min(var(--names-width, 295px), 50%) !important; }
    .js-plotly-plot .modebar-container { height: 100%; pointer-events: none; }
    .js-plotly-plot .modebar { top: auto !important; bottom: 0; pointer-events: auto; }`;
  document.head.append(style);

  const MARGIN = 32; // for the padding and a scroll bar
  let measuring = false;
  function fitNames() {
    measuring = false;
    const list = document.querySelector(RUN_LIST);
    if (!list) return;
    const edge = list.getBoundingClientRect().left;
    const names = [...list.querySelectorAll(".ag-cell a span")];
    const ends = names.map((name) => name.getBoundingClientRect().left - edge + name.scrollWidth);
    const known = parseFloat(list.style.getPropertyValue("--names-width")) || 295;
    const width = Math.max(known, ...ends.map((end) => Math.ceil(end) + MARGIN));
    list.style.setProperty("--names-width", `${width}px`);
  }
  new MutationObserver(() => {
    if (!measuring) requestAnimationFrame(fitNames);
    measuring = true;
  }).observe(document.documentElement, { childList: true, subtree: true });

  // Unless the user has chosen otherwise. MLflow would show its menu for language models, and give
  // a quarter of the window to a chat.
  const PREFERENCES = {
    "mlflow.workflowType_v1": "machine_learning",
    "mlflow.assistant.fab.autoOpenedOnFirstLoad_v1": true,
  };
  for (const [key, value] of Object.entries(PREFERENCES)) {
    if (localStorage.getItem(key) === null) localStorage.setItem(key, JSON.stringify(value));
  }
})();

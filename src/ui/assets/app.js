// Chooses the page by the address, and refreshes it while it is visible.

const REFRESH_MS = 1000;
const trouble = document.getElementById("trouble");
let page;

async function refreshPage() {
  const current = page;
  try {
    const [server, title] = await Promise.all([call("server"), current.refresh()]);
    if (current !== page) return;
    document.title = title;
    document.getElementById("server").textContent = [
      `Version ${server.version}`,
      `up ${duration(server.now - server.started)}`,
      several(server.threads, "thread"),
      `${bytes(server.memoryUsedBytes)} of ${bytes(server.memoryLimitBytes)} in use`,
    ].join(" \u00b7 ");
    trouble.hidden = true;
  } catch (error) {
    const isUnreachable = error instanceof TypeError && /fetch|load/i.test(error.message);
    trouble.textContent = isUnreachable ? "The server does not answer. These figures are the last that it gave." : error.message;
    trouble.hidden = false;
  }
}

function navigate() {
  const runId = location.hash.match(/^#\/queries\/([\w-]+)$/)?.[1];
  page = runId ? queryPage(runId) : listPage();
  document.querySelector("main").replaceChildren(...page.elements);
  return refreshPage();
}

async function keepRefreshing() {
  if (!document.hidden) await refreshPage();
  setTimeout(keepRefreshing, REFRESH_MS);
}

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
});

addEventListener("hashchange", navigate);
await navigate();
setTimeout(keepRefreshing, REFRESH_MS);

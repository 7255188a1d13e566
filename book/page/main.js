// Every page loads this. The editor is fetched only where it is used, and Python only on demand.

import { setUpBlocks } from "./blocks.js";
import { element } from "./dom.js";
import { markFinishedChapters } from "./progress.js";

document.body.dataset.theme ??= "auto"; // Furo sets no theme if storage is forbidden

// A figure is small on a phone. As a link to its own file, it can be opened and enlarged.
for (const figure of document.querySelectorAll("article p > img")) {
  const link = element("a", { href: figure.src, className: "figure" });
  figure.replaceWith(link);
  link.append(figure);
}

if (document.querySelector("#search-results")) {
  const search = new window.PagefindUI({
    element: "#search-results",
    showSubResults: true,
    showImages: false,
    autofocus: true,
  });
  search.triggerSearch(new URLSearchParams(location.search).get("q") ?? "");
}

// The navigation is taller than most screens. scrollIntoView would move the page as well.
const navigation = document.querySelector(".sidebar-scroll");
const currentLine = navigation.querySelector(".current-page")?.getBoundingClientRect();
if (currentLine?.bottom > innerHeight) {
  navigation.scrollBy({ top: currentLine.top - innerHeight / 2, behavior: "instant" });
}

markFinishedChapters();
setUpBlocks();

const workbench = document.querySelector(".workbench");
if (workbench) {
  import("./workbench.js").then(
    ({ setUpWorkbench }) => setUpWorkbench(workbench),
    () => workbench.before(element("p", {}, "The editor did not load. Reload the page.")),
  );
}

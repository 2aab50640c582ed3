import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries";
import { redeemTicket } from "./api/token";
import { App } from "./app/App";
import { preloadPage } from "./app/pages";
import { applyTheme } from "./app/theme";
import { guardUnstored, markTab } from "./document/unsaved";

applyTheme();
markTab(true);
addEventListener("pageshow", () => markTab(true));
addEventListener("pagehide", () => markTab(false));
preloadPage();
await redeemTicket();
// Pasting a new link into an open tab changes only the fragment, so nothing is loaded again.
addEventListener("hashchange", () => void redeemTicket());
addEventListener("beforeunload", guardUnstored);

createRoot(document.getElementById("root") ?? document.body).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);

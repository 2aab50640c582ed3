import { useEffect, useRef, useState } from "react";
import { BrokenSettings } from "../access/BrokenSettings";
import { connection, useChanges } from "../api/changes";
import { useSession } from "../api/queries";
import { useSignal } from "../signal";
import { useShortcut } from "../ui/keys";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/text";
import { Empty, Loading } from "../ui/states";
import { Toasts } from "../ui/toast";
import { Boundary } from "./Boundary";
import { JumpTo } from "./JumpTo";
import { PageAt } from "./pages";
import { useRoute } from "./route";
import { SECTIONS } from "./sections";
import { Sidebar } from "./Sidebar";

const SIGN_IN = "Open the link that `tenon studio` printed. Each works once; press Enter in that terminal for another.";

export function App() {
  useChanges();
  const [section = "", name] = useRoute();
  const [session, state] = [useSession(), useSignal(connection)];
  const [isJumping, setJumping] = useState(false);
  const main = useRef<HTMLElement>(null);
  useShortcut("mod+k", () => setJumping(true));
  useEffect(() => {
    const title = name ?? SECTIONS.find(({ id }) => id === section)?.title;
    document.title = title ? `${title} · Tenon` : "Tenon";
    // Tab goes on in the new page, and not through the sidebar.
    main.current?.focus();
  }, [section, name]);

  if (!session.data) {
    if (state === "open") return <Loading />;
    return (
      <Empty icon={state === "lost" ? "unplug" : "lock"} title={state === "lost" ? "Tenon is not running" : "Sign in"}>
        <Prose text={state === "lost" ? "Start it with `tenon studio`." : SIGN_IN} />
      </Empty>
    );
  }
  return (
    <div className="app">
      <Sidebar
        section={section}
        isInEditor={!!name && section !== "settings"}
        project={session.data.project}
        onJump={() => setJumping(true)}
      />
      <main ref={main} tabIndex={-1}>
        {state !== "open" && (
          <Notice tone="warning" isBanner>
            {state === "lost" ? "The connection is lost. Trying again. " : <Prose text={`${SIGN_IN} `} />}
            Unsaved work is kept in this browser.
          </Notice>
        )}
        <BrokenSettings />
        <Boundary key={[session.data.project, section, name].join("/")}>
          <PageAt section={section} name={name} />
        </Boundary>
      </main>
      {isJumping && <JumpTo onClose={() => setJumping(false)} />}
      <Toasts />
    </div>
  );
}

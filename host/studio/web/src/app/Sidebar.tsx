import { useState } from "react";
import { useInbox } from "../api/queries";
import { useUnsaved } from "../document/unsaved";
import { useSignal } from "../signal";
import { Icon } from "../ui/Icon";
import { keyLabel } from "../ui/keys";
import { useIsPhone } from "../ui/phone";
import { link } from "./route";
import { GROUPS } from "./sections";
import { isDark, toggleTheme } from "./theme";

interface Props {
  section: string;
  project?: string;
  /** Editors need the room. */
  isInEditor: boolean;
  onJump: () => void;
}

export function Sidebar({ section, project, isInEditor, onJump }: Props) {
  const isNarrow = !useIsPhone() && isInEditor;
  const [isOpen, setOpen] = useState(false);
  const waiting = useInbox().data?.length ?? 0;
  const shownCount = waiting > 99 ? "99+" : waiting;
  const unsaved = new Set<string>(useUnsaved().map(({ address }) => address.kind));
  const otherTheme = useSignal(isDark) ? "Light theme" : "Dark theme";
  return (
    <nav className="sidebar" data-narrow={isNarrow} data-open={isOpen} aria-label="Pages">
      <div className="brand" title={project}>
        <span className="logo" />
        <span className="wide">
          <strong>Tenon</strong>
          <small className="clip">{project?.split(/[\\/]/).at(-1)}</small>
        </span>
      </div>
      <button
        type="button"
        className="unfold"
        aria-label="All pages"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <Icon name={isOpen ? "x" : "menu"} />
      </button>
      <button type="button" className="jump" onClick={onJump} title="Go to" aria-label={`Go to ${keyLabel("mod+k")}`}>
        <Icon name="search" />
        <span className="wide">Go to</span> <kbd className="wide">{keyLabel("mod+k")}</kbd>
      </button>
      {GROUPS.map(({ title, sections }) => (
        <div key={title} className="group">
          {title && <h2 aria-hidden={isNarrow}>{!isNarrow && title}</h2>}
          {sections.map(({ id, title, icon }) => (
            <a
              key={id}
              href={link(id)}
              title={title}
              aria-label={id === "inbox" && waiting > 0 ? `${title} ${shownCount}` : title}
              aria-current={id === section && "page"}
              className={id === "inbox" ? "pinned" : undefined}
              onClick={() => setOpen(false)}
            >
              <Icon name={icon} />
              <span className="wide">{title}</span>{" "}
              {unsaved.has(id) && <span className="dot" title="Has unsaved edits" />}
              {id === "inbox" && waiting > 0 && <span className="count">{shownCount}</span>}
            </a>
          ))}
        </div>
      ))}
      <button type="button" className="last" onClick={toggleTheme} title={otherTheme} aria-label={otherTheme}>
        <Icon name={otherTheme === "Light theme" ? "sun" : "moon"} />
        <span className="wide">{otherTheme}</span>
      </button>
    </nav>
  );
}

import { useState } from "react";
import { useDefinitions } from "../api/queries";
import { matches } from "../format";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { moveFocus } from "../ui/keys";
import { SearchBox } from "../ui/SearchBox";
import { link } from "./route";
import { KINDS, SECTIONS } from "./sections";

const MOST_SHOWN = 50;

/** Opens any page or definition by a part of its name. */
export function JumpTo({ onClose }: { onClose: () => void }) {
  const [search, setSearch] = useState("");
  const files = (useDefinitions().data ?? []).map(({ kind, name }) => ({
    ...KINDS[kind],
    title: name,
    href: link(kind, name),
  }));
  const pages = SECTIONS.map((section) => ({ ...section, noun: "page", href: link(section.id) }));
  const found = [...files, ...pages].filter(({ title, noun }) => matches(search, title, noun)).slice(0, MOST_SHOWN);
  const openFirst = () => {
    if (found[0]) location.hash = found[0].href;
    onClose();
  };
  return (
    <Dialog title="Go to" onClose={onClose}>
      <div className="stack" onKeyDown={moveFocus("input, a")}>
        <SearchBox label="Page or definition" value={search} onChange={setSearch} onEnter={openFirst} />
        <div className="choices">
          {found.map(({ href, title, icon, noun }) => (
            <a key={href} href={href} onClick={onClose}>
              <Icon name={icon} />
              <span className="grow clip">{title}</span>
              <small>{noun}</small>
            </a>
          ))}
          {found.length === 0 && <p className="muted">Nothing has that name.</p>}
        </div>
      </div>
    </Dialog>
  );
}

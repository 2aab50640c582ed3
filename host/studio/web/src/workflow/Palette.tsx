import { useState } from "react";
import type { NodeType } from "../api/types";
import { labelOf, matches } from "../format";
import { IconButton } from "../ui/Button";
import { Tile } from "../ui/Icon";
import { moveFocus } from "../ui/keys";
import { SearchBox } from "../ui/SearchBox";
import { categoryOf, iconOf } from "./drawn";

export const DRAGGED_TYPE = "application/x-tenon-node";
export const PALETTE_SEARCH = "palette-search";

interface Props {
  types: NodeType[];
  onAdd: (type: NodeType) => void;
  onClose: () => void;
}

export function Palette({ types, onAdd, onClose }: Props) {
  const [search, setSearch] = useState("");
  const named = types.filter(({ name, label }) => matches(search, name, label));
  const found =
    named.length > 0 ? named : types.filter(({ category, description }) => matches(search, category, description));
  // The groups of the project's own nodes and its plugins' come first, where they are not missed.
  const isBuiltIn = ([, [first]]: [string, NodeType[]]) => Number(first?.origin === "built_in");
  const groups = [...Map.groupBy(found, ({ category }) => category || "custom")].sort(
    (a, b) => isBuiltIn(a) - isBuiltIn(b),
  );
  const add = (type: NodeType | undefined) => {
    if (type) onAdd(type);
    setSearch("");
  };
  return (
    <aside
      className="palette"
      aria-label="Node types"
      onKeyDown={moveFocus("input, .choices button")}
      onKeyUp={(event) => event.key === "Escape" && onClose()}
    >
      <header className="row">
        <SearchBox
          id={PALETTE_SEARCH}
          label="Find a node"
          value={search}
          onChange={setSearch}
          onEnter={() => add(groups[0]?.[1][0])}
        />
        <IconButton icon="panel-left-close" label="Close the palette" onClick={onClose} />
      </header>
      <div className="choices">
        {groups.map(([category, members]) => (
          <div key={category} role="group" aria-label={category}>
            <h3 className="clip">{category === "ai" ? "AI" : labelOf(category)}</h3>
            {members.map((type) => (
              <button
                key={type.name}
                type="button"
                tabIndex={-1}
                title={type.description}
                draggable
                onDragStart={(event) => event.dataTransfer.setData(DRAGGED_TYPE, type.name)}
                onClick={() => add(type)}
              >
                <Tile icon={iconOf(type)} category={categoryOf(type)} />
                <span className="grow clip">{type.label || type.name}</span>
                {type.origin === "plugin" && <small className="clip">{type.name.split("/")[0]}</small>}
              </button>
            ))}
          </div>
        ))}
        {found.length === 0 && <p className="muted">No node type matches. Write your own under Custom nodes.</p>}
      </div>
    </aside>
  );
}

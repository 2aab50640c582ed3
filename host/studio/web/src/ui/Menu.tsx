import { useId, type ToggleEvent } from "react";
import { IconButton } from "./Button";
import { Icon, type IconName } from "./Icon";
import { moveFocus } from "./keys";

export interface MenuItem {
  label: string;
  icon: IconName;
  act: () => void;
}

function openUnderButton({ currentTarget: menu, newState }: ToggleEvent<HTMLElement>): void {
  const button = menu.previousElementSibling?.getBoundingClientRect();
  if (newState !== "open" || !button) return;
  Object.assign(menu.style, { top: `${button.bottom + 4}px`, right: `${innerWidth - button.right}px` });
  requestAnimationFrame(() => menu.querySelector("button")?.focus());
}

export function Menu({ items }: { items: MenuItem[] }) {
  const id = useId();
  return (
    <>
      <IconButton icon="ellipsis" label="More" aria-haspopup="menu" popoverTarget={id} />
      <div
        id={id}
        popover="auto"
        role="menu"
        className="menu choices"
        onBeforeToggle={openUnderButton}
        onKeyDown={moveFocus("button")}
      >
        {items.map(({ label, icon, act }) => (
          <button key={label} type="button" role="menuitem" popoverTarget={id} popoverTargetAction="hide" onClick={act}>
            <Icon name={icon} />
            {label}
          </button>
        ))}
      </div>
    </>
  );
}

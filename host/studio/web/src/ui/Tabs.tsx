import { moveFocus } from "./keys";

interface Props<T extends string> {
  label: string;
  tabs: readonly T[];
  value: T;
  onChange: (tab: T) => void;
  counts?: Partial<Record<T, number>>;
  /** A switch between a few states, rather than the head of a panel. */
  isSwitch?: boolean;
}

export function Tabs<T extends string>({ label, tabs, value, onChange, counts, isSwitch }: Props<T>) {
  const onKeyDown = moveFocus("button", ["ArrowLeft", "ArrowRight"]);
  return (
    <div role="tablist" aria-label={label} className={isSwitch ? "segments" : "tabs"} onKeyDown={onKeyDown}>
      {tabs.map((tab) => (
        <button
          key={tab}
          type="button"
          role="tab"
          aria-selected={tab === value}
          tabIndex={tab === value ? 0 : -1}
          onClick={() => onChange(tab)}
        >
          {tab}
          {!!counts?.[tab] && <span className="count">{counts[tab]}</span>}
        </button>
      ))}
    </div>
  );
}

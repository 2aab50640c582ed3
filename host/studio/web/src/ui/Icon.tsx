import shapes from "lucide-static/icon-nodes.json";
import { createElement, memo } from "react";

export type IconName = keyof typeof shapes;

/** A definition or a plugin only names its icon, so it can never bring markup. */
export function iconNamed(name: string | undefined, fallback: IconName): IconName {
  return name !== undefined && Object.hasOwn(shapes, name) ? (name as IconName) : fallback;
}

export const ICON_NAMES = Object.keys(shapes);

export const Icon = memo(function Icon({ name }: { name: IconName }) {
  const parts = shapes[name] as unknown as [string, object][];
  return (
    <svg className="icon" data-icon={name} viewBox="0 0 24 24" aria-hidden>
      {parts.map(([tag, attributes], key) => createElement(tag, { ...attributes, key }))}
    </svg>
  );
});

/** An icon on a square in the colour of its category. */
export function Tile({ icon, category }: { icon: IconName; category?: string }) {
  return (
    <span className="tile" data-category={category}>
      <Icon name={icon} />
    </span>
  );
}

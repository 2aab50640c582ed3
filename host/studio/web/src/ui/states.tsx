/** What a page shows while it has nothing else to show. */
import type { ReactNode } from "react";
import { Icon, Tile, type IconName } from "./Icon";
import { messageOf, Prose } from "./text";

interface EmptyProps {
  icon: IconName;
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Empty({ icon, title, actions, children }: EmptyProps) {
  return (
    <div className="empty">
      <Tile icon={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
      {actions && <div className="row">{actions}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div className="empty loading" role="status" aria-label="Loading">
      <Icon name="loader-circle" />
    </div>
  );
}

export function Failed({ error }: { error: unknown }) {
  return (
    <Empty icon="triangle-exclamation-point" title="This cannot be shown">
      <Prose text={messageOf(error)} />
    </Empty>
  );
}

interface LoadedProps<T> {
  query: { data: T | undefined; error: unknown };
  children: (data: T) => ReactNode;
}

/** What has once been read stays on the page when reading it again fails. */
export function Loaded<T>({ query, children }: LoadedProps<T>) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failed error={query.error} /> : <Loading />;
}

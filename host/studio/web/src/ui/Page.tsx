import type { ReactNode } from "react";
import { Prose } from "./text";

interface Props {
  title: string;
  about?: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, actions, children }: Props) {
  return (
    <div className="page">
      <header className="row">
        <div className="grow">
          <h1>{title}</h1>
          {about && (
            <p className="muted">
              <Prose text={about} />
            </p>
          )}
        </div>
        {actions}
      </header>
      {children}
    </div>
  );
}

export function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="section stack" aria-label={title}>
      <header className="row">
        <h3 className="grow">{title}</h3>
        {action}
      </header>
      {children}
    </section>
  );
}

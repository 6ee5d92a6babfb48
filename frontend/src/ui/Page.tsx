import { useId, type ReactNode } from "react";
import { Link } from "react-router";

interface PageProps {
  title: string;
  parent?: { to: string; label: string };
  badge?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, badge, about, actions, children }: PageProps) {
  return (
    <>
      <title>{`${title} · Tolmach`}</title>
      <header className="page-head">
        <div>
          {parent && (
            <Link className="crumb" to={parent.to}>
              {parent.label}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

interface CardProps {
  title?: string;
  about?: ReactNode;
  actions?: ReactNode;
  /** For tables and lists, which run to the edges. */
  flush?: boolean;
  children: ReactNode;
}

export function Card({ title, about, actions, flush, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={title && id}>
      {(title ?? actions) && (
        <div className="card-head">
          {title && (
            <div>
              <h2 id={id}>{title}</h2>
              {about && <p className="hint">{about}</p>}
            </div>
          )}
          {actions && <div className="row">{actions}</div>}
        </div>
      )}
      <div className={flush ? undefined : "card-body"}>{children}</div>
    </section>
  );
}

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

/** The frame of a page: its title, a link to its parent, a line about it and its buttons. */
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
  /** Whether the content runs to the edges of the card, as tables and lists do. */
  flush?: boolean;
  children: ReactNode;
}

/** A box on a page, with an optional title, a line about it and its buttons. */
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

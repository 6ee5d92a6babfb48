import { useMutation, useQuery } from "@tanstack/react-query";
import { BookOpen, LogOut, Moon, Sun } from "lucide-react";
import { useEffect, useRef } from "react";
import { Link, NavLink, Outlet, ScrollRestoration, useLocation } from "react-router";
import { useLive } from "../api/live";
import { sessionQuery, signOut } from "../api/session";
import type { Session } from "../api/types";
import { Failure, Loaded, Notice } from "../ui/States";
import { SECTIONS } from "./sections";
import { SignIn } from "./SignIn";
import { chooseTheme, useTheme } from "./theme";

export function Shell({ linkError }: { linkError: Error | null }) {
  return (
    <Loaded query={useQuery(sessionQuery)}>
      {(session) => (session ? <SignedIn session={session} /> : <SignIn linkError={linkError} />)}
    </Loaded>
  );
}

function SignedIn({ session }: { session: Session }) {
  const connected = useLive(session.allows.includes("read"));
  const leaving = useMutation({ mutationFn: signOut });
  const other = useTheme() === "dark" ? "light" : "dark";
  const { pathname } = useLocation();
  const main = useRef<HTMLElement>(null);
  // As after loading a page, the keyboard goes on from the top of the new one.
  useEffect(() => main.current?.focus({ preventScroll: true }), [pathname]);
  return (
    <div className="shell">
      <header className="side">
        <Link className="brand" to="/">
          <img src="/icon.svg" alt="" width={26} height={26} />
          Tolmach
        </Link>
        <nav aria-label="Main">
          {SECTIONS.filter(({ needs }) => session.allows.includes(needs)).map((section) => (
            <NavLink key={section.to} to={section.to}>
              <section.icon />
              {section.label}
            </NavLink>
          ))}
        </nav>
        <div className="side-foot">
          <a href="/docs/">
            <BookOpen />
            <span>API reference</span>
          </a>
          <button onClick={() => chooseTheme(other)}>
            {other === "dark" ? <Moon /> : <Sun />}
            <span>{other === "dark" ? "Dark" : "Light"} theme</span>
          </button>
          <button onClick={() => leaving.mutate()}>
            <LogOut />
            <span>
              Sign out <bdi>{session.name}</bdi>
            </span>
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {!connected && <Notice tone="warn">The connection is lost. This page will catch up when it is back.</Notice>}
        <Failure error={leaving.error} />
        <Outlet key={pathname} />
      </main>
      <ScrollRestoration />
    </div>
  );
}
